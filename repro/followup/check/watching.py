"""Finds the expressions that a script shows or compares."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from repro.followup.script import called, parse, statements
from repro.probe.observe.gaps import Gaps

MAX_WATCHED = 24


@dataclass(frozen=True)
class Watched:
    statement: ast.stmt
    node: ast.expr


def with_echoes_printed(source: str, echo_lines: Collection[int]) -> ast.Module:
    """A prompt shows a bare expression's value, and a script must print it. Line numbers stay the report's."""
    tree = parse(source)
    for each in statements(tree):
        if isinstance(each, ast.Expr) and each.lineno in echo_lines and called(each) != "print":
            each.value = ast.copy_location(ast.Call(ast.Name("print", ast.Load()), [each.value], []), each.value)
    return tree


def shown(tree: ast.Module, lines: Collection[int]) -> list[Watched]:
    found = [
        Watched(each, node)
        for each in statements(tree)
        if isinstance(each, ast.Expr) and isinstance(each.value, ast.Call) and each.lineno in lines
        for argument in each.value.args
        for node in _formatted(argument)
    ]
    return found[-MAX_WATCHED:]


def _formatted(node: ast.expr) -> Iterator[ast.expr]:
    """The values that go into a piece of text."""
    if isinstance(node, ast.JoinedStr):
        parts = [each.value for each in node.values if isinstance(each, ast.FormattedValue)]
    elif isinstance(node, ast.BinOp) and (_is_text(node.left) or _is_text(node.right)):
        parts = [node.left, *(node.right.elts if isinstance(node.right, ast.Tuple) else [node.right])]
    elif isinstance(node, ast.Call) and (called(node) in ("str", "repr") or called(node).endswith(".format")):
        parts = [*node.args, *(each.value for each in node.keywords)]
    else:
        yield from () if isinstance(node, ast.Constant | ast.Starred) else (node,)
        return
    for part in parts:
        yield from _formatted(part)


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def compared(tree: ast.Module) -> list[tuple[Watched, Watched]]:
    """The two sides of each comparison whose result the script shows or asserts, the last first."""
    comparisons = Gaps(tree).comparisons
    pairs = [
        (Watched(each, left), Watched(each, right))
        for each in reversed(statements(tree))
        if not hasattr(each, "body")
        for node in ast.walk(each)
        if node in comparisons
        for left, right in _sides(node)
        if not isinstance(left, ast.Starred) and not isinstance(right, ast.Starred)
    ]
    return pairs[: MAX_WATCHED // 2]


def _sides(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    if isinstance(node, ast.BinOp):
        return [(node.left, node.right)]
    if isinstance(node, ast.Compare):
        return [(node.left, node.comparators[0])]
    return [(node.args[0], node.args[1])] if isinstance(node, ast.Call) else []
