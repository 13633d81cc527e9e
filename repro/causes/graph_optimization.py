"""Eager is right; hybridized, compiled or fused is not, beyond rounding."""

from repro.causes.base import Case, Excluded, Judgement, Shown, blame, describe_fault, still_wrong
from repro.causes.distances import neither_side_is_right, rounding_comes_near
from repro.experiment.cell import Role
from repro.verdict import CauseId, Confidence

ID = CauseId.GRAPH_OPTIMIZATION
EXPLANATION = (
    "Each operator is right by itself, but the optimised graph computes something else. "
    "The fault lies in a rewrite, a fusion or the graph's reuse of memory."
)
WORKAROUND = "Run this part eagerly."


def judge(case: Case) -> Judgement:
    switches = case.evidence.switches(Role.GRAPH)
    tried = case.evidence.test(case.anchor, switches[:1])
    if not tried or not tried[0].cured:
        return _in_tracing(case) or still_wrong(tried)
    fault = case.audit().fault
    if fault and fault.phase != "graph":
        return Excluded(f"`{fault.operator}` is wrong by itself too")
    if not fault and case.within_rounding:
        return Excluded("the gap is within rounding")
    narrower = case.evidence.first_cure(case.anchor, switches[1:])[0]
    # Eager runs also drop what a kernel keeps between calls. A backend that cures it with the graph intact is closer.
    if not narrower and case.first_cure(Role.BACKEND)[0]:
        return None
    sentences = [case.cure(tally) for tally in (tried[0], narrower) if tally] + (
        [describe_fault(fault)] if fault else []
    )
    at_most = Confidence.CONFIRMED if case.anchor.steady else Confidence.SUSPECTED
    can_measure = case.anchor.steady and case.compares_the_symptom
    wide = case.evidence.test(case.anchor, case.evidence.switches(Role.WIDER)[:1]) if can_measure else []
    may_be_rounding = neither_side_is_right if fault else rounding_comes_near
    if any(tally.cured and may_be_rounding(case.anchor.tally.runs[0], tally.runs[0]) for tally in wide):
        sentences.append("The eager result is far from float64 too, so both may only be rounding.")
        at_most = Confidence.SUSPECTED
    return blame(fault, *sentences, at_most=at_most, workaround=(narrower or tried[0]).cell.switches[-1].workaround)


def _in_tracing(case: Case) -> Shown | None:
    """The graph is wrong even operator by operator, so it is not the program that the script wrote."""
    if not case.anchor.steady or case.within_rounding or not (cure := case.first_cure(Role.UNTRACED)[0]):
        return None
    traced = "The graph is wrong with its operators run one by one too, so the fault came in when it was traced."
    return Shown((case.cure(cure), traced), workaround=cure.cell.switches[-1].workaround)
