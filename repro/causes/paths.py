"""The evidence that `backend` and `layout` share: a deterministic fault that another path does not have."""

from dataclasses import replace

from repro.causes.base import Case, Excluded, Judgement, Shown, blame, describe_fault, still_wrong
from repro.experiment.cell import Role
from repro.verdict import Confidence

MAX_SUSPECTS = 4


def judge_path(case: Case, role: Role) -> Judgement:
    cure, tried = case.first_cure(role)
    if cure is None:
        return still_wrong(tried)
    audited = case.audit()
    if not audited.fault and case.within_rounding:
        return Excluded("the gap is within rounding")
    workaround = cure.cell.switches[-1].workaround
    if not case.anchor.steady:
        doubt = "The result varies between runs, so a race on that path is not ruled out."
        return Shown((case.cure(cure), doubt), Confidence.SUSPECTED, workaround=workaround)
    if audited.fault:
        return blame(audited.fault, case.cure(cure), describe_fault(audited.fault), workaround=workaround)
    if case.evidence.symptom.is_error:
        operator, line = (audited.raised.operator, audited.raised.line) if audited.raised else (None, None)
        return Shown((case.cure(cure),), operator=operator, line=line, workaround=workaround)
    if (
        case.first_cure(Role.WIDER)[0]
        and audited.checks
        and case.evidence.symptom.read(audited).state is case.anchor.tally.state
    ):
        # Each operator was right in a run that showed the symptom, so a tiny difference may have been amplified.
        doubt = "Every operator was within its bound, so rounding that the script amplifies is not ruled out."
        return Shown((case.cure(cure), doubt), Confidence.SUSPECTED, workaround=workaround)
    return replace(_locate(case, role), evidence=(case.cure(cure),), workaround=workaround)


def _locate(case: Case, role: Role) -> Shown:
    """The audit's reads hid the fault. So reroute one kind of operator at a time, and see which cures it."""
    operators = dict.fromkeys(site.operator for site in case.evidence.baseline.trace.sites)
    suspects = [name for name in operators if case.evidence.framework.has_other_kernel(name)]
    for switch in case.evidence.switches(role if role is Role.LAYOUT else Role.WIDER)[:1]:
        for name in reversed(suspects[-MAX_SUSPECTS:]):
            alone = switch.narrowed(f"`{name}` only", operator=name).model_copy(update={"role": Role.LOCATE})
            if case.evidence.first_cure(case.anchor, [alone])[0]:
                return Shown((), operator=name, line=case.line_of(name))
    return Shown(())
