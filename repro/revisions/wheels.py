"""Installs a commit's own wheel, and checks that it holds the change. Nothing in a wheel is run here."""

import hashlib
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from repro.environments.environment import Environment
from repro.environments.records import read_record, write_record
from repro.environments.tools import INSTALL_SECONDS, run_tool, uv
from repro.revisions.changes import Changes, name_some
from repro.revisions.layers import provide_layer, site_packages
from repro.revisions.request import CannotCompareError, short
from repro.revisions.tree import Tree

MAX_UNPACKED_BYTES = 4_000_000_000
MAX_METADATA_BYTES = 1 << 16
_CONTENTS = "reprobot-wheel.json"


def install_wheel(release: Environment, tree: Tree, changes: Changes, obtain: Callable[[Path], None]) -> Environment:
    """`obtain(path)` writes the wheel, and is not called for a commit that is cached."""

    def fill(site: Path, scratch: Path) -> None:
        wheel, unpacked = scratch / "wheel", scratch / "unpacked"
        obtain(wheel)
        name, contents = _inspect(wheel, tree.commit)
        _check_sources(contents, tree, changes)  # before it is cached: CI may yet replace a stale wheel
        options: list[str | Path] = ["--no-deps", "--no-index", "--python", release.python, "--target", unpacked]
        command = uv("--quiet", "--no-cache", "--offline", "pip", "install", *options, wheel.rename(scratch / name))
        run_tool(command, seconds=INSTALL_SECONDS)
        for entry in unpacked.iterdir():
            entry.rename(site / entry.name)
        write_record(site.parent / _CONTENTS, contents=contents)

    recipe = changes.recipe
    how = [recipe.wheel_url, recipe.build and (recipe.build.command, recipe.build.wheel)]
    environment = provide_layer(release, tree.commit, how, fill)
    _check_sources(_contents_of(environment), tree, changes)
    return environment


def check_wheels_differ(base: Environment, head: Environment, changes: Changes) -> None:
    if changes.shipped and _contents_of(base) == _contents_of(head):
        raise CannotCompareError(
            f"Both commits gave the same wheel, so it lacks the change to {name_some(changes.shipped)}."
        )


def _contents_of(environment: Environment) -> dict[str, str]:
    record = read_record(site_packages(environment.python).parent / _CONTENTS) or {}
    return dict(record.get("contents", {}))


def _inspect(wheel: Path, commit: str) -> tuple[str, dict[str, str]]:
    """The file name that installers need, and the digest of each file but the metadata."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise CannotCompareError(f"The wheel of `{short(commit)}` is too large when unpacked.")
            names = [name for name in archive.namelist() if not name.endswith("/")]
            [metadata] = [name for name in names if re.fullmatch(r"[\w.+!-]+\.dist-info/WHEEL", name)]
            with archive.open(metadata) as file:
                tags = re.findall(r"(?m)^Tag: *([\w.]+)-([\w.]+)-([\w.]+)", file.read(MAX_METADATA_BYTES).decode())
            contents = {name: _digest(archive, name) for name in names if ".dist-info/" not in name}
    except (zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError):
        raise CannotCompareError(f"What came as the wheel of `{short(commit)}` is not a wheel.") from None
    tag = "-".join(".".join(dict.fromkeys(column)) for column in zip(*tags, strict=True)) or "py3-none-any"
    return f"{metadata.removesuffix('.dist-info/WHEEL')}-{tag}.whl", contents


def _digest(archive: zipfile.ZipFile, name: str) -> str:
    digest = hashlib.sha256()
    with archive.open(name) as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _check_sources(contents: dict[str, str], tree: Tree, changes: Changes) -> None:
    """Each changed module of a package that the wheel has must be in it exactly as the commit has it."""
    packages = {name.partition("/")[0] for name in contents if name.endswith(".py")}
    stale = []
    for path in changes.shipped:
        parts = PurePosixPath(path).parts
        names = ["/".join(parts[index:]) for index, part in enumerate(parts) if part in packages]
        if not (path.endswith(".py") and names):
            continue
        held = next((contents[name] for name in names if name in contents), None)
        moved = held is None and tree.files.get(path) in contents.values()
        if held != tree.files.get(path) and not moved:
            stale.append(path)
    if stale:
        raise CannotCompareError(
            f"The wheel of `{short(tree.commit)}` does not have {name_some(stale)} as that commit has it."
        )
