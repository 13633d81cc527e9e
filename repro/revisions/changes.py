"""Sorts a change's files by what it takes to get them into an environment."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from repro.revisions.request import Recipe
from repro.revisions.tree import Tree

MAX_PATHS_NAMED = 3
PYTHON_SUFFIXES = (".py", ".pyi")

# Whatever is not known to be harmless is taken to matter: a stray header or template can change a kernel.
_NOT_SHIPPED = re.compile(
    r"(^|/)tests?/|^(docs?|examples?|tutorials?|benchmarks?|\.github|\.ci|\.circleci)/"
    r"|\.(md|rst|png|jpe?g|gif|svg|ipynb)$"
    r"|(^|/)(LICENSE|NOTICE|AUTHORS|CODEOWNERS|README|CHANGELOG|CONTRIBUTORS|\.gitignore)(\.txt)?$"
)
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|conftest)\.py$")


@dataclass(frozen=True)
class Changes:
    base: Tree
    head: Tree
    listed: tuple[str, ...]
    recipe: Recipe
    modules: tuple[str, ...]  # what the reproduction imports

    @cached_property
    def paths(self) -> list[str]:
        return sorted({*self.listed, *self.base.differences(self.head)})

    @cached_property
    def sources(self) -> tuple[str, ...]:
        usual = (f"{parent}{module}" for module in self.modules for parent in ("python/", "src/", ""))
        found = [folder for folder in usual if f"{folder}/__init__.py" in self.head.files]
        return self.recipe.sources or tuple(folder for folder in found if not _NOT_SHIPPED.search(f"{folder}/"))

    @cached_property
    def shipped(self) -> list[str]:
        """The changed files on which a wheel may depend."""
        return [
            path
            for path in self.paths
            if not _NOT_SHIPPED.search(path)
            and not any(fnmatchcase(path, pattern) for pattern in self.recipe.ignore)
            and (self._in_sources(path) or not _TEST_FILE.search(path))
        ]

    @cached_property
    def absent(self) -> list[str]:
        """Changed, yet in neither archive: a submodule, most often."""
        present = {*self.base.files, *self.base.links, *self.head.files, *self.head.links}
        return [path for path in self.shipped if path not in present]

    @cached_property
    def needing_a_build(self) -> list[str]:
        return [
            path
            for path in self.shipped
            if not (self._in_sources(path) and path.endswith(PYTHON_SUFFIXES))
            or path in self.absent
            or path in self.head.links
            or path in self.base.links
        ]

    def _in_sources(self, path: str) -> bool:
        return path.startswith(tuple(f"{folder}/" for folder in self.sources))


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path)) and not path.endswith("conftest.py")


def name_some(paths: Iterable[str]) -> str:
    names = [f"`{path.replace('`', '?')}`" for path in paths]
    more = len(names) - MAX_PATHS_NAMED
    return ", ".join(names[:MAX_PATHS_NAMED]) + (f" and {more} more" if more > 0 else "")
