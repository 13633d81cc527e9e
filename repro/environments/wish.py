"""The part of a report that decides its environment. No text of the report passes beyond here."""

import re
from dataclasses import dataclass

from repro.environments.catalogue import parse_version
from repro.environments.recipes import ALLOWLIST, MKLDNN_IN_PLAIN_MXNET, RECIPES, reported_mkldnn
from repro.environments.settings import Settings
from repro.intake.report import Report, ReportedEnvironment


@dataclass(frozen=True)
class Wish:
    framework: str
    version: str | None
    exact: bool  # no other release will do
    mkldnn: bool
    python: int | None  # minor version; 0 for Python 2
    numpy: str | None  # its series, such as 1.19: patch releases would only multiply environments
    extras: tuple[str, ...]
    pins: dict[str, str]


def wish_for(report: Report, release: str | None, settings: Settings) -> Wish:
    reported = report.environment
    framework = report.framework if report.framework in RECIPES else "numpy"
    recipe = RECIPES[framework]
    if framework == report.framework:
        version = parse_version(release or reported.version or (reported.numpy if framework == "numpy" else None))
    else:
        version = parse_version(release or reported.numpy)
    allowed = ALLOWLIST | settings.allowed
    extras = {allowed[module] for module in report.imports if module in allowed} - {recipe.package, "numpy"}
    numpy = parse_version(reported.numpy) if framework != "numpy" else None
    python = re.match(r"([23])\.([0-9]{1,2})", reported.python or "")
    pins = {name: parse_version(reported.pins.get(name)) for name in (*extras, *recipe.contemporaries)}
    return Wish(
        framework=framework,
        version=version.public if version else None,
        exact=release is not None,
        mkldnn=framework == "mxnet" and _has_mkldnn(reported),
        python=(int(python[2]) if python[1] == "3" else 0) if python else None,
        numpy=f"{numpy.major}.{numpy.minor}" if numpy else None,
        extras=tuple(sorted(extras - set(recipe.contemporaries))),
        pins={name: pin.public for name, pin in pins.items() if pin},
    )


def _has_mkldnn(reported: ReportedEnvironment) -> bool:
    """Where plain `mxnet` has it, the same backend in an older release is `mxnet-mkl`."""
    version = parse_version(reported.version)
    built_in = version is not None and version >= MKLDNN_IN_PLAIN_MXNET and reported.mkldnn is None
    return built_in or reported_mkldnn(reported) is not False
