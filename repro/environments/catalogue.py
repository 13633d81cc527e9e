"""The releases of a framework that can be had, and which of them is nearest to a reported one."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from repro.environments.conda import conda_releases
from repro.environments.listings import Listings
from repro.environments.recipes import CUDA_BY_DEFAULT, MKLDNN_IN_PLAIN_MXNET, MXNET_MKL, RECIPES
from repro.environments.settings import Settings
from repro.environments.sources import load_sources
from repro.environments.wheels import PYTHON_MINORS, Wheel, WheelFinder


@dataclass(frozen=True)
class Offer:
    """One version of a framework from one kind of source."""

    package: str
    version: Version
    pythons: frozenset[int]
    conda: bool = False

    @property
    def release(self) -> Version:
        return release_of(self.version)


class Catalogue:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.sources = load_sources()
        self.listings = Listings(settings.cache)
        self.finder = WheelFinder(self.sources, self.listings)

    def wheels(self, package: str) -> list[Wheel]:
        """Never a CUDA build."""
        if package in CUDA_BY_DEFAULT:
            return [wheel for wheel in self.finder.wheels(package, self.settings.torch_index) if wheel.cpu_build]
        return self.finder.wheels(package)

    def wheel_offers(self, framework: str, *, mkldnn: bool = True) -> list[Offer]:
        offers = self._wheel_offers(RECIPES[framework].package)
        if framework == "mxnet" and mkldnn:
            offers = [offer for offer in offers if offer.release >= MKLDNN_IN_PLAIN_MXNET]
            offers += [offer for offer in self._wheel_offers(MXNET_MKL) if offer.release < MKLDNN_IN_PLAIN_MXNET]
        return _runnable(framework, offers)

    def conda_offers(self, framework: str) -> list[Offer]:
        recipe = RECIPES[framework]
        if not recipe.conda_package:
            return []
        releases = conda_releases(recipe.conda_package, self.settings, self.listings)
        versions = {version: pythons for text, pythons in releases.items() if (version := parse_version(text))}
        return _runnable(framework, (Offer(recipe.package, *pair, conda=True) for pair in versions.items()))

    def _wheel_offers(self, package: str) -> list[Offer]:
        pythons: dict[Version, frozenset[int]] = {}
        for wheel in self.wheels(package):
            pythons[wheel.version] = pythons.get(wheel.version, frozenset()) | wheel.pythons
        return [Offer(package, *pair) for pair in pythons.items()]


def parse_version(text: str | None) -> Version | None:
    try:
        return Version(text) if text else None
    except (InvalidVersion, ValueError):
        return None


def release_of(version: Version) -> Version:
    """Without the marks of a pre-release, a repackaging or a build."""
    return Version(version.base_version)


def nearest_first(offers: list[Offer], wanted: Version | None) -> list[Offer]:
    """One offer per release. With nothing wanted, the newest comes first."""
    target = release_of(wanted) if wanted else None
    best: dict[Version, Offer] = {}
    for offer in sorted(offers, key=lambda offer: _merit(offer, wanted)):
        if not offer.version.is_prerelease or offer.release == target:
            best[offer.release] = offer
    releases = sorted(best)
    if target is None:
        return [best[release] for release in reversed(releases)]
    position = bisect_left(releases, target) - (0 if target in best else 0.5)

    def distance(index: int) -> tuple[bool, int, int, float]:
        release = releases[index]
        other_major = release.major != target.major
        minors = 0 if other_major else abs(release.minor - target.minor)
        patches = 0 if other_major or minors else abs(release.micro - target.micro)
        return other_major, minors, patches, abs(index - position)

    return [best[releases[index]] for index in sorted(range(len(releases)), key=distance)]


def _merit(offer: Offer, wanted: Version | None) -> tuple[bool, bool, bool, Version]:
    """Within a release: a final one, the project's own wheel, the very version named, the last repackaging."""
    return not offer.version.is_prerelease, not offer.conda, Version(offer.version.public) == wanted, offer.version


def _runnable(framework: str, offers: Iterable[Offer]) -> list[Offer]:
    recipe = RECIPES[framework]
    runnable = []
    for offer in offers:
        allowed = SpecifierSet(recipe.needs(offer.version).python)
        pythons = frozenset(minor for minor in offer.pythons if minor in PYTHON_MINORS and f"3.{minor}" in allowed)
        loads = f"{offer.package}=={offer.version.public}" not in recipe.broken
        if pythons and loads and offer.release >= Version(recipe.oldest):
            runnable.append(replace(offer, pythons=pythons))
    return runnable
