"""A library refuses values that rounding has put just outside what it accepts, and takes them in float64."""

import re

from repro.causes import rounding
from repro.causes.base import Case, Judgement, Shown, describe
from repro.experiment.cell import Role
from repro.verdict import Confidence

ID, EXPLANATION, WORKAROUND = rounding.ID, rounding.EXPLANATION, rounding.WORKAROUND
# A wider type also takes another kernel, so the error must be one about values.
ABOUT_VALUES = re.compile(
    r"definite|singular|converge|sum to|constraint|support of|the support|monoton|\bbins\b|between 0 and 1|symmetric|"
    r"\bsum\(|probabilit",
    re.IGNORECASE,
)
ABOUT_A_BOUND = re.compile(r"GreaterThan\(|singular", re.IGNORECASE)


def judge(case: Case) -> Judgement:
    raised = case.anchor.tally.runs[0].raised
    if not case.evidence.symptom.is_error or not raised or not ABOUT_VALUES.search(raised.message):
        return None
    cure, _ = case.first_cure(Role.WIDER)
    audited = case.audit()
    if not cure or not case.anchor.steady or audited.fault or audited.first_check("not-finite"):
        return None
    first = f"No operator before line {raised.line} is out of bounds, yet the rounded values are refused there."
    if (lost := audited.first_check("underflow")) and ABOUT_A_BOUND.search(raised.message):
        doubt = f"{describe(lost)} loses a value to zero, so the type's range may be at fault."
        return Shown((first, case.cure(cure), doubt), Confidence.SUSPECTED, lost.operator, lost.line)
    return Shown((first, case.cure(cure)), Confidence.LIKELY, raised.operator or raised.function, raised.line)
