"""A value that rounding left just short of a whole number loses a whole unit when its fraction is cut off."""

import re

from repro.causes import rounding
from repro.causes.base import Case, Judgement, Shown
from repro.experiment.cell import Role
from repro.frameworks.base import by_option
from repro.verdict import Confidence

ID, EXPLANATION = rounding.ID, rounding.EXPLANATION
WORKAROUND = "Round to the nearest whole number before converting; a wider type only moves the problem to other values."
SNAPPED = by_option("values within rounding of a whole number set to it", Role.SNAP, "snap")
CUTS = re.compile(r"\b(?:floor|ceil|trunc|fix|int|long|short|byte|char)\(|\.(?:astype|to|type)\([^)]*(?:int|long)")


def judge(case: Case) -> Judgement:
    if case.evidence.symptom.is_error or not case.anchor.steady or not CUTS.search(case.evidence.report.script or ""):
        return None
    audited = case.audit()
    if audited.fault or not audited.checks or audited.first_check("unchecked") or case.anchor.cell.switches:
        return None
    cure, _ = case.evidence.first_cure(case.anchor, [SNAPPED])
    if cure is None:
        return None
    cuts = " and ".join(f"`{name}`" for name in cure.runs[0].trace.acted["snap"])
    first = f"No operator is out of bounds. A value misses a whole number in its last digits, and {cuts} cuts it there."
    return Shown((first, case.cure(cure)), Confidence.LIKELY, workaround=WORKAROUND)
