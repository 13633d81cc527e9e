"""Chooses how the two commits become environments, and refuses any way that would leave the change out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from repro.environments.environment import Environment
from repro.options import Options
from repro.revisions.building import build_wheel
from repro.revisions.changes import Changes, name_some
from repro.revisions.downloading import download_wheel
from repro.revisions.layers import lay_sources
from repro.revisions.request import CannotCompareError, short
from repro.revisions.tree import Tree
from repro.revisions.wheels import check_wheels_differ, install_wheel
from repro.sandbox.protocol import Runner


@dataclass(frozen=True)
class Sides:
    base: Environment
    head: Environment
    method: str
    caveats: tuple[str, ...] = ()


def check_feasible(changes: Changes) -> None:
    """Cheap, so that a refusal costs no environment."""
    recipe = changes.recipe
    if recipe.wheel_url:
        return
    if changes.absent:
        raise CannotCompareError(
            f"It changes {name_some(changes.absent)}, which a commit's archive leaves out, as it does any submodule. "
            "Only a wheel from CI can have that change, so nothing was run."
        )
    if changes.needing_a_build and not recipe.build:
        raise CannotCompareError(
            f"It changes {name_some(changes.needing_a_build)}, which cannot be laid over a released wheel, and no "
            "build command or wheel from CI is configured. A release lacks the change, so nothing was run."
        )


def prepare_sides(
    changes: Changes, release: Environment, options: Options, runner: Runner, progress: Callable[[str], None]
) -> Sides:
    recipe, named = changes.recipe, f"{release.package} {release.version}"
    if not (recipe.build or recipe.wheel_url) or (recipe.sources and not changes.needing_a_build):
        base, head = (lay_sources(release, tree, changes) for tree in (changes.base, changes.head))
        if not changes.sources:
            return Sides(base, head, f"Both sides ran on {named}, since no package's code changed.")
        method = f"Each commit's {name_some(changes.sources)} was laid over {named}."
        return Sides(base, head, method, (f"On both sides, compiled code is that of {named}.",))

    def obtain(tree: Tree, target: Path) -> None:
        progress(f"{'Fetching the wheel of' if recipe.wheel_url else 'Building'} `{short(tree.commit)}`")
        if recipe.wheel_url:
            download_wheel(recipe.wheel_url, tree.commit, target)
        elif recipe.build:
            build_wheel(tree, recipe.build, release, runner, options.memory_mb, target)

    head, base = (install_wheel(release, tree, changes, partial(obtain, tree)) for tree in (changes.head, changes.base))
    check_wheels_differ(base, head, changes)
    how = "came from CI" if recipe.wheel_url else "was built in the sandbox"
    return Sides(base, head, f"Each commit's wheel {how}, and was installed over {named} and its dependencies.")
