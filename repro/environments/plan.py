"""Chooses the Python, the numpy and the other packages that go with one release of a framework."""

import sys
from dataclasses import dataclass
from datetime import datetime, timedelta

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from repro.environments.catalogue import Catalogue, Offer, nearest_first, parse_version
from repro.environments.interpreters import Interpreters
from repro.environments.recipes import CUDA_BY_DEFAULT, RECIPES, torch_sibling_release
from repro.environments.records import digest
from repro.environments.wheels import PYTHON_MINORS
from repro.environments.wish import Wish

# A framework supports a companion's release only if that came out some weeks before its own.
ADOPTION_TIME = timedelta(days=45)


@dataclass(frozen=True)
class Plan:
    """Every name comes from the recipes or the allowlist, and every address from the operator's sources."""

    package: str
    version: str
    python: int  # minor version
    requirements: tuple[str, ...]
    overrides: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()  # installed first, where the framework comes from conda-forge

    @property
    def name(self) -> str:
        contents = digest(self.requirements, self.overrides, self.conda)[:8]
        return f"{self.package}-{self.version}-py3.{self.python}-{contents}"


class Planner:
    def __init__(self, wish: Wish, catalogue: Catalogue, interpreters: Interpreters) -> None:
        self._wish = wish
        self._catalogue = catalogue
        self._interpreters = interpreters
        self._recipe = RECIPES[wish.framework]

    def plan(self, offer: Offer, extras: tuple[str, ...]) -> tuple[Plan, list[str]]:
        """The plan, and notes on the extras that it leaves out."""
        needs = self._recipe.needs(offer.version)
        numpy_pythons = self._reported_numpy_pythons(needs.numpy)
        python = self._python(offer.pythons, numpy_pythons)
        numpy = f"numpy{needs.numpy}"
        if python in numpy_pythons:
            numpy = f"numpy{','.join(filter(None, [needs.numpy, f'=={self._wish.numpy}.*']))}"
        requirements = [
            numpy,
            *needs.requires,
            *(self._contemporary(name, offer) for name in self._recipe.contemporaries),
        ]
        conda: tuple[str, ...] = ()
        if offer.conda:
            conda = (f"python=3.{python}", f"{self._recipe.conda_package}=={offer.version}", numpy)
        else:
            requirements.append(self._pinned(offer.package, offer.version, python) or offer.package)
        notes = []
        for extra in extras:
            if lines := self._extra(extra, offer, python):
                requirements += lines
            else:
                notes.append(f"`{extra}` was left out: this runner has no binary CPU build of it that fits.")
        overrides = tuple(numpy if name == "numpy" else name for name in self._recipe.unpinned)
        return Plan(
            offer.package, offer.version.public, python, tuple(sorted(set(requirements))), overrides, conda
        ), notes

    def _python(self, suitable: frozenset[int], numpy_pythons: frozenset[int]) -> int:
        """One on the machine before one to fetch; then the reporter's, one that has their numpy, and our own."""
        reported = self._wish.python
        preferred = sys.version_info.minor if reported is None else max(reported, PYTHON_MINORS[0])
        ranked = sorted(
            suitable,
            key=lambda minor: (
                reported is None or minor != preferred,
                minor not in numpy_pythons,
                minor != sys.version_info.minor,
                abs(minor - preferred),
            ),
        )
        return next((minor for minor in ranked if self._interpreters.find(minor)), ranked[0])

    def _reported_numpy_pythons(self, bounds: str) -> frozenset[int]:
        if not self._wish.numpy:
            return frozenset()
        series = SpecifierSet(bounds) & f"=={self._wish.numpy}.*"
        wheels = [wheel for wheel in self._catalogue.wheels("numpy") if not wheel.version.is_prerelease]
        return frozenset(minor for wheel in wheels if wheel.version in series for minor in wheel.pythons)

    def _pinned(self, package: str, version: Version, python: int) -> str | None:
        """A package whose usual build is for CUDA is named by its file, so that the resolver has no choice."""
        if package not in CUDA_BY_DEFAULT:
            return f"{package}=={version}"
        for wheel in self._catalogue.wheels(package):
            if wheel.version.base_version == version.base_version and python in wheel.pythons:
                return f"{package} @ {wheel.url}"
        return None

    def _contemporary(self, package: str, offer: Offer) -> str:
        wheels = [wheel for wheel in self._catalogue.wheels(package) if not wheel.version.is_prerelease]
        pinned = parse_version(self._wish.pins.get(package))
        if any(wheel.version == pinned and wheel.pythons & offer.pythons for wheel in wheels):
            return f"{package}<={pinned}"
        series = [
            wheel
            for wheel in self._catalogue.wheels(offer.package)
            if wheel.version.release[:2] == offer.version.release[:2]
        ]
        released = min((wheel.uploaded for wheel in series if wheel.uploaded), default=None)
        if not released:
            return package
        cutoff = (datetime.fromisoformat(released) - ADOPTION_TIME).isoformat()
        known = max((wheel.version for wheel in wheels if wheel.uploaded and wheel.uploaded < cutoff), default=None)
        return f"{package}<{known.major}.{known.minor + 1}" if known else package

    def _extra(self, package: str, main: Offer, python: int) -> list[str]:
        """The requirements for one more import; none if it cannot be had."""
        if package in CUDA_BY_DEFAULT - {"torch"}:
            torch = main if main.package == "torch" else self._second_framework("torch", python)
            if not torch or torch.conda:
                return []
            line = self._pinned(package, Version(torch_sibling_release(package, torch.version)), python)
            return [line, *self._extra("torch", main, python)] if line else []
        framework = next((name for name, recipe in RECIPES.items() if recipe.package == package), None)
        if framework is None or framework == self._wish.framework:
            return [package] if any(python in wheel.pythons for wheel in self._catalogue.wheels(package)) else []
        offer = self._second_framework(framework, python)
        if not offer:
            return []
        recipe = RECIPES[framework]
        needs = recipe.needs(offer.version)
        companions = [self._contemporary(name, offer) for name in recipe.contemporaries]
        return [
            self._pinned(offer.package, offer.version, python) or "",
            f"numpy{needs.numpy}",
            *needs.requires,
            *companions,
        ]

    def _second_framework(self, framework: str, python: int) -> Offer | None:
        offers = [offer for offer in self._catalogue.wheel_offers(framework) if python in offer.pythons]
        wanted = parse_version(self._wish.pins.get(RECIPES[framework].package))
        return next(iter(nearest_first(offers, wanted)), None)
