"""Finds, in the script's source, where it sets two results against each other."""

from __future__ import annotations

import ast
import re

CLOSENESS = re.compile(
    r"(assert_?)?(array_?)?(all_?close|is_?close|close|almost_?equal(_ignore_nan)?|equals?|same|not_equal)$",
    re.IGNORECASE,
)
# Calls that keep a gap a gap: they reduce, convert or format it.
KEEPS_GAP = frozenset(
    """abs absolute all amax any append asarray asnumpy asscalar average count_nonzero cpu detach double fabs flatten
    float format int item max maximum mean median min nanmax norm numpy print ravel repr round sqrt square std str sum
    tolist""".split()  # noqa: SIM905
)
LOCATES = frozenset(["nonzero", "flatnonzero", "argwhere", "where"])
NOT_FINITE_TESTS = frozenset(["isnan", "isinf"])
SIZES = frozenset(["numel", "size", "len"])
TALLIES = frozenset(["mean", "average", "sum", "count_nonzero"])
NOT_A_RESULT = re.compile(r"(?i:loss|cost|time|clock|perf_counter)|^(t\d?|tic|toc|start|end|begin)$")
LITERALS = ("Constant", "Num", "Str", "NameConstant")
# How many assignments may lie between a comparison and the statement that shows it.
MAX_HOPS = 3


def called_name(node: ast.AST) -> str:
    if isinstance(node, ast.Call):
        return called_name(node.func)
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def is_closeness_call(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and len(node.args) >= 2 and bool(CLOSENESS.match(called_name(node)))


def _are_results(*sides: ast.AST) -> bool:
    return not any(type(side).__name__ in LITERALS or NOT_A_RESULT.search(called_name(side)) for side in sides)


def _is_comparison(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.Sub) and _are_results(node.left, node.right)
    if isinstance(node, ast.Compare):
        is_equality = len(node.ops) == 1 and isinstance(node.ops[0], (ast.Eq, ast.NotEq))
        return is_equality and _are_results(node.left, node.comparators[0])
    return is_closeness_call(node) or _is_distance_from_a_number(node)


def _is_distance_from_a_number(node: ast.AST) -> bool:
    """As `abs(ratio - 1)` is."""
    if not isinstance(node, ast.Call) or called_name(node) not in ("abs", "absolute", "fabs"):
        return False
    differences = [each for each in _carriers(node) if isinstance(each, ast.BinOp) and isinstance(each.op, ast.Sub)]
    return any(type(each.right).__name__ in LITERALS and _are_results(each.left) for each in differences)


def _tallies_agreement(node: ast.AST) -> bool:
    """As `(a == b).mean()` does, which is largest where there is no gap."""
    if not isinstance(node, ast.Call) or called_name(node) not in TALLIES:
        return False
    inner = _carriers(node)
    while inner and not any(map(_is_comparison, inner)):
        inner = [part for each in inner if not isinstance(each, ast.UnaryOp) for part in _carriers(each)]
    return any(
        is_closeness_call(each) or (isinstance(each, ast.Compare) and isinstance(each.ops[0], ast.Eq))
        for each in filter(_is_comparison, inner)
        if called_name(each) != "not_equal"
    )


def _carriers(node: ast.AST) -> list[ast.AST]:
    """The parts of an expression through which a gap reaches its value."""
    if isinstance(node, ast.Call):
        if called_name(node) not in KEEPS_GAP:
            return []
        return [*node.args, *([node.func.value] if isinstance(node.func, ast.Attribute) else [])]
    if isinstance(node, ast.BinOp):
        if isinstance(node.op, (ast.Div, ast.Pow)):
            return [node.left]
        is_text = type(node.left).__name__ in LITERALS and isinstance(node.op, (ast.Mod, ast.Add))
        return [node.right] if is_text else []
    if isinstance(node, (ast.Subscript, ast.Attribute, ast.FormattedValue)):
        return [node.value]
    if isinstance(node, (ast.GeneratorExp, ast.ListComp)):
        return [node.elt]
    if isinstance(node, (ast.UnaryOp, ast.BoolOp, ast.Compare, ast.JoinedStr, ast.Tuple, ast.List)):
        return list(ast.iter_child_nodes(node))
    return []


def _located(node: ast.AST) -> list[ast.AST]:
    """What `(a != b).nonzero()` finds the places of. Those are no gap, but their count stands for one."""
    if not isinstance(node, ast.Call) or called_name(node) not in LOCATES or len(node.args) > 1:
        return []
    return list(node.args) or ([node.func.value] if isinstance(node.func, ast.Attribute) else [])


def _fields(node: ast.AST) -> list[ast.AST]:
    """The values that a statement prints side by side."""
    lays_out = isinstance(node, (ast.JoinedStr, ast.Tuple)) or isinstance(getattr(node, "op", None), ast.Mod)
    if lays_out or (isinstance(node, ast.Call) and called_name(node) in ("print", "format")):
        return [field for part in _carriers(node) for field in _fields(part)]
    return [node]


def _counts_not_finite(node: ast.AST) -> bool:
    """As `x.isnan().sum()` and `isinf(x).any()` do."""
    is_tally = isinstance(node, ast.Call) and called_name(node) in ("any", "sum", "count_nonzero")
    parts = _carriers(node)
    return (is_tally and any(map(_marks_not_finite, parts))) or any(map(_counts_not_finite, parts))


def _marks_not_finite(node: ast.AST) -> bool:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert):
        return called_name(node.operand) == "isfinite"
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        return _marks_not_finite(node.left) and _marks_not_finite(node.right)
    return called_name(node) in NOT_FINITE_TESTS


class Gaps:
    """`comparisons` are the nodes that compare; `lines` has how many of their results each statement shows.

    `not_finite_lines` are the statements that show nothing but a count of NaN or inf.
    """

    def __init__(self, tree: ast.Module) -> None:
        self._named: dict[str, set[ast.AST]] = {}
        for _ in range(MAX_HOPS):
            for name, value in _bindings(tree):
                if not NOT_A_RESULT.search(name):
                    self._named.setdefault(name, set()).update(self._sources(value))
        self.comparisons = {node for node in ast.walk(tree) if is_closeness_call(node)}
        self.comparisons |= {each for node in ast.walk(tree) for each in _located(node) if _is_comparison(each)}
        self.lines: dict[int, int] = {}
        self.not_finite_lines: set[int] = set()
        for node in ast.walk(tree):
            if isinstance(node, (ast.Expr, ast.Assert)):
                shown = node.value if isinstance(node, ast.Expr) else node.test
                values = [each for each in _fields(shown) if type(each).__name__ not in LITERALS]
                values = [each for each in values if called_name(each) not in SIZES]
                if values and all(map(_counts_not_finite, values)):
                    self.not_finite_lines.add(node.lineno)
                sources = self._sources(shown)
                self.comparisons |= sources
                if sources:
                    self.lines[node.lineno] = sum(bool(self._sources(each)) for each in _fields(shown)) or 1

    def _sources(self, node: ast.AST) -> set[ast.AST]:
        if _is_comparison(node):
            return {node}
        found: set[ast.AST] = set()
        if _tallies_agreement(node):
            return found
        if isinstance(node, ast.Name) or (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            found |= self._named.get(called_name(node), set())
        for part in _carriers(node):
            found |= self._sources(part)
        return found


def _bindings(tree: ast.Module) -> list[tuple[str, ast.AST]]:
    """Each name with an expression that flows into it: by assignment, by `append` or by `return`."""
    pairs: list[tuple[str, ast.AST]] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            pairs += [(target.id, node.value) for target in node.targets if isinstance(target, ast.Name)]
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            pairs.append((node.target.id, node.value))
        elif isinstance(node, ast.FunctionDef):
            results = [end.value for end in ast.walk(node) if isinstance(end, ast.Return) and end.value]
            # A function that measures a gap reduces it. One that returns a bare difference is a formula.
            pairs += [(node.name, each) for each in results if not isinstance(getattr(each, "op", None), ast.Sub)]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "append":
            pairs += [(called_name(node.func.value), argument) for argument in node.args]
    return pairs
