"""Cuts away what feeds the guilty operator, by putting the values that reached it in its place."""

import ast
import functools
import math
import statistics
from collections.abc import Iterator

from repro.followup.check.assertions import literal
from repro.followup.check.trial import Trial
from repro.followup.reduce.names import binds, imported, loads
from repro.followup.reduce.statements import Edit, Pass, remove, unrelated
from repro.followup.script import DEFINITIONS, Draft, Script, alias_for, parse, statement_at
from repro.followup.survey import Seen, survey

MAX_LITERAL_VALUES = 36
MAX_CAPTURES = 16
CONSTRUCTORS = {
    "plain": ("numpy", "{}.array({}, dtype='{}')"),
    "mxnet": ("mxnet", "{}.nd.array({}, dtype='{}')"),
    "torch": ("torch", "{}.tensor({}, dtype=torch.{})"),
    "jax": ("jax.numpy", "{}.array({}, dtype='{}')"),
}


def captures(trial: Trial, script: Script, guilty_line: int | None) -> Pass:
    """The inputs of the statement on `guilty_line`; with None, of any statement. The edits fit `script` alone."""
    draft = script.draft()
    body = draft.tree.body
    read = loads(draft.tree if guilty_line is None else statement_at(draft.tree, guilty_line)) - imported(draft.tree)
    places = [
        (at, name)
        for at, statement in reversed(list(enumerate(body)))
        if not isinstance(statement, DEFINITIONS) and not draft.holds_check(statement)
        for name in sorted(binds(statement) & read)
        if guilty_line is None or statement.lineno < guilty_line
    ][:MAX_CAPTURES]
    watched: list[ast.expr] = [ast.Name(name, ast.Load()) for _, name in places]
    for (at, _), node in zip(places, watched, strict=True):
        body.insert(at + 1, ast.Expr(node))
    seen = survey(trial.bench, draft.tree, watched, trial.fault.cell) if places else []

    def edits(draft: Draft) -> Iterator[Edit]:
        for (at, name), passes in zip(places, seen, strict=True):
            if passes and passes[0].shape and passes[0].kind in CONSTRUCTORS:
                for digits in (3, 9):
                    yield ("cut", name, passes[0], digits), functools.partial(_cut, draft, at, name, passes[0], digits)

    return edits


def _cut(draft: Draft, at: int, name: str, seen: Seen, digits: int) -> None:
    source = draft.tree.body[at]
    module, template = CONSTRUCTORS[seen.kind]
    if math.prod(seen.shape) <= MAX_LITERAL_VALUES:
        data = literal(seen.values, seen.shape, digits)
    elif all(abs(value) < 1e100 for value in seen.values):  # too many to read: numbers of the same size stand in
        mean, spread = statistics.fmean(seen.values), statistics.pstdev(seen.values)
        data = f"{alias_for(draft.tree, 'numpy')}.random.RandomState(0).normal({mean:.2g}, {spread:.2g}, {seen.shape})"
    else:
        return
    value = template.format(alias_for(draft.tree, module), data, seen.dtype)
    body = draft.tree.body
    after = body.index(source) + 1
    body[after:after] = parse(f"{name} = {value}").body
    if not (binds(source) - {name}) & set().union(*map(loads, body[after + 1 :])):
        body.remove(source)
    remove(draft, unrelated(draft))
    while unused := [each for each in body if _feeds_nothing(each, body) and not draft.holds_check(each)]:
        body[:] = [each for each in body if each not in unused]


def _feeds_nothing(statement: ast.stmt, body: list[ast.stmt]) -> bool:
    readers = [each for each in body if each is not statement and binds(statement) & loads(each)]
    later = [each for each in readers if isinstance(each, DEFINITIONS) or body.index(each) > body.index(statement)]
    return isinstance(statement, ast.Assign) and bool(binds(statement)) and not later
