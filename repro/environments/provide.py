"""A report in, an environment out."""

import re
import sys
import time
from dataclasses import asdict
from pathlib import Path

from repro.environments.cache import Cache
from repro.environments.catalogue import Catalogue, Offer, nearest_first, parse_version, release_of
from repro.environments.environment import Environment, EnvironmentUnavailableError
from repro.environments.interpreters import Interpreters, inspect_interpreter
from repro.environments.recipes import RECIPES
from repro.environments.records import digest, read_record, write_record
from repro.environments.settings import Settings, load_settings
from repro.environments.sources import source_variables
from repro.environments.substitutions import with_substitutions
from repro.environments.supply import supply
from repro.environments.wheels import PYTHON_MINORS
from repro.environments.wish import Wish, wish_for
from repro.intake.report import Report

_FLAVOUR = r"(mkl|native|gpu|openvino|rocm|nightly|cu\d+(mkl)?)"


def environment_for(report: Report, *, release: str | None = None) -> Environment:
    """The reporter's version or the nearest to it, built if it is not cached.

    `release` replaces the reported version and keeps the backend. Nothing stands in for it.
    """
    settings = load_settings()
    if release is not None and not parse_version(release):
        raise EnvironmentUnavailableError(f"{release!r} is not a version number.")
    wish = wish_for(report, release, settings)
    try:
        environment = _remembered_or_built(wish, settings)
    except OSError as error:
        raise EnvironmentUnavailableError(f"The environment cache cannot be used: {error.strerror}.") from error
    return with_substitutions(environment, report, wish, settings)


def releases(report: Report, *, at_hand: bool = False) -> list[str]:
    """What `environment_for` accepts as `release`, oldest first. Offline, those last seen or already built.

    `at_hand` ends the list at the newest wheel that needs no other Python than this machine has, if there is one.
    """
    settings = load_settings()
    wish = wish_for(report, None, settings)
    catalogue = Catalogue(settings)
    offers = catalogue.wheel_offers(wish.framework, mkldnn=wish.mkldnn)
    if at_hand and (newest := _newest_with_python(offers, settings)):
        offers = [offer for offer in offers if offer.release <= newest.release]
    else:
        offers += catalogue.conda_offers(wish.framework)
    versions = {offer.version for offer in offers}
    if catalogue.listings.incomplete:
        built = [entry.environment for entry in Cache(settings.cache).entries()]
        package = RECIPES[wish.framework].package
        versions.update(filter(None, (parse_version(each.version) for each in built if each.package == package)))
    return [str(release) for release in sorted({release_of(each) for each in versions if not each.is_prerelease})]


def _newest_with_python(offers: list[Offer], settings: Settings) -> Offer | None:
    interpreters = Interpreters(settings)
    return next((offer for offer in nearest_first(offers, None) if any(map(interpreters.find, offer.pythons))), None)


def own_environment(python: Path, framework: str | None) -> Environment:
    """Describes an environment of the user's own from its metadata, without importing the framework."""
    python = python.expanduser().absolute()  # not resolved: a virtual environment's interpreter is a link
    if python.is_dir():
        python = python / "bin" / "python"
    if not python.is_file():
        raise EnvironmentUnavailableError(f"There is no Python interpreter at {python}.")
    found = inspect_interpreter(python)
    if found.version < (3, PYTHON_MINORS[0]):
        raise EnvironmentUnavailableError(f"{python} is Python {found.version_text}; 3.7 or later is needed.")
    if "numpy" not in found.packages:
        raise EnvironmentUnavailableError(f"{python} has no numpy, which every run needs.")
    package = _supplier(framework or "numpy", found.packages)
    version = parse_version(found.packages.get(package or ""))
    return Environment(
        python=python,
        readable=found.readable,
        python_version=found.version_text,
        package=package,
        version=version.public if version else None,
        packages=found.packages,
        notes=() if package else (f"The given environment lists no `{framework}` package, so its version is unknown.",),
    )


def _supplier(framework: str, packages: dict[str, str]) -> str | None:
    names = [RECIPES[framework].package, framework] if framework in RECIPES else [framework]
    flavours = [name for name in packages if re.fullmatch(rf"({'|'.join(map(re.escape, names))})-{_FLAVOUR}", name)]
    return next((name for name in (*names, *flavours) if name in packages), None)


def _remembered_or_built(wish: Wish, settings: Settings) -> Environment:
    cache = Cache(settings.cache)
    key = digest(
        asdict(wish), sys.version_info.minor, settings.torch_index, settings.conda, source_variables(), RECIPES
    )
    path = settings.cache / "answers" / f"{key}.json"
    answer = read_record(path)
    if answer and time.time() < answer["expires"] and (environment := cache.use(answer["name"])):
        return environment.model_copy(update={"notes": tuple(answer["notes"])})
    supplied = supply(wish, settings)
    write_record(path, name=supplied.name, notes=supplied.notes, expires=time.time() + supplied.good_for)
    cache.prune(settings.cache_bytes)
    return supplied.environment.model_copy(update={"notes": supplied.notes})
