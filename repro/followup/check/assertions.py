"""Proposes assertions for a script that only prints, from its values where it is wrong and where it is right."""

import ast
import copy
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from repro.experiment.symptom.printed import distance, magnitude
from repro.figures import rounded_up
from repro.followup.check.watching import Watched
from repro.followup.script import Draft, Script, alias_for, parse, replace, unused_name
from repro.followup.survey import Seen

MARGIN = 4  # between a tolerance and the gap on either side of it
MAX_LITERAL_VALUES = 12
EXACT = -1.0  # in place of a tolerance: whole numbers are not rounded


@dataclass(frozen=True)
class Observed:
    watched: Watched
    wrong: Sequence[Seen]
    right: Sequence[Seen]  # empty where nothing is known to be right


@dataclass(frozen=True)
class Proposal:
    script: Script | None
    holds_figures: bool = False  # so it means nothing where other random numbers are drawn


def tolerance(level: float, wrong: float, right: float = 0) -> float | None:
    """What rounding explains, if that lies well between the two gaps; else midway between them."""
    if not wrong > right * MARGIN**2:
        return None
    if right * MARGIN <= level <= wrong / MARGIN:
        return rounded_up(level)
    return rounded_up(right * MARGIN if level < right * MARGIN else wrong / MARGIN)


def literal(values: Sequence[float], shape: Sequence[int], digits: int = 9) -> str:
    rounded = np.array([float(f"{value:.{digits}g}") for value in values])
    text = repr((rounded.reshape(shape) if math.prod(shape) == len(values) else rounded).tolist())
    return text.replace("nan", "float('nan')").replace("inf", "float('inf')")


def close(numpy: str, got: str, expected: str, atol: float) -> str:
    if atol == EXACT:
        return f"{numpy}.testing.assert_array_equal({got}, {expected})"
    return f"{numpy}.testing.assert_allclose({got}, {expected}, rtol=0, atol={atol:.1g}, equal_nan=False)"


class Proposer:
    """`level` is the relative gap that the script's types explain."""

    def __init__(self, tree: ast.Module, level: float) -> None:
        self._tree = tree
        self._level = level

    def compared(self, left: Observed, right: Observed) -> Iterator[Proposal]:
        passes = range(min(len(left.wrong), len(right.wrong)))
        if atol := next(filter(None, (self._parts(left, at, right, at) for at in passes)), None):
            got, expected = (each.wrong[0].as_numpy(each.watched.node) for each in (left, right))
            yield self._before(left.watched.statement, lambda numpy: close(numpy, got, expected, atol))

    def paired(self, first: Observed, second: Observed) -> Iterator[Proposal]:
        """Two printed values that agree where the script is right. The ends of a loop stay its ends as it shrinks."""
        if not first.right or not second.right:
            return
        if first is second:
            last = len(first.wrong) - 1
            places = sorted(itertools.combinations(range(last + 1), 2), key=lambda pair: (pair[0], -pair[1]))
        else:
            places = [(at, at) for at in range(min(len(first.wrong), len(second.wrong)))]
        for one, other in places:
            if self._agree(first.right, one, second.right, other) and (atol := self._parts(first, one, second, other)):
                if first is second:
                    yield self._collected(first, f"{one}", f"{-1 if other == last else other}", atol)
                else:
                    yield self._remembered(first, second, atol)
                return

    def judged(self, each: Observed, is_gap: bool) -> Iterator[Proposal]:
        """A printed gap, count or truth value."""
        if not each.wrong or len(each.wrong[0].values) != 1:
            return
        value, statement = each.wrong[0].as_numpy(each.watched.node), each.watched.statement
        wrong = max(distance(seen.values, (0.0,)) for seen in each.wrong)
        right = max((distance(seen.values, (0.0,)) for seen in each.right), default=0)
        if each.wrong[0].dtype == "bool":
            truths = {seen.values for seen in each.right} or ({(1.0,)} if is_gap else set())
            if len(truths) == 1 and {seen.values for seen in each.wrong} != truths:
                yield self._before(statement, lambda _: f"assert {'' if truths == {(1.0,)} else 'not'} ({value})")
        elif is_gap and each.wrong[0].is_whole and wrong and not right:
            yield self._before(statement, lambda numpy: f"{numpy}.testing.assert_equal({value}, 0)")
        elif is_gap and (atol := tolerance(self._level, wrong, right)):
            yield self._before(statement, lambda numpy: f"{numpy}.testing.assert_array_less(abs({value}), {atol:.1g})")

    def expected(self, each: Observed) -> Iterator[Proposal]:
        """The figures of the run that is right."""
        for at, (wrong, right) in enumerate(zip(each.wrong, each.right, strict=False)):
            gap, allowed = distance(wrong.values, right.values), self._level * magnitude(right.values)
            atol = EXACT if gap and wrong.is_whole else tolerance(allowed or self._level, gap)
            if wrong.shape != right.shape or not atol or not all(map(math.isfinite, right.values)):
                continue
            template, figures = "{value}", literal(right.values, right.shape)
            if len(right.values) > MAX_LITERAL_VALUES:
                pairs = list(zip(wrong.values, right.values, strict=True))
                worst = pairs.index(max(pairs, key=lambda pair: distance(pair[:1], pair[1:])))
                template, figures = f"{{numpy}}.ravel({{value}})[{worst * right.step}]", literal(pairs[worst][1:], ())
            yield Proposal(self._against(each, at, template, figures, atol).script, holds_figures=True)
            return

    def finite(self, each: Observed) -> Iterator[Proposal]:
        if not all(math.isfinite(value) for seen in each.wrong for value in seen.values):
            value = each.wrong[0].as_numpy(each.watched.node)
            yield self._before(each.watched.statement, lambda numpy: f"assert {numpy}.isfinite({value}).all()")

    def _agree(self, first: Sequence[Seen], one: int, second: Sequence[Seen], other: int) -> bool:
        """The script never compared them, so only agreement within rounding shows that they are meant to be equal."""
        if one >= len(first) or other >= len(second) or first[one].shape != second[other].shape:
            return False
        a, b = first[one].values, second[other].values
        return distance(a, b) <= self._level * MARGIN * magnitude(a, b)

    def _parts(self, first: Observed, one: int, second: Observed, other: int) -> float | None:
        """The tolerance that tells the wrong run's two values from the right run's."""
        a, b = first.wrong[one], second.wrong[other]
        if len(a.values) != len(b.values) or "bool" in (a.dtype, b.dtype):
            return None
        allowed, gap = self._level * magnitude(a.values, b.values), distance(a.values, b.values)
        if a.is_whole and b.is_whole:  # the run where it is right, if there is one, has the last word
            return EXACT if gap else None
        if one >= len(first.right) or other >= len(second.right):
            return tolerance(allowed, gap) if gap > allowed * MARGIN else None
        c, d = first.right[one].values, second.right[other].values
        return tolerance(self._level * (magnitude(c, d) or 1), gap, distance(c, d))

    def _edit(self, *statements: ast.stmt) -> tuple[ast.Module, str, list[ast.stmt]]:
        tree, copies = copy.deepcopy((self._tree, list(statements)))
        return tree, alias_for(tree, "numpy"), copies

    def _before(self, statement: ast.stmt, assertion: Callable[[str], str]) -> Proposal:
        tree, numpy, (old,) = self._edit(statement)
        check = parse(assertion(numpy)).body[0]
        replace(tree, old, check, *([] if isinstance(old, ast.Expr) else [old]))
        return Proposal(Draft(tree, check).script())

    def _remembered(self, first: Observed, second: Observed, atol: float) -> Proposal:
        values = [each.wrong[0].as_numpy(each.watched.node) for each in (first, second)]
        if first.watched.statement is second.watched.statement:
            return self._before(first.watched.statement, lambda numpy: close(numpy, values[0], values[1], atol))
        tree, numpy, (early, late) = self._edit(first.watched.statement, second.watched.statement)
        name = unused_name(tree, "first")
        check = parse(close(numpy, values[1], name, atol)).body[0]
        replace(tree, early, *parse(f"{name} = {values[0]}").body)
        replace(tree, late, check)
        return Proposal(Draft(tree, check).script())

    def _collected(self, each: Observed, one: str, other: str, atol: float) -> Proposal:
        return self._at_end(each, lambda numpy, name: close(numpy, f"{name}[{one}]", f"{name}[{other}]", atol))

    def _against(self, each: Observed, at: int, template: str, figures: str, atol: float) -> Proposal:
        def assertion(numpy: str, value: str) -> str:
            return close(numpy, template.format(numpy=numpy, value=value), figures, atol)

        if len(each.wrong) > 1:
            return self._at_end(each, lambda numpy, name: assertion(numpy, f"{name}[{at}]"))
        value = each.wrong[0].as_numpy(each.watched.node)
        return self._before(each.watched.statement, lambda numpy: assertion(numpy, value))

    def _at_end(self, each: Observed, assertion: Callable[[str, str], str]) -> Proposal:
        tree, numpy, (old,) = self._edit(each.watched.statement)
        name = unused_name(tree, "results")
        start = next(at for at, top in enumerate(tree.body) if old in ast.walk(top))
        replace(tree, old, *parse(f"{name}.append({each.wrong[0].as_numpy(each.watched.node)})").body)
        tree.body[start:start] = parse(f"{name} = []").body
        tree.body += parse(assertion(numpy, name)).body
        return Proposal(Draft(tree, tree.body[-1]).script())
