"""Deterministic; one library path is wrong and another right."""

from repro.causes.base import Case, Judgement, Shown, blame, describe_fault
from repro.causes.paths import judge_path
from repro.experiment.cell import Role
from repro.verdict import CauseId, Confidence

ID = CauseId.BACKEND
EXPLANATION = (
    "The framework has more than one implementation of this operator, and the one in use here is wrong. "
    "Another gives the right result on the same inputs."
)
WORKAROUND = "Switch to the other implementation."


def judge(case: Case) -> Judgement:
    judgement = judge_path(case, Role.BACKEND)
    if isinstance(judgement, Shown) or not case.anchor.steady or case.evidence.symptom.is_error:
        return judgement
    fault = case.audit().fault
    if not fault or not fault.by_position:
        return judgement
    loops = "Its vector loop and the scalar loop that takes the rest disagree on NaN or inf. No switch selects one."
    advice = "Replace NaN and inf before this operator, with `nan_to_num` or a mask."
    return blame(fault, describe_fault(fault), loops, at_most=Confidence.LIKELY, workaround=advice)
