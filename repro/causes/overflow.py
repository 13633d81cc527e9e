"""A value leaves the type's range, at either end; a wider range cures it."""

import math
import re

from repro.causes.base import Case, Excluded, Judgement, Shown, blame, describe
from repro.causes.by_chance import doubt_of_range
from repro.causes.unseen_range import out_of_range_unseen
from repro.experiment.cell import Role
from repro.experiment.respelling import INT64, retyping
from repro.experiment.run import ROUNDOFF, Check, Run, Site
from repro.experiment.symptom.base import compared_gap, rounding_level
from repro.experiment.symptom.printed import rows_of
from repro.experiment.tally import Tally
from repro.verdict import CauseId, Confidence, State

ID = CauseId.OVERFLOW
EXPLANATION = (
    "A value, possibly one inside the operator, is too large or too small for its type: a float becomes inf, "
    "NaN or zero, and an integer wraps around. "
    "More range cures it; more digits alone would not."
)
WORKAROUND = "Run the operator in a wider type, or rescale its input."
TOTAL_LOSS = 0.9
STRAY_SHARE = 0.001
BEYOND_UNDERFLOW = 1e-5  # of the largest element
MAX_INTEGER_SITES = 8
IN_PLACE = re.compile(r"[-+*]=")
MEANT_TO_WRAP = re.compile(r"\^|<<|>>|& ?0x|hash|lcg|fnv|crc|checksum", re.IGNORECASE)
INVERTS = re.compile(r"invert|^(?:bitwise_)?not$")
READS_BYTES = re.compile(r"frombuffer|fromfile|\.view\([^)]*int")
SUBTRACTS = re.compile(r"sub|minus|log1p", re.IGNORECASE)
DOES_NOT_FIT = re.compile(r"cannot be converted to type \S+ without overflow")
REFUSES_INF = re.compile(r"\b(?:inf|nan|(?:non-?)?finite)", re.IGNORECASE)
NAMES_INF = re.compile(r"\binf\b")
DEPENDS_ON_TYPE = re.compile(
    r"random|rng|\.view\(|bytes|buffer|itemsize|\.strides|as_strided|iinfo|bit|astype|~|<<|>>|float", re.IGNORECASE
)


def judge(case: Case) -> Judgement:
    if not case.anchor.steady:
        return None
    if case.evidence.symptom.is_error:
        return _refused_constant(case) or _refused_inf(case)
    # An inverted integer depends on its width with no wrap.
    inverts = any(INVERTS.search(site.operator) and "int" in site.dtypes[0] for site in _typed_sites(case))
    for integers in case.evidence.test(case.anchor, case.evidence.switches(Role.INTEGERS)[:1]):
        if integers.cured or (not inverts and (integers.maybe_right or moves_guessed_figures(case, integers))):
            return _integer_overflow(case, integers)
    if retyped := _cured_by_retyping(case):
        return Shown(("An integer wraps around.", case.cure(retyped)), Confidence.LIKELY)
    audited = case.audit()
    check = _out_of_range(case, audited)
    return _in_operator(case, check) if check else out_of_range_unseen(case, audited) or _in_no_operator(case, audited)


def _typed_sites(case: Case) -> list[Site]:
    return [site for site in case.evidence.baseline.trace.sites if site.dtypes]


def _refused_constant(case: Case) -> Shown | None:
    raised = case.anchor.tally.runs[0].raised
    cure = case.first_cure(Role.WIDER, Role.INTEGERS)[0] if raised and DOES_NOT_FIT.search(raised.message) else None
    if not raised or not cure:
        return None
    first = f"A number on line {raised.line} does not fit the tensor's type."
    advice = "Use a number that fits, such as the type's own least or largest value."
    return Shown(
        (first, case.cure(cure)), Confidence.CONFIRMED, raised.operator or raised.function, raised.line, advice
    )


def _refused_inf(case: Case) -> Judgement:
    """A later operator will not take the inf or NaN that an overflow made."""
    raised = case.anchor.tally.runs[0].raised
    fault = case.audit().fault if raised and REFUSES_INF.search(raised.message) else None
    if not fault or fault.status != "range" or not (cure := case.first_cure(Role.WIDER)[0]):
        return None
    if other := _cured_in_the_same_type(case, fault):
        return Excluded(f"the same type is enough with {other.label}")
    return blame(fault, f"{describe(fault)} leaves the range of {fault.dtype}.", case.cure(cure))


def moves_guessed_figures(case: Case, integers: Tally) -> bool:
    """They are the reporter's own, digit for digit, and nothing but a wrap could move them."""
    if MEANT_TO_WRAP.search(re.sub("#.*", "", case.evidence.report.script or "")) or case.is_noise:
        return False
    ran = integers.state in (State.OTHER, State.SHOWS) and case.anchor.tally.readings[0].exact
    is_moved = ran and bool(integers.signatures - case.anchor.tally.signatures - {None})
    is_telling = case.evidence.symptom.is_guess or (_prints_nan(case.anchor.tally) and not _prints_nan(integers))
    return is_moved and is_telling and not case.audit().fault


def _prints_inf(tally: Tally) -> bool:
    return any(math.isinf(value) for row in rows_of(tally.runs[0].outputs).values() for value in row.values)


def _prints_nan(tally: Tally) -> bool:
    return any(math.isnan(value) for row in rows_of(tally.runs[0].outputs).values() for value in row.values)


def _in_operator(case: Case, check: Check) -> Judgement:
    cure, tried = case.first_cure(Role.WIDER)
    verb = "loses a value to zero: it is too small for" if check.status == "underflow" else "leaves the range of"
    sentences = [f"{describe(check)} {verb} {check.dtype}."]
    if cure is None and tried and case.is_not_finite and (tried[0].maybe_right or _is_finite(case, tried[0])):
        cure = case.evidence.reread(tried[0], State.ABSENT)
    if (
        cure is None
        and tried
        and check.status == "range"
        and _prints_inf(case.anchor.tally)
        and _is_finite(case, tried[0])
    ):
        cure = case.evidence.reread(tried[0], State.ABSENT)
    if cure is None and tried and check.status == "range" and check.operator in tried[0].runs[0].trace.missed:
        return blame(check, *sentences, "It has no float64 kernel to try.", at_most=Confidence.LIKELY)
    if cure is None and (case.evidence.symptom.knows_right or check.status != "range"):
        return _not_cured(tried)
    if other := _cured_in_the_same_type(case, check):
        return Excluded(f"the same type is enough with {other.label}")
    if cure and case.evidence.symptom.needs_audit and _prints_alike(case, cure):
        return Excluded(f"`{check.operator}` leaves its type's range, but float64 prints the same figures")
    sentences += [case.cure(cure)] if cure else []
    if check.status == "underflow" and (difference := _subtraction_before_the_nan(case, check)):
        doubt = f"{describe(difference)} may instead have cancelled to zero, for lack of digits."
        return blame(check, *sentences, doubt, at_most=Confidence.SUSPECTED)
    if doubt := doubt_of_range(case):
        return blame(check, *sentences, doubt, at_most=Confidence.SUSPECTED)
    accumulator = case.first_cure(Role.ACCUMULATOR)[0]
    return blame(check, *sentences, workaround=accumulator.cell.switches[-1].workaround if accumulator else "")


def _cured_in_the_same_type(case: Case, check: Check) -> Tally | None:
    """No path can mend a result that does not fit, unless another fault had spoilt the operator's inputs."""
    if check.status != "range":
        return None
    roles = (Role.BACKEND,) if check.result_fits else (Role.LAYOUT, Role.BACKEND)
    return case.first_cure(*roles)[0]


def _prints_alike(case: Case, wide: Tally) -> bool:
    before, after = (rows_of(tally.runs[0].outputs) for tally in (case.anchor.tally, wide))
    level = rounding_level(case.evidence.baseline)
    is_finite = all(math.isfinite(value) for row in before.values() for value in row.values)
    pairs = [
        pair for key in before if key in after for pair in zip(before[key].values, after[key].values, strict=False)
    ]
    is_alike = all(math.isclose(*pair, rel_tol=level) for pair in pairs)
    return bool(pairs) and before.keys() == after.keys() and is_finite and is_alike


def _subtraction_before_the_nan(case: Case, underflow: Check) -> Check | None:
    """As in `log(1 - p)`, where one probability rounds to 1 and another, harmlessly, to 0."""
    audited = case.audit()
    made = audited.first_check("not-finite")
    last = audited.checks[: audited.checks.index(made) + 1][-2:] if made else ()
    found = [each for each in last if each is not underflow and SUBTRACTS.search(each.operator)]
    return found[0] if found else None


def _is_finite(case: Case, wide: Tally) -> bool:
    """But for an inf that the script wrote itself, once the NaNs beside it are gone."""
    before, after = (
        [value for row in rows_of(tally.runs[0].outputs).values() for value in row.values]
        for tally in (case.anchor.tally, wide)
    )
    if any(map(math.isnan, before)) and NAMES_INF.search(case.evidence.report.script or ""):
        after = [now for was, now in zip(before, after, strict=False) if not (math.isinf(now) and was == now)]
    return wide.state is State.OTHER and bool(after) and all(map(math.isfinite, after))


def _in_no_operator(case: Case, audited: Run) -> Judgement:
    lost = case.evidence.symptom.lost_to_zero
    if not lost and not case.is_not_finite:
        unseen = audited.fault or not audited.checks or audited.first_check("unchecked", "underflow")
        return None if unseen else Excluded("no operator's result leaves its type's range")
    cure, tried = case.first_cure(Role.WIDER)
    if cure is None:
        return _not_cured(tried)
    if audited.fault or audited.first_check("not-finite"):
        return None
    if lost:
        return Shown(("The exact values are too small for the type.", case.cure(cure)), Confidence.LIKELY)
    if cure.cell.switches[-1].options.get("widen_inputs"):
        return Shown(("A value does not fit its type when the array is made.", case.cure(cure)), Confidence.LIKELY)
    return None


def _not_cured(tried: list[Tally]) -> Excluded | None:
    return Excluded("float64 does not cure it") if tried and tried[0].persists else None


def _cured_by_retyping(case: Case) -> Tally | None:
    """Where no adapter can cast integers, and the script computes in nothing else or adds to them in place."""
    script = case.evidence.report.script or ""
    types = {dtype for site in case.evidence.baseline.trace.sites for dtype in site.dtypes}
    has_floats = bool(types & set(ROUNDOFF))
    can_cast = case.evidence.switches(Role.INTEGERS)
    if can_cast or (has_floats and not IN_PLACE.search(script)) or case.evidence.symptom.needs_audit:
        return None
    if READS_BYTES.search(script):  # another type reads other values from them
        return None
    # Other types take other kernels, so a compiled program must also be wrong unoptimised.
    cure, tried = case.evidence.first_cure(case.anchor, retyping(script, INT64, Role.INTEGERS))
    # Integer arithmetic is exact, so any change shows a wrap; unless the script reads bits or draws by type.
    if not cure and tried and not has_floats and not DEPENDS_ON_TYPE.search(script) and tried[0].completed:
        cure = tried[0] if tried[0].signatures - case.anchor.tally.signatures - {None} else None
    return case.evidence.reread(cure, State.ABSENT) if cure and not case.first_cure(Role.GRAPH)[0] else None


def _out_of_range(case: Case, audited: Run) -> Check | None:
    if audited.fault:
        return audited.fault if audited.fault.status == "range" else None
    # Harmless underflow is everywhere. It counts only where the result is lost whole, or turns into NaN or inf.
    lost = case.is_not_finite or (case.anchor.tally.readings[0].relative or 0) >= TOTAL_LOSS
    found = audited.first_check("underflow") if lost and not audited.first_check("stalled") else None
    # A printed gap is "lost whole" beside zero too. A stray element does not make the gap between two tensors.
    compared = compared_gap(case.anchor.tally.runs[0]) or 0
    is_stray = max((check.lost_share for check in audited.checks), default=0) < STRAY_SHARE
    return None if is_stray and not case.is_not_finite and BEYOND_UNDERFLOW < compared < TOTAL_LOSS else found


def _integer_overflow(case: Case, wide: Tally) -> Shown:
    """Integer arithmetic is exact, so a result that int64 changes has wrapped, even if the right one is not stated."""
    switch = wide.cell.switches[-1]
    cure = case.cure(wide) if wide.cured else f"With {wide.label} it gives {case.result(wide)}."
    at_most = Confidence.CONFIRMED if wide.cured else Confidence.LIKELY
    sites = [site for site in case.evidence.baseline.trace.sites if any("int" in dtype for dtype in site.dtypes)]
    # From the end, since a cast also widens whatever is computed from its result.
    for site in reversed(sites[:MAX_INTEGER_SITES]):
        alone = switch.narrowed(f"`{site.operator}` only", operator=site.operator)
        (tally,) = case.evidence.test(case.anchor, [alone.model_copy(update={"role": Role.LOCATE})])
        if tally.cured or (tally.maybe_right and tally.signatures == wide.signatures):
            wraps = f"`{site.operator}` wraps around in {site.dtypes[0]}."
            return Shown((wraps, cure), at_most, site.operator, site.line)
    widened = list(wide.runs[0].trace.acted.get(switch.counts or "", ()))
    return Shown(("An integer wraps around.", cure), at_most, widened[0] if len(widened) == 1 else None)
