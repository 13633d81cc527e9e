"""Range is lost where the audit does not look, as in a cast or a higher derivative. The printed figures show it."""

import math
from dataclasses import replace

from repro.causes.base import Case, Shown
from repro.experiment.cell import Role
from repro.experiment.respelling import BFLOAT16, retyping
from repro.experiment.run import Run
from repro.experiment.symptom.base import narrowest_type
from repro.experiment.symptom.printed import rows_of
from repro.experiment.tally import Tally
from repro.figures import figure
from repro.verdict import Confidence, State

LARGEST = {"float16": 65504.0, "bfloat16": 3.39e38, "float32": 3.41e38}
TOTAL_LOSS = 0.9


def out_of_range_unseen(case: Case, audited: Run) -> Shown | None:
    is_lost = case.is_not_finite or (case.anchor.tally.readings[0].relative or 0) >= TOTAL_LOSS
    fault = audited.fault
    # A gradient's own steps are not seen, so the audit can only say that it is NaN in this type alone.
    if fault and not (fault.phase == "backward" and math.isinf(fault.error) and not fault.wrong_in_float64):
        return None
    if audited.first_check("not-finite", "stalled") or not is_lost or case.anchor.cell.switches:
        return None
    wide = next(iter(case.evidence.test(case.anchor, case.evidence.switches(Role.WIDER)[:1])), None)
    if wide is None or wide.state not in (State.ABSENT, State.OTHER):
        return None
    shown = _too_large(case, wide) or _cured_by_range_alone(case, wide)
    return replace(shown, operator=fault.operator, line=fault.line) if shown and fault else shown


def _changes(case: Case, wide: Tally) -> list[tuple[float, float]]:
    """Each printed figure, with what float64 prints in its place."""
    before, after = (rows_of(tally.runs[0].outputs) for tally in (case.anchor.tally, wide))
    return [pair for key in before if key in after for pair in zip(before[key].values, after[key].values, strict=False)]


def _too_large(case: Case, wide: Tally) -> Shown | None:
    dtype, changes = narrowest_type(case.evidence.baseline), _changes(case, wide)
    true = [now for was, now in changes if math.isinf(was) and abs(now) > LARGEST.get(dtype, math.inf)]
    if not true or not case.is_not_finite or not all(math.isfinite(now) for _, now in changes):
        return None
    case.evidence.reread(wide, State.ABSENT)
    return Shown((f"With {wide.label} the inf is {figure(true[0])}, which does not fit {dtype}.",), Confidence.LIKELY)


def _cured_by_range_alone(case: Case, wide: Tally) -> Shown | None:
    is_gone = case.is_not_finite or any(was == 0 and now != 0 for was, now in _changes(case, wide))
    if not wide.cured or not is_gone or narrowest_type(case.evidence.baseline) != "float16":
        return None
    retyped = retyping(case.evidence.report.script or "", BFLOAT16, Role.MORE_RANGE)
    cure, _ = case.evidence.first_cure(case.anchor, retyped)
    if cure is None or case.first_cure(Role.GRAPH, Role.BACKEND, Role.LAYOUT)[0]:
        return None
    first = "A value leaves the range of float16: bfloat16, with more range and fewer digits, is right."
    return Shown((first, case.cure(cure)), Confidence.LIKELY, workaround="Use bfloat16, or scale the values to fit.")
