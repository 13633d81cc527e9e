"""Finds the call whose rounding makes a large gap. It is seldom the one that errs most by itself."""

import math
from collections.abc import Sequence

from repro.causes.base import Case, Shown
from repro.experiment.cell import Role
from repro.experiment.run import ROUNDOFF, Check, Site
from repro.experiment.symptom.base import Reading
from repro.experiment.tally import Tally
from repro.verdict import Confidence, State

# Of the gap. Several calls may each make a part of it.
ENOUGH_SHARE = 0.2
BUDGET_SHARE = 0.1
MANY_LOST = 0.1


def where_digits_are_lost(case: Case, wide: Tally, worst: Check) -> Shown | None:
    """The first call that brings the gap back when it alone keeps its type in the widened run. None if untried."""
    sites = [site for site in case.evidence.baseline.trace.sites if set(site.dtypes) & set(ROUNDOFF)]
    if not sites or case.evidence.affordable(BUDGET_SHARE) <= len(sites).bit_length():
        return None
    low, high = 0, len(sites)
    while high - low > 1:
        middle = (low + high) // 2
        is_back = _has_gap(case, wide, _keeping_narrow(case, wide, sites[:middle]))
        low, high = (low, middle) if is_back else (middle, high)
    site, alone = sites[low], _keeping_narrow(case, wide, [sites[low]])
    if alone.state in (State.FAILED, State.INERT):
        return None
    is_stored_narrow = wide.cell.switches[-1].options.get("widen_inputs")
    if not _has_gap(case, wide, alone):
        was_tried = worst.operator in {each.operator for each in sites}  # one that takes no array is not
        sentence = "No operator is out of bounds, and no one call was found to make the gap by itself."
        if was_tried and not is_stored_narrow and not _has_gap(case, wide, _keeping_narrow(case, wide, sites)):
            doubt = "With every call left in its own type the gap is still gone, so float64 may cure something else."
            return Shown((doubt,), Confidence.SUSPECTED)
        return Shown((sentence,)) if was_tried else None
    underflows = {(each.operator, each.line) for each in case.audit().checks if each.lost_share >= MANY_LOST}
    if (site.operator, site.line) in underflows and not case.is_noise:
        doubt = (
            f"The gap comes from `{site.operator}`, which loses values to zero, so the type's range may be at fault."
        )
        return Shown((doubt,), Confidence.SUSPECTED, site.operator, site.line or None)
    sentence = (
        f"No operator is out of bounds. The digits are lost in `{site.operator}` on line {site.line}"
        f"{', or where its inputs are stored' if is_stored_narrow else ''}: "
        f"with only that left in {_own_type(site)}, the gap is back ({case.result(alone)})."
    )
    return Shown((sentence,), operator=site.operator, line=site.line or None)


def _own_type(site: Site) -> str:
    return max(set(site.dtypes) & set(ROUNDOFF), key=ROUNDOFF.__getitem__)


def _keeping_narrow(case: Case, wide: Tally, sites: Sequence[Site]) -> Tally:
    label = f"but not {len(sites)} up to `{sites[-1].operator}` on line {sites[-1].line}"
    switch = wide.cell.switches[-1].narrowed(
        label, kept_narrow={f"{site.operator}:{site.line}": _own_type(site) for site in sites}
    )
    switch = switch.model_copy(update={"role": Role.LOCATE, "counts": "kept_narrow"})
    return case.evidence.test(case.anchor, [switch])[0]


def _has_gap(case: Case, wide: Tally, tally: Tally) -> bool:
    # A run that fell back to the script's own arithmetic says nothing of the one call.
    if tally.state in (State.FAILED, State.INERT) or set(tally.runs[0].trace.missed) - set(wide.runs[0].trace.missed):
        return False
    whole, least, part = (_gap(each.readings[0]) for each in (case.anchor.tally, wide, tally))
    return math.isinf(part) if math.isinf(whole) else abs(part - least) >= ENOUGH_SHARE * abs(whole - least) > 0


def _gap(reading: Reading) -> float:
    return (reading.relative or 0) if reading.size is None else reading.size
