"""Meets a wish with the nearest release that builds."""

import math
from dataclasses import dataclass
from itertools import islice

from repro.environments.build import Builder, OverBudgetError
from repro.environments.cache import Cache
from repro.environments.catalogue import Catalogue, Offer, nearest_first, parse_version, release_of
from repro.environments.environment import Environment, EnvironmentUnavailableError
from repro.environments.interpreters import Interpreters
from repro.environments.listings import LISTING_SECONDS, UNREACHABLE_SECONDS
from repro.environments.plan import Planner
from repro.environments.recipes import RECIPES
from repro.environments.settings import Settings
from repro.environments.wish import Wish

ATTEMPTS = 3  # releases to try


@dataclass(frozen=True)
class Supplied:
    name: str
    environment: Environment
    notes: tuple[str, ...]
    good_for: float  # seconds until something better may be had


def supply(wish: Wish, settings: Settings) -> Supplied:
    catalogue = Catalogue(settings)
    wanted = parse_version(wish.version)
    failures = []
    for offer in islice(_candidates(wish, catalogue), ATTEMPTS):
        try:
            name, environment, notes = _build(wish, offer, catalogue)
        except EnvironmentUnavailableError as error:
            failures.append(f"{offer.package} {offer.version.public} could not be installed. {error}")
            if isinstance(error, OverBudgetError):
                break
            continue
        good_for = math.inf
        if wanted is None or offer.release != release_of(wanted) or notes:
            good_for = UNREACHABLE_SECONDS if failures or catalogue.listings.incomplete else LISTING_SECONDS
        if offer.conda:
            notes.append(f"This is conda-forge's CPU build of {offer.package}, not the project's own wheel.")
        return Supplied(name, environment, tuple(notes), good_for)
    raise EnvironmentUnavailableError(failures[0] if failures else _nothing_offered(wish, catalogue))


def _candidates(wish: Wish, catalogue: Catalogue) -> list[Offer]:
    wanted = parse_version(wish.version)
    offers = catalogue.wheel_offers(wish.framework, mkldnn=wish.mkldnn)
    if not any(wanted is None or offer.release == release_of(wanted) for offer in offers):
        offers += catalogue.conda_offers(wish.framework)
    ranked = nearest_first(offers, wanted)
    if wish.exact:
        return [offer for offer in ranked if wanted and offer.release == release_of(wanted)]
    if wanted is None:
        # Any recent release will do, so it is not worth fetching a Python for.
        interpreters = Interpreters(catalogue.settings)
        ranked = _first_with_python(ranked, interpreters)
    # When conda-forge is out of order, all of its releases fail alike.
    first_conda = next((offer for offer in ranked if offer.conda), None)
    return [offer for offer in ranked if not offer.conda or offer is first_conda]


def _first_with_python(ranked: list[Offer], interpreters: Interpreters) -> list[Offer]:
    for index, offer in enumerate(ranked):
        if offer.conda or any(interpreters.find(minor) for minor in offer.pythons):
            return ranked[index:]
    return ranked


def _build(wish: Wish, offer: Offer, catalogue: Catalogue) -> tuple[str, Environment, list[str]]:
    """With the script's other imports if they install, else without them."""
    interpreters = Interpreters(catalogue.settings)
    planner = Planner(wish, catalogue, interpreters)
    cache = Cache(catalogue.settings.cache)
    plan, notes = planner.plan(offer, wish.extras)
    try:
        return plan.name, cache.provide(plan.name, Builder(plan, catalogue, interpreters)), notes
    except EnvironmentUnavailableError as error:
        bare, _ = planner.plan(offer, ())
        if bare == plan:
            raise
        extras = ", ".join(f"`{extra}`" for extra in wish.extras)
        notes = [f"{extras} could not be installed beside {offer.package} {offer.version.public}. {error}"]
    return bare.name, cache.provide(bare.name, Builder(bare, catalogue, interpreters)), notes


def _nothing_offered(wish: Wish, catalogue: Catalogue) -> str:
    package = RECIPES[wish.framework].package
    subject = f"{package} {wish.version}" if wish.exact and wish.version else package
    if catalogue.listings.incomplete:
        return f"{subject} could not be installed: a package source did not answer."
    advice = " The operator can supply one through REPRO_TORCH_INDEX, find-links or micromamba."
    return f"No CPU build of {subject} is available to this runner.{advice if package == 'torch' else ''}"
