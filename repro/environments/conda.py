"""conda-forge, through micromamba: old interpreters, and CPU builds of torch."""

import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from repro.environments.environment import EnvironmentUnavailableError
from repro.environments.listings import Listings, Rows
from repro.environments.settings import Settings
from repro.environments.tools import INSTALL_SECONDS, run_tool

_CHANNEL = ("--override-channels", "--channel", "conda-forge")


def micromamba(settings: Settings) -> str | None:
    return shutil.which("micromamba") if settings.conda else None


def conda_releases(package: str, settings: Settings, listings: Listings) -> dict[str, frozenset[int]]:
    """The CPU builds of a metapackage: each version, and the minor versions of Python that it is built for."""
    tool = micromamba(settings)
    if not tool:
        return {}

    def search() -> Rows:
        command = [tool, "search", *_CHANNEL, "--json", package.removesuffix("-cpu")]
        found = json.loads(run_tool(command, variables=_variables(settings.cache / "conda")))["result"]["pkgs"]
        builds = ((entry["version"], re.match(r"cpu_\w*?py3(\d+)", entry["build"])) for entry in found)
        return [{"version": version, "python": int(match[1])} for version, match in builds if match]

    releases: dict[str, frozenset[int]] = {}
    for row in listings.get("conda-forge", package, search):
        releases[row["version"]] = releases.get(row["version"], frozenset()) | {row["python"]}
    return releases


def solve(specs: Sequence[str], prefix: Path, settings: Settings) -> Rows:
    """The packages that `specs` come to, each with its `name`, `build`, `size` and `url`. Nothing is downloaded."""
    command = [
        _required(settings),
        "create",
        *_CHANNEL,
        "--yes",
        "--dry-run",
        "--json",
        "--prefix",
        str(prefix),
        *specs,
    ]
    output = run_tool(command, variables=_variables(settings.cache / "conda"), seconds=INSTALL_SECONDS)
    try:
        packages: Rows = json.loads(output)["actions"]["LINK"]
    except (ValueError, KeyError):
        raise EnvironmentUnavailableError(f"conda-forge has no build of {', '.join(specs)}.") from None
    return packages


def install(packages: Rows, prefix: Path, scratch: Path, settings: Settings) -> None:
    """Installs exactly the solved packages, downloading into `scratch`."""
    explicit = scratch / "explicit.txt"
    explicit.write_text("\n".join(["@EXPLICIT", *(f"{entry['url']}#{entry['md5']}" for entry in packages)]))
    command = [_required(settings), "create", *_CHANNEL, "--yes", "--quiet", "--prefix", str(prefix)]
    run_tool([*command, "--file", explicit], variables=_variables(scratch), seconds=INSTALL_SECONDS)


def _required(settings: Settings) -> str:
    if tool := micromamba(settings):
        return tool
    raise EnvironmentUnavailableError("micromamba is not available.")


def _variables(root: Path) -> dict[str, str | None]:
    return {
        "MAMBA_ROOT_PREFIX": str(root),
        "CONDA_PKGS_DIRS": str(root / "pkgs"),
        "CONDA_OVERRIDE_CUDA": "",  # solve as on a machine with no GPU
    }
