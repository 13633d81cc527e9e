"""Every operator is within its bound and the gap shrinks with precision: expected behaviour."""

from dataclasses import replace

from repro.causes.base import Case, Excluded, Judgement, Shown, blame, describe, still_wrong
from repro.causes.by_chance import undoes_a_cure
from repro.causes.distances import both_sides_err_alike, describe_distances, worst_comparison
from repro.causes.eager_rounding import eager_errs_too
from repro.causes.lost_digits import where_digits_are_lost
from repro.causes.rounding_doubts import doubts_of, only_casts, rewritten, wider_cure
from repro.experiment.cell import Role
from repro.experiment.run import Check, Run
from repro.experiment.symptom.base import GROSS, narrowest_type
from repro.experiment.tally import Tally
from repro.figures import figure, rounded_up
from repro.verdict import CauseId, Confidence, State

ID = CauseId.ROUNDING
EXPLANATION = (
    "Floating-point arithmetic rounds at every step, so the type and the order of operations change the result. "
    "This is expected behaviour, not a bug."
)
WORKAROUND = "Use a wider type where more digits are needed."
LAST_DIGITS = 1e-14
MAGNIFIED = 30
TOTAL_LOSS = 0.5


def judge(case: Case) -> Judgement:
    narrowed = any(switch.role in (Role.TF32, Role.GEMM) for switch in case.anchor.cell.switches)
    if case.evidence.symptom.is_error or narrowed or not case.anchor.steady:
        return None
    judgement = _by_float64(case)
    return judgement if isinstance(judgement, Shown) else undoes_a_cure(case) or judgement


def _by_float64(case: Case) -> Judgement:
    audited = case.audit(overall=True)  # another path that mends the smallest elements is tried below
    if audited.fault and not audited.fault.program and not eager_errs_too(case, audited.fault):
        culprit = f"`{audited.fault.operator}`" if audited.fault.operator else "the graph"
        return Excluded(f"{culprit} errs by more than rounding allows")
    wide, tried = wider_cure(case)
    stalled = audited.first_check("stalled")
    # A stalled sum that moves the pasted figures this far is what the report is about, whatever it expected.
    explains = bool(stalled and tried and tried[0].maybe_right and (tried[0].readings[0].relative or 0) > GROSS)
    if wide is None and explains:
        wide = case.evidence.reread(tried[0], State.ABSENT)
    if wide is None:
        whole = [tally for tally in tried[:1] if not tally.runs[0].trace.missed]  # else a part stayed narrow
        return (
            _in_widest_type(case, audited, tried)
            or _past_an_edge(case, audited, tried)
            or _with_no_wider_kernel(case, tried)
            or still_wrong(whole)
        )
    # float64 also takes other kernels and runs eagerly, so for a large gap its cure is not enough.
    graph_checked = any(check.phase == "graph" and check.status == "ok" for check in audited.checks)
    paths = (
        (Role.BACKEND, Role.LAYOUT) if graph_checked and not audited.fault else (Role.GRAPH, Role.BACKEND, Role.LAYOUT)
    )
    run = case.anchor.tally.runs[0]
    errs_alike = case.compares_the_symptom and both_sides_err_alike(run, wide.runs[0])
    by_element = case.audit().fault
    no_path_is_right = bool(stalled or (by_element and by_element.residue)) or errs_alike
    if not (case.is_noise or no_path_is_right or _nan_is_due(case)) and (other := case.first_cure(*paths)[0]):
        return Excluded(f"the gap is large, and gone with {other.label}")
    checked = [check for check in audited.checks if check.status != "unchecked" and check.phase != "graph"]
    if case.anchor.cell.emulated:  # what the CPU computed is the same on both sides
        posed = {(site.operator, site.line) for site in case.evidence.baseline.trace.sites if site.posed}
        checked = [check for check in checked if (check.operator, check.line) in posed] or checked
    worst = stalled or max(checked, key=lambda check: (check.dtype != "float64", check.error), default=None)
    doubts = doubts_of(case, audited, explains) + ([] if no_path_is_right else rewritten(case))
    distances = describe_distances(run, wide.runs[0], case.evidence.baseline)
    sentences = [f"With {wide.label}: {case.result(wide)}.", *distances, *doubts]
    at_most = Confidence.SUSPECTED if doubts else Confidence.LIKELY if audited.fault else Confidence.CONFIRMED
    advice = _advice(case, stalled is not None, in_doubt=bool(doubts))
    if audited.fault and audited.fault.phase == "graph":
        both = "The graph and its operators run one by one round differently, and neither comes out right."
        return blame(audited.fault, both, *sentences, at_most=at_most, workaround=advice)
    if worst and not doubts and _is_magnified(case, worst) and (lost := where_digits_are_lost(case, wide, worst)):
        at_most = lost.at_most if lost.at_most is Confidence.SUSPECTED and not case.is_noise else at_most
        return replace(lost, evidence=(*lost.evidence, *sentences), at_most=at_most, workaround=advice)
    if not audited.checks and only_casts(case):
        stored = "No arithmetic was seen: the digits are lost when the values are stored in their type."
        at_most = Confidence.SUSPECTED if doubts else Confidence.LIKELY
        return blame(None, stored, *sentences, at_most=at_most, workaround=advice)
    # The operator that errs most by itself is seldom the one that makes a far larger gap.
    is_unplaced = worst and doubts and _is_magnified(case, worst)
    return blame(None if is_unplaced else worst, _describe_worst(worst), *sentences, at_most=at_most, workaround=advice)


def _describe_worst(worst: Check | None) -> str:
    if worst is None:
        return "No operator could be checked by itself."
    size = f"{figure(worst.error)} of its size"
    if worst.status == "stalled":
        replay = f"Adding its terms one by one in {worst.dtype} gives this very value: the sum stalls."
        return f"{describe(worst)} is off by {size}. {replay}"
    if worst.program:
        return f"{describe(worst)} is off by {size}, so its own formula loses digits."
    allowed = figure(worst.allowed)
    return f"No operator is out of bounds. {describe(worst)} errs most: by {size}, where {allowed} is allowed."


def _is_magnified(case: Case, worst: Check) -> bool:
    """The gap is far larger than any one operator's own error."""
    if worst.status == "stalled" or worst.program or case.anchor.cell.switches:
        return False
    return case.is_not_finite or (case.anchor.tally.readings[0].relative or 0) > MAGNIFIED * worst.error


def _in_widest_type(case: Case, audited: Run, tried: list[Tally]) -> Judgement:
    """Nothing is wider than float64 here, so only a gap in its very last digits counts."""
    gap = case.anchor.tally.readings[0].relative
    checked = [check for check in audited.checks if check.status == "ok"]
    is_widest = narrowest_type(case.evidence.baseline) == "float64" and all(each.proof is None for each in tried)
    if not is_widest or not case.within_rounding or not gap or gap > LAST_DIGITS or checked != list(audited.checks):
        return None
    worst = max(checked, key=lambda check: check.error, default=None)
    sentence = f"No operator is out of bounds, and the gap is {figure(gap)} of the values: the last digits of float64."
    advice = f"Compare with a tolerance: the smallest that passes here is `rtol={rounded_up(gap):.0e}`."
    return blame(worst, sentence, at_most=Confidence.LIKELY, workaround=advice) if worst else None


def _with_no_wider_kernel(case: Case, tried: list[Tally]) -> Judgement:
    """float64 cannot shrink a gap that it does not reach. One in the last digits needs no more proof."""
    missed = tried[0].runs[0].trace.missed if tried else ()
    if len(missed) != 1 or not case.within_rounding or case.audit().fault or case.anchor.cell.switches:
        return None
    gap = figure(case.anchor.tally.readings[0].relative or 0)
    sentence = f"The gap is {gap} of the values, which their type explains. `{missed[0]}` has no float64 kernel to try."
    return Shown((sentence,), Confidence.LIKELY, missed[0], case.line_of(missed[0]), _advice(case, stalled=False))


def _past_an_edge(case: Case, audited: Run, tried: list[Tally]) -> Judgement:
    """No type cures this: a result that should be on the edge of a domain lands on either side in float64 too."""
    made = audited.first_check("not-finite")
    if not made or not made.past_edge or made is audited.checks[0] or not case.is_not_finite:
        return None
    before = audited.checks[: audited.checks.index(made)]
    if case.audit().fault or any(each.status == "unchecked" for each in before) or case.anchor.cell.switches:
        return None
    # An input that is truly outside, and only small beside the others, stays as far out in float64.
    for wide in (tally for tally in tried[:1] if tally.proof):
        again = case.evidence.audit(wide.cell).first_check("not-finite")
        if again and not again.past_edge:
            return None
    sentence = (
        f"No operator is out of bounds. {describe(made)} makes the first NaN, from a computed value that is outside "
        "its domain only in the last digits. float64 rounds too, so it does not help."
    )
    advice = f"Clamp the input of `{made.operator}` to its domain."
    return blame(made, sentence, at_most=Confidence.LIKELY, workaround=advice)


def _nan_is_due(case: Case) -> bool:
    """The operator that makes it is right, and so are all before it. Then another path avoids it only by luck."""
    audited = case.audit()  # an error in the smallest elements is enough to push one out of a domain
    made = audited.first_check("not-finite")
    is_due = made is not None and made.against == "numpy" and not audited.fault and not audited.first_check("unchecked")
    is_eager = not case.evidence.switches(Role.GRAPH)
    return case.is_not_finite and is_due and is_eager and case.evidence.symptom.read(audited).state is State.SHOWS


def _advice(case: Case, stalled: bool, in_doubt: bool = False) -> str:
    if accumulator := case.first_cure(Role.ACCUMULATOR)[0]:
        return accumulator.cell.switches[-1].workaround
    if stalled:
        return "Accumulate in a wider type, or sum in stages."
    wider = case.evidence.framework.workarounds.get(ID, WORKAROUND)
    # A formula that loses a small element whole needs more than a tolerance taken from the largest.
    if case.is_not_finite or case.wants_a_gap or case.audit(overall=True).fault:
        return wider
    compared, relative = worst_comparison(case.anchor.tally.runs[0]), case.anchor.tally.readings[0].relative
    if compared and compared.gap:
        tolerance = f"`atol={rounded_up(compared.gap):.0e}`"
    elif relative and case.evidence.symptom.knows_right:
        tolerance = f"`rtol={rounded_up(relative):.0e}`"
    else:
        return wider
    if (relative or 0) >= TOTAL_LOSS and not (compared and compared.gap):  # such an `rtol` would pass anything
        return wider
    if in_doubt and (relative or 0) > GROSS:
        return f"Run it in a wider type first: a tolerance of {tolerance} would pass, and would hide a real fault too."
    if (relative or 0) > GROSS and not case.is_noise:
        return f"{wider} A tolerance would hide too much: the smallest that passes here is {tolerance}."
    return f"Compare with a tolerance: the smallest that passes here is {tolerance}. {wider}"
