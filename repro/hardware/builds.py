"""The CUDA builds of a GPU host. They must match its driver, so the operator installs and lists them."""

import os
from pathlib import Path

from repro.environments.environment import Environment, EnvironmentUnavailableError
from repro.environments.provide import own_environment
from repro.frameworks.base import release_of

SETTING = "REPRO_GPU_PYTHONS"


def gpu_build(framework: str, version: str | None) -> Environment:
    """The listed interpreter with that release, or else with the newest."""
    pythons = [Path(each) for each in os.environ.get(SETTING, "").split(os.pathsep) if each]
    builds = [build for build in (own_environment(python, framework) for python in pythons) if build.package]
    if not builds:
        raise EnvironmentUnavailableError(f"No interpreter in `{SETTING}` has {framework}.")
    return max(
        builds, key=lambda build: (release_of(build.version) == release_of(version), release_of(build.version) or ())
    )
