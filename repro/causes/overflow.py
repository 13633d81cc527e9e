"""A value leaves the type's range, at either end; a wider range cures it."""

import math

from repro.causes.base import Case, Excluded, Judgement, Shown, blame, describe
from repro.experiment.cell import Role
from repro.experiment.run import Check, Run
from repro.verdict import CauseId, Confidence, State

ID = CauseId.OVERFLOW
EXPLANATION = (
    "A value, possibly one inside the operator, is too large or too small for its type and becomes inf, NaN or zero. "
    "More range cures it; more digits alone would not."
)
WORKAROUND = "Run the operator in a wider type, or rescale its input."
TOTAL_LOSS = 0.9
MAX_INTEGER_SITES = 8


def judge(case: Case) -> Judgement:
    if case.evidence.symptom.is_error or not case.anchor.steady:
        return None
    if integers := case.evidence.first_cure(case.anchor, case.evidence.switches(Role.INTEGERS)[:1])[0]:
        return _integer_overflow(case, case.cure(integers))
    audited = case.audit()
    check = _out_of_range(case, audited)
    if check is None and not _is_not_finite(case):
        unseen = audited.fault or not audited.checks or audited.first_check("unchecked", "underflow")
        return None if unseen else Excluded("no operator's result leaves its type's range")
    cure, tried = case.first_cure(Role.WIDER)
    if cure is None and check and _is_not_finite(case) and tried and tried[0].maybe_right:
        cure = case.evidence.reread(tried[0], State.ABSENT)
    if cure is None and (case.evidence.symptom.knows_right or check is None or check.status != "range"):
        return Excluded("float64 does not cure it") if tried and tried[0].persists else None
    if check is None:
        if (
            audited.fault
            or not cure
            or not cure.cell.switches[-1].options.get("widen_inputs")
            or audited.first_check("not-finite")
        ):
            return None
        return Shown(("A value does not fit its type when the array is made.", case.cure(cure)), Confidence.LIKELY)
    verb = "loses a value to zero: it is too small for" if check.status == "underflow" else "leaves the range of"
    sentences = [f"{describe(check)} {verb} {check.dtype}.", *([case.cure(cure)] if cure else [])]
    accumulator = case.first_cure(Role.ACCUMULATOR)[0]
    return blame(check, *sentences, workaround=accumulator.cell.switches[-1].workaround if accumulator else "")


def _is_not_finite(case: Case) -> bool:
    reading = case.anchor.tally.readings[0]
    return math.isinf(reading.size or 0) or math.isinf(reading.relative or 0)


def _out_of_range(case: Case, audited: Run) -> Check | None:
    if audited.fault:
        return audited.fault if audited.fault.status == "range" else None
    # Harmless underflow is everywhere. It counts only where the result is lost whole, or turns into NaN or inf.
    lost = _is_not_finite(case) or (case.anchor.tally.readings[0].relative or 0) >= TOTAL_LOSS
    return audited.first_check("underflow") if lost and not audited.first_check("stalled") else None


def _integer_overflow(case: Case, cure: str) -> Shown:
    switch = case.evidence.switches(Role.INTEGERS)[0]
    sites = [site for site in case.evidence.baseline.trace.sites if any("int" in dtype for dtype in site.dtypes)]
    # From the end, since a cast also widens whatever is computed from its result.
    for site in reversed(sites[:MAX_INTEGER_SITES]):
        alone = switch.narrowed(f"`{site.operator}` only", operator=site.operator).model_copy(
            update={"role": Role.LOCATE}
        )
        if case.evidence.first_cure(case.anchor, [alone])[0]:
            return Shown(
                (f"`{site.operator}` wraps around in {site.dtypes[0]}.", cure), operator=site.operator, line=site.line
            )
    return Shown(("An integer wraps around.", cure))
