"""An operator refuses or mismatches a type; a cast cures it."""

import re

from repro.causes.base import Case, Judgement, Shown
from repro.causes.overflow import DOES_NOT_FIT
from repro.causes.refused_values import ABOUT_VALUES
from repro.experiment.cell import Role
from repro.experiment.respelling import FLOAT32, INT32, INT64, retyping
from repro.frameworks.base import by_option
from repro.verdict import CauseId, Confidence

ID = CauseId.UNSUPPORTED_DTYPE
EXPLANATION = (
    "The operator has no proper kernel for this type, or its inputs differ in type and it does not promote them. "
    "It is right in a type that it supports."
)
WORKAROUND = "Cast the operator's inputs to one type that it supports."
OTHER_KIND = by_option("integers and floats converted at the call that raises", Role.INTEGERS, "retry_cast")
NAMES_A_TYPE = re.compile(r"type|float|half|double|int\d|fp\d\d|bf16|an implementation for", re.IGNORECASE)
REFUSES_A_TYPE = re.compile(
    r"not (?:support|implement)|unsupported|only support|(?:scalar |point |d)type", re.IGNORECASE
)
LACKS_A_KERNEL = re.compile(r"not.(?:support|implement)|unsupported", re.IGNORECASE)
QUOTED_ARRAY = re.compile(r"\b(?:tensor|array)\([-\d\[ni].*", re.IGNORECASE | re.DOTALL)


def judge(case: Case) -> Judgement:
    if not case.evidence.symptom.is_error:
        return None
    raised = case.anchor.tally.runs[0].raised
    # A wider type also takes another kernel, so a cure alone does not show that the type was at fault.
    # Nor does the type of a tensor that the message only quotes.
    words = QUOTED_ARRAY.sub("", raised.message.split("Stack trace")[0]) if raised else ""
    refuses_values = ABOUT_VALUES.search(words) and not REFUSES_A_TYPE.search(words)
    if not raised or not NAMES_A_TYPE.search(words) or refuses_values or DOES_NOT_FIT.search(words):
        return None
    casts = retyping(case.evidence.report.script or "", FLOAT32, Role.WIDER)
    casts += [*case.evidence.switches(Role.WIDER, Role.INTEGERS), OTHER_KIND]
    # Other integers would also cure a value that does not fit, so the error must say that a kernel is lacking.
    for names in (INT64, INT32) if LACKS_A_KERNEL.search(words) else ():
        casts += retyping(case.evidence.report.script or "", names, Role.INTEGERS)
    cure, _ = case.evidence.first_cure(case.anchor, casts)
    # An asynchronous engine raises at a later read; the audit waits for each operator.
    located = raised if raised.operator else case.audit().raised or raised
    operator = located.operator or located.function
    evidence = [f"`{operator}` raises the reported error on line {located.line}."] if operator else []
    if cure is None:
        evidence.append("The error names a type, but no cast that was tried let the script finish.")
        return Shown(tuple(evidence), Confidence.SUSPECTED, operator, located.line)
    return Shown((*evidence, case.cure(cure)), operator=operator, line=located.line)
