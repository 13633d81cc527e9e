"""The script asks for a special kernel, such as a fused optimiser, and that one is wrong.

Such a script compares the special kernel with the plain one, so asking for the plain one twice cures any cause.
"""

from repro.causes import backend
from repro.causes.base import Case, Judgement, blame, describe_fault
from repro.experiment.cell import Role
from repro.verdict import Confidence

ID, EXPLANATION, WORKAROUND = backend.ID, backend.EXPLANATION, backend.WORKAROUND


def judge(case: Case) -> Judgement:
    if not case.evidence.switches(Role.PLAIN_KERNEL) or case.evidence.symptom.is_error or not case.anchor.steady:
        return None
    fault = case.audit().fault
    cure = case.first_cure(Role.PLAIN_KERNEL)[0] if fault and not (fault.is_marginal and case.is_noise) else None
    if not fault or not cure or case.evidence.audit(cure.cell).fault:
        return None
    advice = cure.cell.switches[-1].workaround
    return blame(fault, case.cure(cure), describe_fault(fault), at_most=Confidence.LIKELY, workaround=advice)
