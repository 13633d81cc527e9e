"""For a `rounding` verdict: the reporter's comparison, with the tolerance that its types call for."""

import ast

from repro.experiment.symptom.base import GROSS, rounding_level
from repro.figures import figure, rounded_up
from repro.followup.check.assertions import close
from repro.followup.check.pinning import Pinned, observe
from repro.followup.check.regression import as_test, name_for, tidied, where, with_call
from repro.followup.check.trial import Trial
from repro.followup.check.watching import compared
from repro.followup.script import Script, alias_for, parse, replace
from repro.followup.wrapping import wrapped
from repro.verdict import RegressionTest

HEADROOM = 2  # another processor adds in another order
MOST_HEADROOM = 16  # the bound on rounding is for long sums, and would hide much in a short one


def corrected_test(trial: Trial, pinned: Pinned) -> RegressionTest | None:
    """None where the gap is so large, as in a stalled sum, that a tolerance which passes it would pass anything."""
    failed = trial.failing(pinned.script)
    if not failed or not failed.comparisons or not (last := failed.comparisons[-1]).relative_gap < GROSS:
        return None
    explained = rounding_level(trial.fault.evidence.baseline) * last.scale
    atol = rounded_up(max(last.gap * HEADROOM, min(explained, last.gap * MOST_HEADROOM)))
    script = _loosened(trial, pinned.script, last.line, atol)
    test = script and as_test(tidied(script), name_for(trial))
    if not test or not trial.passing(with_call(test), trial.fault.cell):
        return None
    reason = (
        f"The tolerance is {figure(atol)}. Rounding explains up to {figure(explained)} at values of "
        f"{figure(last.scale)}, and the gap here is {figure(last.gap)}."
    )
    here = where(trial, trial.bench.located(trial.fault.cell, wrapped(test.source)))
    return RegressionTest(source=wrapped(test.source), tolerance=reason, fails_on=here, passes_on=here, corrected=True)


def _loosened(trial: Trial, script: Script, line: int, atol: float) -> Script | None:
    draft = script.draft()
    sides = next((pair for pair in compared(draft.tree) if pair[0].statement.lineno == line), None)
    if sides is None:
        return None
    left, right = observe(trial, draft.tree, list(sides), None)
    if not left.wrong or not right.wrong or left.wrong[0].is_whole:
        return None
    got, expected = (each.wrong[0].as_numpy(each.watched.node) for each in (left, right))
    check = parse(close(alias_for(draft.tree, "numpy"), got, expected, atol)).body[0]
    comparing = sides[0].statement
    if comparing is not draft.check:  # as in `gap = abs(a - b).max()`, then `assert gap == 0`
        replace(draft.tree, draft.check, ast.Pass())
    replace(draft.tree, comparing, check, *([] if comparing is draft.check else [comparing]))
    draft.check = check
    return draft.script()
