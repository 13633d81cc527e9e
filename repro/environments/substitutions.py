"""Says how an environment differs from the reporter's."""

import re

from packaging.utils import canonicalize_name
from packaging.version import Version

from repro.environments.catalogue import parse_version, release_of
from repro.environments.environment import Environment
from repro.environments.recipes import ALLOWLIST, MXNET_MKL, reported_mkldnn
from repro.environments.settings import Settings
from repro.environments.wish import Wish
from repro.intake.report import Report

_GPU_FLAVOUR = re.compile(r"-(cu\d|gpu|cuda|rocm)")


def with_substitutions(environment: Environment, report: Report, wish: Wish, settings: Settings) -> Environment:
    stand_in, notes = _release(environment, report, wish)
    notes += [*_flavour(environment, report), *environment.notes, *_left_out(environment, report, settings)]
    return environment.model_copy(update={"stand_in": stand_in, "notes": tuple(notes)})


def _release(environment: Environment, report: Report, wish: Wish) -> tuple[bool, list[str]]:
    if wish.exact or wish.framework != report.framework:
        return False, []
    reported, wanted = report.environment, parse_version(wish.version)
    version = Version(environment.version or "0")
    ran = f"{environment.package} {version}"
    if reported.nightly:
        return True, [f"The report is about a nightly build, so the {_choice(wanted)} release, {ran}, stood in."]
    # A wheel's own dump names a commit too.
    if reported.commit and (reported.from_source or not wanted):
        return True, [f"The report is about a build of one commit, so the {_choice(wanted)} release, {ran}, stood in."]
    if not wanted:
        return False, [f"The report names no version, so the newest that fits, {ran}, was used."]
    if release_of(version) != release_of(wanted) or (
        version != wanted and (version.is_prerelease or wanted.is_prerelease)
    ):
        return True, [f"No CPU build of version {wanted} can be run here, so the nearest, {ran}, stood in."]
    if reported.from_source:
        return False, [f"The reporter built from source; the released {ran} was used."]
    return False, []


def _choice(wanted: Version | None) -> str:
    return "nearest" if wanted else "newest"


def _flavour(environment: Environment, report: Report) -> list[str]:
    reported = report.environment
    if environment.package == MXNET_MKL and reported_mkldnn(reported) is None:
        return ["The report does not say whether its build has MKLDNN, so mxnet-mkl, which has both paths, was used."]
    if _GPU_FLAVOUR.search(reported.package or ""):
        return [f"The CPU build, {environment.package}, was used in place of `{reported.package}`."]
    return []


def _left_out(environment: Environment, report: Report, settings: Settings) -> list[str]:
    known = ALLOWLIST | settings.allowed
    refused = [
        name for name in report.imports if name not in known and canonicalize_name(name) not in environment.packages
    ]
    return [f"`{name}` is not on this runner's package allowlist, so it was not installed." for name in refused]
