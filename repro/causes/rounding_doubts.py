"""float64 cures many things besides rounding. These are the signs that it has cured one of them."""

import re

from repro.causes.base import Case
from repro.experiment.cell import Role
from repro.experiment.run import Run
from repro.experiment.symptom.base import GROSS, narrowest_type, rounding_level
from repro.experiment.tally import Tally
from repro.verdict import State

SHRINKS = 1000
CHECKS_TYPE = re.compile(r"assert.{0,200}\.dtype *(?:[=!]=|is |in |, *[\w.]+\)$)")
EPSILON_BY_TYPE = re.compile(
    r"finfo\([\w.]*dtype\)\.(?:eps|tiny|smallest)|\A(?!(?s:.*)eps)(?s:.*)\.(?:rms_norm|RMSNorm)\("
)


def wider_cure(case: Case) -> tuple[Tally | None, list[Tally]]:
    """A widened run in which the gap is gone, or far smaller: a check of exact equality fails in any type."""
    tried = []
    before = max((each.relative_gap for each in case.anchor.tally.runs[0].comparisons), default=0)
    for switch in case.evidence.switches(Role.WIDER):
        tally = case.evidence.test(case.anchor, [switch])[0]
        tried.append(tally)
        after = max((each.relative_gap for each in tally.runs[0].comparisons), default=before)
        moved = not case.evidence.symptom.knows_right and tally.state is State.OTHER
        moved = moved and (tally.readings[0].relative or 1) <= rounding_level(case.evidence.baseline)
        if tally.cured or moved or (tally.state in (State.SHOWS, State.OTHER) and after * SHRINKS < before):
            return tally, tried
    return None, tried


def doubts_of(case: Case, audited: Run, explains: bool) -> list[str]:
    # Beside a sum that is proven to stall, the script's float64 reference needs no check.
    excused = ("float64",) if audited.first_check("stalled") else ()
    unchecked = sorted({c.operator for c in audited.checks if c.status == "unchecked" and c.dtype not in excused})
    doubts = []
    is_unchecked = unchecked or not (audited.checks or only_casts(case))
    if case.evidence.symptom.knows_right and not case.is_noise and is_unchecked:
        names = ", ".join(f"`{name}`" for name in unchecked) or "the operators"
        doubts.append(f"The gap is large, and {names} could not be checked.")
    is_gross = (case.anchor.tally.readings[0].relative or 0) > GROSS and not case.is_noise
    if is_gross and EPSILON_BY_TYPE.search(case.evidence.report.script or ""):
        doubts.append("An epsilon here depends on the type, so float64 computes another formula.")
    if case.is_not_finite and not audited.first_check("not-finite", "stalled"):
        doubts.append("No operator was seen to make the NaN or inf, so a value may have left the type's range.")
    elif case.is_not_finite and not audited.first_check("stalled") and _nans_stay(case, audited):
        doubts.append("The operator that makes the NaN or inf does so in float64 too, which only hides it later.")
    may_be_not_finite = case.is_not_finite or (audited.first_check("not-finite") and not case.is_noise)
    if may_be_not_finite and audited.first_check("underflow"):
        doubts.append("A value was lost to zero on the way, so the type's range may be at fault.")
    if not case.anchor.cell.emulated and case.evidence.symptom.read(audited).state is not State.SHOWS:
        doubts.append("The symptom did not show in the run that checked the operators.")
    if case.anchor.cell.emulated and case.evidence.symptom.size is None and not case.anchor.tally.readings[0].exact:
        doubts.append("The report gives no size for the gap, so a larger fault on the GPU is not ruled out.")
    if (
        is_gross
        and case.evidence.report.intermittent
        and case.evidence.report.results_differ
        and not case.is_not_finite
    ):
        doubts.append("The report says that the result changes between calls, and rounding is the same in each.")
    if _may_fail_on_a_type(case):
        doubts.append("The check that fails may be one of types, which float64 makes all alike.")
    if _nothing_rounds(case, audited):
        doubts.append("Every operator was exact and the compared values are equal, so no rounding was seen.")
    if not case.evidence.symptom.knows_right and not explains:
        doubts.append("The report does not say which result it expected.")
    return doubts


def _nans_stay(case: Case, audited: Run) -> bool:
    wide = wider_cure(case)[0]
    is_plain = wide is not None and not wide.cell.switches[-1].options.get("widen_inputs")
    return is_plain and case.has_same_nans_in_float64(audited)


def _may_fail_on_a_type(case: Case) -> bool:
    run, lines = case.anchor.tally.runs[0], (case.evidence.report.script or "").split("\n")
    if run.raised and run.raised.line:
        return any(map(CHECKS_TYPE.search, lines[run.raised.line - 1 : run.raised.line]))
    is_caught = any(line.lstrip().startswith("except") for line in lines)
    return is_caught and any(map(CHECKS_TYPE.search, lines))


def _nothing_rounds(case: Case, audited: Run) -> bool:
    """Unless the digits are lost where the inputs are stored, which only widening those cures."""
    compared, wide = case.anchor.tally.runs[0].comparisons, wider_cure(case)[0]
    are_exact = audited.checks and all(check.status == "ok" and not check.error for check in audited.checks)
    by_arithmetic = wide and not wide.cell.switches[-1].options.get("widen_inputs") and not case.anchor.cell.switches
    return bool(are_exact and by_arithmetic and compared) and not any(each.gap for each in compared)


def only_casts(case: Case) -> bool:
    """No arithmetic was there to widen, and storing the inputs wider cures it."""
    plain, *others = wider_cure(case)[1]
    return plain.state is State.INERT and any(each.cured for each in others)


def rewritten(case: Case) -> list[str]:
    """A rewrite that is exact on paper may undo rounding that the script relies on, and float64 hides that too."""
    is_half = narrowest_type(case.evidence.baseline) in ("float16", "bfloat16")
    if is_half and case.anchor.tally.readings[0].from_zero and not case.anchor.cell.emulated:
        # A compiler drops casts to half precision, and so turns a residual that was measured on purpose into zero.
        eager = case.evidence.first_cure(case.anchor, case.evidence.switches(Role.GRAPH)[:1])[0]
        return [f"It is gone with {eager.label} too, so the graph may skip a rounding that is wanted."] if eager else []
    if case.is_noise or narrowest_type(case.evidence.baseline) != "float32":
        return []
    tried = case.evidence.test(case.anchor, case.evidence.switches(Role.GRAPH)[1:2])
    changed = [tally.label for tally in tried if tally.state is State.ABSENT or _has_other_size(case, tally)]
    return [f"The gap is large, and changes with {label} too, so a rewrite is not ruled out." for label in changed]


def _has_other_size(case: Case, tally: Tally) -> bool:
    before, after = (each.readings[0].size for each in (case.anchor.tally, tally))
    return tally.state is State.OTHER and not (before and after and before / 2 < after < before * 2)
