"""An operator's gradient is right only behind a certain other operator, and the script uses it elsewhere."""

from repro.causes import kernel_bug
from repro.causes.base import Case, Judgement, Shown
from repro.experiment.cell import Role
from repro.verdict import Confidence

ID, EXPLANATION, WORKAROUND = kernel_bug.ID, kernel_bug.EXPLANATION, kernel_bug.WORKAROUND


def judge(case: Case) -> Judgement:
    switches = case.evidence.switches(Role.TRUE_GRADIENT)
    if not switches or case.evidence.symptom.is_error or not case.anchor.steady or case.anchor.cell.emulated:
        return None
    if case.within_rounding or case.is_not_finite or case.evidence.first_cure(case.anchor, switches)[0] is None:
        return None
    if case.first_cure(Role.WIDER, Role.GRAPH, Role.BACKEND)[0]:
        return None
    cure = case.evidence.test(case.anchor, switches)[0]
    operator = next(iter(cure.runs[0].trace.acted[switches[0].counts or ""]))
    sentences = (f"The gradient of `{operator}` is not the slope of its own result.", case.cure(cure))
    is_misused = "scores that are no log-probabilities" in cure.runs[0].trace.features
    doubts = ("Its input is not the log-probabilities that it is documented to take.",) if is_misused else ()
    at_most = Confidence.SUSPECTED if doubts else Confidence.LIKELY
    return Shown(sentences + doubts, at_most, operator, case.line_of(operator), switches[0].workaround)
