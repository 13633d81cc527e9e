"""An environment that differs from a release's in a few packages, and links to it for the rest.

Its interpreter would load a commit's code as it starts, so it is never started outside the sandbox.
"""

import os
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from repro.environments.cache import Cache
from repro.environments.environment import Environment
from repro.environments.records import digest
from repro.environments.settings import load_settings
from repro.environments.tools import run_tool, uv
from repro.revisions.changes import PYTHON_SUFFIXES, Changes
from repro.revisions.request import CannotCompareError, short
from repro.revisions.tree import Tree

CACHE_SHARE = 0.25  # of REPRO_CACHE_MB, on top of it
# Below this share of a folder's modules in the wheel, the build must be moving files about.
LEAST_SHARE_IN_WHEEL = 0.5


def cache_folder() -> Path:
    return load_settings().cache / "revisions"


def provide_layer(release: Environment, commit: str, how: object, fill: Callable[[Path, Path], None]) -> Environment:
    """Calls `fill(site_packages, scratch)` unless this commit was already made into an environment in this way."""

    def build(folder: Path, scratch: Path) -> Environment:
        run_tool(uv("--quiet", "--no-cache", "--offline", "venv", "--no-project", "--python", release.python, folder))
        python = folder / "bin" / "python"
        fill(site_packages(python), scratch)
        _link_entries(site_packages(release.python), site_packages(python))
        return release.model_copy(update={"python": python, "readable": (folder, *release.readable)})

    cache = Cache(cache_folder())
    environment = cache.provide(f"{short(commit)}-{digest(commit, release.python, how)}", build)
    cache.prune(int(load_settings().cache_bytes * CACHE_SHARE))
    return environment


def site_packages(python: Path) -> Path:
    found = sorted(python.parent.parent.glob("lib/python3*/site-packages"))
    if not found:
        raise CannotCompareError("The environment has no `site-packages` of its own to build on.")
    return found[0].resolve()


def lay_sources(release: Environment, tree: Tree, changes: Changes) -> Environment:
    """The commit's Python files replace the wheel's. The wheel's others stay, since a build generates some."""
    original = site_packages(release.python)
    laid: dict[str, str] = {}
    removed = []
    for folder in changes.sources:
        _check_layout(folder, changes.base, original)
        laid |= {_installed(folder, path): path for path in tree.under(folder) if path.endswith(PYTHON_SUFFIXES)}
        gone = (path for path in changes.paths if path.startswith(f"{folder}/") and path not in tree.files)
        removed += [_installed(folder, path) for path in gone if path.endswith(PYTHON_SUFFIXES)]

    def fill(site: Path, _: Path) -> None:
        _link_entries(original, site)
        for name in removed:
            _vacate(site, name)
        for name, path in laid.items():
            content = tree.read(path)
            if not (original / name).is_file() or (original / name).read_bytes() != content:
                _vacate(site, name).write_bytes(content)

    return provide_layer(release, tree.commit, [changes.sources, removed], fill)


def _installed(folder: str, path: str) -> str:
    return PurePosixPath(folder).name + path.removeprefix(folder)


def _check_layout(folder: str, base: Tree, original: Path) -> None:
    modules = [_installed(folder, path) for path in base.under(folder) if path.endswith(".py") and "/test" not in path]
    in_wheel = sum((original / name).exists() for name in modules)
    if (original / PurePosixPath(folder).name).exists() and in_wheel < LEAST_SHARE_IN_WHEEL * len(modules):
        raise CannotCompareError(
            f"The released wheel has only {in_wheel} of the {len(modules)} modules in `{folder}`, so files laid over "
            "it might never be loaded. It takes a nearer release, a build command or a wheel from CI."
        )


def _link_entries(source: Path, target: Path) -> None:
    for entry in source.iterdir():
        if not os.path.lexists(target / entry.name):
            (target / entry.name).symlink_to(entry)


def _vacate(site: Path, name: str) -> Path:
    """Frees a module's place, and its bytecode's, without touching the release behind the links."""
    path = site / name
    folder = site
    for part in (*PurePosixPath(name).parent.parts, "__pycache__"):
        folder /= part
        behind = folder.readlink() if folder.is_symlink() else None
        if behind:
            folder.unlink()
        folder.mkdir(exist_ok=True)
        if behind and behind.is_dir():
            _link_entries(behind, folder)
    for compiled in folder.iterdir():
        if compiled.name.startswith(f"{path.stem}."):
            compiled.unlink()
    path.unlink(missing_ok=True)
    return path
