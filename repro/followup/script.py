"""A script as a tree that can be edited, which keeps track of the statement that shows the fault."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
SEEDS = re.compile(r"(?:^|[._])seed(?:_all|_everything)?$")
USUAL_ALIASES = {"numpy": "np", "mxnet": "mx", "jax.numpy": "jnp"}


@dataclass(frozen=True)
class Script:
    source: str
    check_line: int

    @property
    def length(self) -> int:
        return count_lines(self.source)

    def draft(self) -> "Draft":
        tree = parse(self.source)
        return Draft(tree, statement_at(tree, self.check_line))


@dataclass
class Draft:
    tree: ast.Module
    check: ast.stmt

    def script(self) -> Script | None:
        """None if the edits lost the check, or left something that is not Python."""
        _mend(self.tree)
        place = next((at for at, each in enumerate(statements(self.tree)) if each is self.check), None)
        if place is None:
            return None
        try:
            source = unparse(self.tree)
            with warnings.catch_warnings(action="ignore"):
                compile(source, "script", "exec", dont_inherit=True)  # finds a stray `return`; runs nothing
        except (SyntaxError, ValueError):
            return None
        return Script(source, statements(parse(source))[place].lineno)

    def holds_check(self, node: ast.AST) -> bool:
        return any(each is self.check for each in ast.walk(node))


def parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def unparse(tree: ast.Module) -> str:
    return ast.unparse(ast.fix_missing_locations(tree)) + "\n"


def expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def count_lines(source: str) -> int:
    return sum(bool(line.strip()) for line in source.splitlines())


def statements(tree: ast.AST) -> list[ast.stmt]:
    """In the order of the source, outer before inner."""
    found: list[ast.stmt] = []
    for child in ast.iter_child_nodes(tree):
        if not isinstance(child, ast.expr):
            found += [child, *statements(child)] if isinstance(child, ast.stmt) else statements(child)
    return found


def statement_at(tree: ast.Module, line: int) -> ast.stmt:
    """The innermost that covers the line; the last of all if none does."""
    every = statements(tree)
    return next((each for each in reversed(every) if each.lineno <= line <= (each.end_lineno or 0)), every[-1])


def blocks(tree: ast.AST) -> Iterator[list[ast.stmt]]:
    for node in ast.walk(tree):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list) and block:
                yield block


def replace(tree: ast.AST, old: ast.stmt, *new: ast.stmt) -> None:
    for block in blocks(tree):
        if old in block:
            at = block.index(old)
            block[at : at + 1] = new
            return


def substitute(tree: ast.AST, old: ast.expr, new: ast.expr) -> None:
    for node in list(ast.walk(tree)):
        for field, value in ast.iter_fields(node):
            if value is old:
                setattr(node, field, new)
            elif isinstance(value, list) and old in value:
                value[value.index(old)] = new


def called(node: ast.AST) -> str:
    """The dotted name that a call, or a statement that is only a call, calls."""
    node = node.value if isinstance(node, ast.Expr) else node
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def is_seeding(node: ast.AST) -> bool:
    return bool(SEEDS.search(called(node)))


def unused_name(tree: ast.AST, wanted: str) -> str:
    words = set(re.findall(r"\w+", ast.unparse(ast.fix_missing_locations(tree))))
    while wanted in words:
        wanted += "_"
    return wanted


def alias_for(tree: ast.Module, module: str) -> str:
    """The script's name for a module. It is imported, if need be, where the script's own imports of it begin."""
    imports = [each for each in tree.body if isinstance(each, IMPORTS)]
    for alias in (alias for each in imports if isinstance(each, ast.Import) for alias in each.names):
        if alias.name == module:
            return alias.asname or module
    name = unused_name(tree, USUAL_ALIASES[module]) if module in USUAL_ALIASES else module
    related = [each for each in imports if module.partition(".")[0] in ast.unparse(each)]
    at = tree.body.index(related[0]) if related else sum("__future__" in ast.unparse(each) for each in imports)
    tree.body.insert(at, ast.Import([ast.alias(module, None if name == module else name)]))
    return name


def _mend(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if node is not tree and isinstance(body := getattr(node, "body", None), list):
            body[:] = [each for each in body if not isinstance(each, ast.Pass)] or [ast.Pass()]
