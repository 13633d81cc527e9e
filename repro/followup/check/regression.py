"""Writes the pytest function, and runs it on both sides before it is handed over."""

import ast
import math
import re
from collections.abc import Sequence

from repro.experiment.cell import Cell
from repro.experiment.run import Run
from repro.experiment.symptom.base import rounding_level
from repro.figures import figure
from repro.followup.check.assertions import tolerance
from repro.followup.check.pinning import Pinned
from repro.followup.check.trial import Trial
from repro.followup.reduce.names import sweep
from repro.followup.reduce.reducer import edited
from repro.followup.reduce.statements import calls_in, single_calls
from repro.followup.script import IMPORTS, Draft, Script, called, parse, replace, statements, unused_name
from repro.followup.wrapping import wrapped
from repro.verdict import CauseId, RegressionTest

MAX_INLINED = 3
VARYING = (CauseId.LAYOUT_RACE, CauseId.NONDETERMINISM, CauseId.UNSEEDED_RNG)


def regression_test(trial: Trial, pinned: Pinned, rights: Sequence[Cell]) -> RegressionTest | None:
    """`rights` are where it should pass, the most telling first."""
    tries = trial.fault.tries
    places: Sequence[Cell | None] = rights or (None,)
    retuned = _retuned(trial, pinned)
    for script in dict.fromkeys([tidied(retuned), tidied(retuned, keep_calls=True), pinned.script]):
        test = as_test(script, name_for(trial))
        if not test or not (failed := trial.failing(with_call(test), tries=tries)):
            continue
        for right in places:
            passed = trial.passing(with_call(test), right, tries) if right else None
            if passed or not right:
                return RegressionTest(
                    source=wrapped(test.source),
                    tolerance=_justification(trial, pinned, test, failed, passed),
                    fails_on=where(trial, trial.bench.located(trial.fault.cell, wrapped(test.source))),
                    passes_on=where(trial, right) if right else None,
                )
    return None


def name_for(trial: Trial) -> str:
    cause = trial.fault.cause
    operator = re.sub(r"[^a-z0-9]+", "_", (cause.operator or "").lower()).strip("_") if cause else ""
    promise = "is_repeatable" if cause and cause.id in VARYING else "is_within_rounding"
    promise = "runs" if trial.fault.evidence.symptom.is_error else promise
    return f"test_{operator or 'result'}_{promise}"


def where(trial: Trial, cell: Cell) -> str:
    environment = trial.bench.environment(cell.release)
    setting = " with " + " and ".join(each.label for each in cell.switches) if cell.switches else ""
    emulation = " (emulated)" if cell.emulated else " in plain float32" if trial.fault.cell.emulated else ""
    if not emulation and trial.bench.framework.poses_gpu(trial.bench.report):
        emulation = " (a CPU posing as the GPU)"
    return f"{environment.package} {environment.version}{setting}{emulation}"


def tidied(script: Script, keep_calls: bool = False) -> Script:
    """Without its prints, and without a function that only wraps it. A printed call may have an effect."""
    draft = script.draft()
    for each in statements(draft.tree):
        if called(each) == "print" and each is not draft.check:
            replace(draft.tree, each, *(calls_in(each) if keep_calls else ()))
    sweep(draft)
    script = draft.script() or script
    for _ in range(MAX_INLINED):
        if any(single_calls(script.draft())):
            script = edited(script, single_calls, 0) or script
    return script


def as_test(script: Script, name: str) -> Script | None:
    """Imports stay at the top, with the environment variables that must come before them."""
    draft = script.draft()
    for guard in [
        each for each in draft.tree.body if isinstance(each, ast.If) and "__name__" in ast.unparse(each.test)
    ]:
        replace(draft.tree, guard, *guard.body)
    for each in statements(draft.tree):
        if isinstance(each, ast.Global):
            replace(draft.tree, each, ast.Nonlocal(each.names))
    body = draft.tree.body
    top = [each for each in body if isinstance(each, IMPORTS) or ast.unparse(each).startswith("os.environ")]
    function = parse(f"def {unused_name(draft.tree, name)}(): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    function.body = [each for each in body if each not in top]
    return Draft(ast.Module([*top, function], []), draft.check).script()


def with_call(test: Script) -> Script:
    """The environments have no pytest, and all that it would do is call the function."""
    function = parse(test.source).body[-1]
    assert isinstance(function, ast.FunctionDef)
    return Script(f"{test.source}{function.name}()\n", test.check_line)


def _atol(draft: Draft) -> ast.Constant | None:
    given = [each.value for each in ast.walk(draft.check) if isinstance(each, ast.keyword) and each.arg == "atol"]
    return next((each for each in given if isinstance(each, ast.Constant)), None)


def _retuned(trial: Trial, pinned: Pinned) -> Script:
    """Our tolerance was chosen for the report's values, and those of a smaller script have another size."""
    draft = pinned.script.draft()
    atol = _atol(draft)
    if pinned.own or not atol or not pinned.right:
        return pinned.script
    wrong, right = (trial.run(pinned.script, cell)[0].comparisons[-1:] for cell in (trial.fault.cell, pinned.right))
    if wrong and right:
        level = rounding_level(trial.fault.evidence.baseline) * (right[0].scale or 1)
        retuned = tolerance(level, wrong[0].gap, right[0].gap)
        atol.value = atol.value if retuned is None else float(f"{retuned:.1g}")
    return draft.script() or pinned.script


def _justification(trial: Trial, pinned: Pinned, test: Script, failed: Run, passed: Run | None) -> str:
    if trial.fault.evidence.symptom.is_error:
        return "It needs no tolerance: it fails by raising the reported error."
    wrong, right = (
        [c for c in run.comparisons if c.line == test.check_line] if run else [] for run in (failed, passed)
    )
    atol = _atol(test.draft())
    if pinned.own:
        chosen = "The check and its tolerance are the reporter's."
    elif atol and isinstance(atol.value, float | int):
        chosen = f"The tolerance is {figure(atol.value)}."
    elif called(test.draft().check).endswith("assert_array_equal"):
        return "It needs no tolerance: the values are whole numbers."
    else:
        chosen = "It checks what the script printed."
    if not wrong:
        return chosen
    size = (right or wrong)[-1].scale
    explained = rounding_level(trial.fault.evidence.baseline) * size
    sentence = f"{chosen} Rounding explains up to {figure(explained)} at values of {figure(size)}; "
    sentence = sentence if size else f"{chosen} The expected values are zero; "
    sentence += f"the right result is off by {figure(max(each.gap for each in right))}, and " if right else ""
    gap = wrong[-1].gap
    return f"{sentence}the wrong one is {'off by ' if math.isfinite(gap) else ''}{figure(gap)}."
