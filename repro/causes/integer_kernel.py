"""An operator given integers silently narrows or truncates, and is right once they are cast to a float type."""

from repro.causes import unsupported_dtype
from repro.causes.base import Case, Judgement, Shown
from repro.experiment.cell import Role
from repro.experiment.run import ROUNDOFF
from repro.experiment.symptom.base import GROSS
from repro.verdict import Confidence

ID, EXPLANATION = unsupported_dtype.ID, unsupported_dtype.EXPLANATION
WORKAROUND = "Cast the operator's integer inputs to float64."
MAX_SITES = 8


def judge(case: Case) -> Judgement:
    sites = [site for site in case.evidence.baseline.trace.sites if not set(site.dtypes) & set(ROUNDOFF)]
    as_floats = case.evidence.switches(Role.INTEGERS)[1:]
    if not sites or not as_floats or case.evidence.symptom.is_error or not case.anchor.steady or case.audit().fault:
        return None
    cure, _ = case.evidence.first_cure(case.anchor, as_floats)
    # What was missed is too large for float64 to hold exactly, so it may have wrapped in int64.
    if not cure or cure.runs[0].trace.missed or case.first_cure(Role.GRAPH, Role.BACKEND)[0]:
        return None
    for site in reversed(sites[:MAX_SITES]):
        alone = cure.cell.switches[-1].narrowed(f"`{site.operator}` only", operator=site.operator)
        if case.evidence.first_cure(case.anchor, [alone.model_copy(update={"role": Role.LOCATE})])[0]:
            first = f"`{site.operator}` loses digits when it is given {site.dtypes[0]}, and wider integers do not help."
            # Last digits that are lost may as well be called rounding, or a bug.
            at_most = (
                Confidence.SUSPECTED if (case.anchor.tally.readings[0].relative or 1) < GROSS else Confidence.LIKELY
            )
            return Shown((first, case.cure(cure)), at_most, site.operator, site.line, WORKAROUND)
    return None
