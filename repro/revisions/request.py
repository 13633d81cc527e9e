"""What to compare, and how a commit becomes an environment."""

from typing import Annotated

from pydantic import Field

from repro.values import Value

Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]
SHORT_COMMIT = 7


class Build(Value):
    command: str  # for `sh -c`, in the root of the commit's files, in the sandbox
    wheel: str = "dist/*.whl"  # what the command leaves
    seconds: float = 900


class Recipe(Value):
    sources: tuple[str, ...] = ()  # package folders to lay over a release; by default, those that the script imports
    build: Build | None = None
    wheel_url: str | None = None  # with {commit} or {short_commit}
    ignore: tuple[str, ...] = ()  # patterns of paths that no wheel depends on
    packages: tuple[str, ...] = ()  # more modules for the environment, from the allowlist


class Request(Value):
    """With no `base`, the tests of `head` are run on a release."""

    head: Commit
    base: Commit | None = None
    changed: tuple[str, ...] = ()  # as git knows them: an archive leaves out submodules and `export-ignore` files
    recipe: Recipe = Recipe()
    # For a report with no script. With neither of these two, the tests that the change touches are run.
    tests: tuple[str, ...] = ()  # PATH::NAME
    mentioned: tuple[str, ...] = ()  # words that may be the names of tests
    seeds: int = Field(default=200, gt=0)
    origin: str = ""  # where the script came from, as in "the script in ..."


class CannotCompareError(Exception):
    """No honest comparison can be made. The message says why, in sentences."""


def archive_name(commit: str) -> str:
    return f"{commit}.tar.gz"


def short(commit: str) -> str:
    return commit[:SHORT_COMMIT]
