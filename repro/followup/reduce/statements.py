"""Edits that remove statements: slices, delta debugging, and taking a block out of its wrapper."""

import ast
import functools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator

from repro.followup.reduce.names import binds, imported, is_kept, loads, needs
from repro.followup.script import DEFINITIONS, Draft, blocks, called, expression, replace, statements, substitute

# A key that names the edit, so that one which was refused is not run again; and the edit itself.
Edit = tuple[Hashable, Callable[[], object]]
Pass = Callable[[Draft], Iterator[Edit]]


def remove(draft: Draft, doomed: list[ast.stmt]) -> None:
    for each in doomed:
        if not is_kept(draft, each):
            replace(draft.tree, each)


def unrelated(draft: Draft) -> list[ast.stmt]:
    """Top-level statements that share no value with the check. A name that is bound afresh is another value."""
    body, modules = draft.tree.body, imported(draft.tree)
    groups = [{at} for at in range(len(body))]
    latest: dict[str, int] = {}
    for at, statement in enumerate(body):
        sources = [latest[name] for name in needs(statement) - modules if name in latest]
        if isinstance(statement, DEFINITIONS):  # it reads when it is called
            sources += [other for other, each in enumerate(body) if other > at and binds(each) & needs(statement)]
        merged = groups[at].union(*(groups[source] for source in sources))
        for member in merged:
            groups[member] = merged
        latest.update(dict.fromkeys(binds(statement), at))
    related = next(groups[at] for at, each in enumerate(body) if draft.holds_check(each))
    # One that shares nothing with any other is a setting of the framework.
    return [each for at, each in enumerate(body) if at not in related and (len(groups[at]) > 1 or binds(each))]


def upstream_only(draft: Draft) -> list[ast.stmt]:
    """Top-level statements that neither bind nor call on anything that the check needs."""
    body, modules = draft.tree.body, imported(draft.tree)
    wanted: set[str] = set()
    doomed = []
    reached = False
    for statement in reversed(body):
        changes = {_root(each) for each in ast.walk(statement) if isinstance(each, ast.Expr | ast.Assign)}
        defines = isinstance(statement, DEFINITIONS)
        calls_check = any(
            draft.holds_check(each) and binds(each) & loads(statement) for each in body if each is not statement
        )
        is_setting = not binds(statement) and not needs(statement) - modules
        if draft.holds_check(statement) or calls_check or (binds(statement) | (set() if defines else changes)) & wanted:
            fresh = binds(statement) if isinstance(statement, ast.Assign) else set()
            wanted, reached = (wanted - fresh) | (needs(statement) - modules), True
        elif not (is_setting and reached):
            doomed.append(statement)
    return doomed


def _root(statement: ast.Expr | ast.Assign) -> str:
    """The name whose object a method call or an item assignment changes."""
    node = statement.value if isinstance(statement, ast.Expr) else statement.targets[0]
    while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def slices(draft: Draft) -> Iterator[Edit]:
    """Guesses that remove much at once."""
    used = loads(draft.tree)
    prints = [each for each in statements(draft.tree) if called(each) == "print"]
    unused: list[ast.stmt] = [
        each
        for each in statements(draft.tree)
        if isinstance(each, ast.Assign) and binds(each) and not binds(each) & used
    ]
    for name, doomed in (
        ("unrelated", unrelated(draft)),
        ("downstream", upstream_only(draft)),
        ("prints", prints),
        ("unused", unused),
    ):
        yield (name, tuple(map(ast.dump, doomed))), functools.partial(remove, draft, doomed)


def chunks(size: int) -> Pass:
    """From the end, since what comes last has nothing that depends on it."""

    def edits(draft: Draft) -> Iterator[Edit]:
        seen: Counter[Hashable] = Counter()
        for block in list(blocks(draft.tree)):
            free = [each for each in reversed(block) if not is_kept(draft, each) and not isinstance(each, ast.Pass)]
            for start in range(0, len(free) if size == 1 or len(free) >= 2 * size else 0, size):
                key = tuple(map(ast.dump, free[start : start + size]))
                seen[key] += 1
                yield (key, seen[key]), functools.partial(remove, draft, free[start : start + size])

    return edits


def wrappers(draft: Draft) -> Iterator[Edit]:
    for each in statements(draft.tree):
        header = ast.unparse(each).partition("\n")[0]
        for at, body in enumerate(_unwrapped(each)):
            yield ("unwrap", header, at), functools.partial(replace, draft.tree, each, *body)
        if called(each) == "print" and each is not draft.check:
            yield ("unprint", header), functools.partial(replace, draft.tree, each, *calls_in(each))
    yield from single_calls(draft)


def calls_in(printing: ast.stmt) -> list[ast.stmt]:
    """The arguments of a print that compute something, as statements."""
    arguments = [each for call in ast.iter_child_nodes(printing) for each in getattr(call, "args", ())]
    return [ast.Expr(each) for each in arguments if any(map(called, ast.walk(each)))]


def _unwrapped(statement: ast.stmt) -> list[list[ast.stmt]]:
    if isinstance(statement, ast.If):
        return [statement.body, statement.orelse] if statement.orelse else [statement.body]
    if isinstance(statement, ast.Try | ast.While) or (
        isinstance(statement, ast.With) and not binds(statement.items[0])
    ):
        return [statement.body]
    if not isinstance(statement, ast.For):
        return []
    if not binds(statement.target) & set().union(*map(loads, statement.body)):
        return [statement.body]
    values = statement.iter.elts if isinstance(statement.iter, ast.Tuple | ast.List) else []
    values = [expression("0")] if called(statement.iter) == "range" else values[:1] + values[1:][-1:]
    return [[ast.Assign([statement.target], value, lineno=0), *statement.body] for value in values]


def single_calls(draft: Draft) -> Iterator[Edit]:
    """A function that is called once gives way to its body."""
    uses = Counter(each.id for each in ast.walk(draft.tree) if isinstance(each, ast.Name))
    for function in draft.tree.body:
        if not isinstance(function, ast.FunctionDef) or function.decorator_list or uses[function.name] != 1:
            continue
        for statement in statements(draft.tree):
            calls = [
                each for each in ast.walk(statement) if isinstance(each, ast.Call) and called(each) == function.name
            ]
            if calls and not hasattr(statement, "body"):
                yield ("inline", function.name), functools.partial(inline_call, draft, function, statement, calls[0])


def inline_call(draft: Draft, function: ast.FunctionDef, statement: ast.stmt, call: ast.Call) -> None:
    names = [each.arg for each in function.args.args]
    values = dict(zip(reversed(names), reversed(function.args.defaults), strict=False))
    values |= dict(zip(names, call.args, strict=False)) | {each.arg: each.value for each in call.keywords if each.arg}
    body: list[ast.stmt] = [
        ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)
        for name, value in values.items()
        if ast.unparse(value) != name
    ]
    body += [each for each in function.body if not isinstance(each, ast.Global)]
    if body and isinstance(last := body[-1], ast.Return) and last.value:
        substitute(statement, call, last.value)
        body[-1] = statement
        draft.check = statement if draft.check is last else draft.check
    replace(draft.tree, statement, *body)
    replace(draft.tree, function)
