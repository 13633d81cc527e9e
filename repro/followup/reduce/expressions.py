"""Edits within statements: fewer layers and arguments, smaller numbers, plainer values, fewer variables."""

import ast
import copy
import functools
import re
from collections import Counter
from collections.abc import Iterator

from repro.followup.reduce.names import COMPREHENSIONS, binds, loads
from repro.followup.reduce.statements import Edit
from repro.followup.script import Draft, alias_for, blocks, called, expression, is_seeding, replace, substitute

# Arguments that say what is compared or drawn, and not how much is computed.
NOT_A_SIZE = re.compile(r"tol|eps|decimal|places|seed|axis|axes|^dim|perm|version|equal_nan|dtype|ctx|device", re.I)
NOT_SIZES = re.compile(r"RandomState|default_rng|PRNGKey|\.key$|transpose|permute|opsetid|round|finfo")
DRAWS_OF_SHAPE = re.compile(r"^(?!torch\.)[\w.()]+\.randn?$")
SMALLEST = 2  # a size of 1 broadcasts, and so changes what a script means
MAX_LINE_CHARS = 110


def _editable(draft: Draft, node: ast.AST | None = None) -> Iterator[ast.AST]:
    """All but the check, whose tolerance and figures must stay, and the seeds."""
    node = node or draft.tree
    fixed = isinstance(node, ast.keyword) and NOT_A_SIZE.search(node.arg or "")
    if node is not draft.check and not is_seeding(node) and not fixed:
        yield node
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call) and NOT_SIZES.search(called(node).rpartition(")")[2]):
            children = [node.func]
        for child in children:
            yield from _editable(draft, child)


def layers(draft: Draft) -> Iterator[Edit]:
    """One of several calls in a row, as in `net.add(Conv2D(...), Dense(...))`."""
    for node in _editable(draft):
        items = node.args if isinstance(node, ast.Call) else node.elts if isinstance(node, ast.List) else []
        if len(items) > 1 and all(isinstance(each, ast.Call) for each in items):
            for item in reversed(items):
                yield ("layer", ast.dump(item)), functools.partial(items.remove, item)


def keywords(draft: Draft) -> Iterator[Edit]:
    for node in _editable(draft):
        if isinstance(node, ast.Call):
            for each in node.keywords:
                if not NOT_A_SIZE.search(each.arg or ""):
                    yield ("keyword", called(node), each.arg), functools.partial(node.keywords.remove, each)


def _whole_numbers(nodes: Iterator[ast.AST] | list[ast.expr]) -> list[tuple[ast.Constant, int]]:
    constants = [each for each in nodes if isinstance(each, ast.Constant)]
    return [(each, each.value) for each in constants if type(each.value) is int and each.value > SMALLEST]


def loop_counts(draft: Draft) -> Iterator[Edit]:
    for node in _editable(draft):
        if isinstance(node, ast.Call) and called(node) == "range":
            for constant, value in _whole_numbers(node.args[:2][-1:]):
                yield from _smaller("loop", [constant], value)


def sizes(draft: Draft) -> Iterator[Edit]:
    """Equal numbers shrink together, since shapes must go on matching."""
    groups: dict[int, list[ast.Constant]] = {}
    for constant, value in _whole_numbers(_editable(draft)):
        groups.setdefault(value, []).append(constant)
    for value in sorted(groups, reverse=True):
        yield from _smaller("size", groups[value], value)


def _smaller(kind: str, constants: list[ast.Constant], value: int) -> Iterator[Edit]:
    def assign(new: int) -> None:
        for each in constants:
            each.value = new

    place = (kind, constants[0].lineno, constants[0].col_offset)
    yield place, functools.partial(assign, SMALLEST)
    # Halving keeps a multiple of the vector width one for as long as it can.
    for divisor in (16, 2):
        if value // divisor > SMALLEST + 1:
            yield (kind, value, divisor), functools.partial(assign, value // divisor)


def values(draft: Draft) -> Iterator[Edit]:
    """Ones in place of random numbers."""

    def make_ones(call: ast.Call) -> None:
        if called(call).startswith("torch."):
            call.func = expression("torch.ones")
        else:
            call.func, call.args = expression(f"{alias_for(draft.tree, 'numpy')}.ones"), [ast.Tuple(call.args)]

    for node in _editable(draft):
        name = called(node) if isinstance(node, ast.Call) else ""
        if isinstance(node, ast.Call) and (DRAWS_OF_SHAPE.match(name) or name in ("torch.rand", "torch.randn")):
            yield ("ones", ast.dump(node)), functools.partial(make_ones, node)


def variables(draft: Draft) -> Iterator[Edit]:
    """A variable that is read once gives way to its value, where the line stays short."""
    names = Counter(each.id for each in ast.walk(draft.tree) if isinstance(each, ast.Name))
    for block in blocks(draft.tree):
        for at, statement in enumerate(block):
            if not isinstance(statement, ast.Assign) or not isinstance(target := statement.targets[0], ast.Name):
                continue
            value = statement.value
            if (
                isinstance(value, ast.Constant)
                and sum(target.id in binds(each) for each in ast.walk(draft.tree) if isinstance(each, ast.Name)) == 1
            ):
                yield ("variable", target.id), functools.partial(_inline, draft, statement, target.id, draft.tree)
            reader = next((each for each in block[at + 1 :] if target.id in loads(each)), None)
            if reader and names[target.id] == 2 and statement is not draft.check and _fits(reader, value, target.id):
                yield ("variable", target.id), functools.partial(_inline, draft, statement, target.id, reader)


def _fits(reader: ast.stmt, value: ast.expr, name: str) -> bool:
    repeated = [each for each in ast.walk(reader) if isinstance(each, (ast.Lambda, *COMPREHENSIONS))]
    if hasattr(reader, "body") or any(name in loads(each) for each in repeated):
        return False
    return reader.col_offset + len(ast.unparse(reader)) + len(ast.unparse(value)) - len(name) <= MAX_LINE_CHARS


def _inline(draft: Draft, assignment: ast.Assign, name: str, within: ast.AST) -> None:
    replace(draft.tree, assignment)
    for node in list(ast.walk(within)):
        if isinstance(node, ast.Name) and node.id == name:
            substitute(within, node, copy.deepcopy(assignment.value))
