"""Finds tests in a commit by reading them, and gathers the files that one needs."""

import ast
import shutil
import sys
import warnings
from pathlib import Path, PurePosixPath

from repro.revisions.changes import is_test_file
from repro.revisions.request import CannotCompareError, Request, short
from repro.revisions.tree import Tree

MAX_TESTS = 4
MAX_SOURCE_BYTES = 2_000_000
MAX_STAGED_BYTES = 100_000_000  # they are copied for every run


def choose_tests(request: Request, base: Tree | None, head: Tree) -> tuple[list[str], str]:
    """All that qualify, each as PATH::NAME, and how they were chosen."""
    if request.tests:
        return [_resolve(test, head) for test in request.tests], "as asked"
    changed = _changed_tests(base, head) if base else []
    if named := _named_tests(request.mentioned, head):
        return sorted(named, key=lambda test: test not in changed), "named in the description"
    return changed, "added or changed here"


def has_test(tree: Tree, test: str) -> bool:
    path, _, name = test.partition("::")
    return name.partition("[")[0] in _tests_in(tree, path)


def imports_of(tree: Tree, test: str) -> list[str]:
    """The top-level modules that the test's file imports, by itself or through the helpers beside it."""
    path = test.partition("::")[0]
    helpers = {PurePosixPath(each).stem: each for each in _companions(tree, path) if each.endswith(".py")}
    pending, seen, modules = [path, *filter(None, [helpers.get("conftest")])], set(), []
    while pending:
        if (current := pending.pop(0)) in seen:
            continue
        seen.add(current)
        for node in ast.walk(_parse(tree, current)):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and node.module and not node.level else []
            for module in (name.partition(".")[0] for name in names):
                pending += [helpers[module]] if module in helpers else []
                modules += [] if module in helpers or module in sys.stdlib_module_names else [module]
    return list(dict.fromkeys(modules))


def stage_test(tree: Tree, test: str, folder: Path) -> None:
    """The test's folder without the package beside it, which would hide the installed one."""
    room = MAX_STAGED_BYTES
    sizes = {path: (tree.folder / path).stat().st_size for path in _companions(tree, test.partition("::")[0])}
    for path in sorted(sizes, key=lambda path: (not path.endswith(".py"), sizes[path])):
        if (room := room - sizes[path]) < 0:
            break
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(tree.folder / path, folder / path)


def _companions(tree: Tree, path: str) -> list[str]:
    folders = [str(parent) for parent in reversed(PurePosixPath(path).parents) if parent.name in ("test", "tests")]
    beside = tree.under(folders[0]) if folders else [path]
    return [each for each in dict.fromkeys([*beside, "conftest.py"]) if each in tree.files]


def _resolve(test: str, head: Tree) -> str:
    path, _, name = test.partition("::")
    if path not in head.files:
        raise CannotCompareError(f"There is no file `{path}` in `{short(head.commit)}`.")
    # A name that the file only imports, as GPU suites do, is left for pytest to find.
    methods = [each for each in _tests_in(head, path) if each.endswith(f"::{name}")]
    return f"{path}::{methods[0]}" if len(methods) == 1 and not has_test(head, test) else test


def _named_tests(words: tuple[str, ...], head: Tree) -> list[str]:
    found = []
    for path in filter(is_test_file, head.files if words else ()):
        source = head.read(path)
        if any(f"def {word}(".encode() in source for word in words):
            found += [f"{path}::{name}" for name in _tests_in(head, path) if name.rpartition("::")[2] in words]
    return found


def _changed_tests(base: Tree, head: Tree) -> list[str]:
    found = []
    for path in sorted(filter(is_test_file, base.differences(head))):
        before = _tests_in(base, path)
        found += [f"{path}::{name}" for name, code in _tests_in(head, path).items() if before.get(name) != code]
    return found


def _tests_in(tree: Tree, path: str) -> dict[str, str]:
    """Name to code, in a form that comments and moved lines do not alter."""
    tests = {}
    for top in _parse(tree, path).body:
        prefix, nodes = (f"{top.name}::", top.body) if isinstance(top, ast.ClassDef) else ("", [top])
        for node in nodes:
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
                tests[prefix + node.name] = ast.dump(node)
    return tests


def _parse(tree: Tree, path: str) -> ast.Module:
    source = tree.read(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source if len(source) <= MAX_SOURCE_BYTES else b"")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.parse("")
