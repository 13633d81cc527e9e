"""A second opinion on a cure: what does the script do when each inexact result is rounded up or down by chance?

The distance from float64 is one draw of a script's rounding error, and may be small by luck, as where two equal
products cancel exactly. These runs are further draws.
"""

import math

from repro.causes.base import Case, Shown
from repro.experiment.cell import Role
from repro.experiment.symptom.base import REAL_FACTOR
from repro.experiment.tally import Tally
from repro.verdict import Confidence, State

MOVED = 0.25  # of the symptom's size


def _tosses(case: Case, cure: Tally | None = None) -> list[Tally]:
    if not case.anchor.steady or case.anchor.cell.switches or case.evidence.symptom.needs_audit:
        return []
    cell = cure.cell if cure else case.anchor.cell
    cells = [cell.plus(switch) for switch in case.evidence.switches(Role.EITHER_WAY)]
    case.evidence.need(*cells)
    return [case.evidence.tally([each]) for each in cells]


def undoes_a_cure(case: Case) -> Shown | None:
    """Then the path that looks right may only round luckily."""
    fault = case.audit().fault
    is_beyond_doubt = fault and fault.phase != "graph" and not fault.is_marginal
    if is_beyond_doubt or case.is_whole or not case.evidence.switches(Role.EITHER_WAY):
        return None
    paths = case.evidence.switches(Role.GRAPH)[:1] + case.evidence.switches(Role.BACKEND, Role.LAYOUT)
    cure, _ = case.evidence.first_cure(case.anchor, paths)
    back = next((each for each in (_tosses(case, cure) if cure else ()) if _is_back(case, each)), None)
    if not cure or not back:
        return None
    sentence = (
        f"It is gone with {cure.label}, but comes back there when each result is rounded up or down by chance: "
        f"{case.result(back)}. So that setting may only round luckily."
    )
    return Shown((sentence,), Confidence.SUSPECTED)


def _is_back(case: Case, toss: Tally) -> bool:
    """At the symptom's own size: a check of exact equality fails on any toss."""
    whole, part = (each.readings[0] for each in (case.anchor.tally, toss))
    if not toss.persists or math.isinf(whole.size or 0):
        return toss.state is State.SHOWS
    return whole.relative is not None and (part.relative or 0) * REAL_FACTOR >= whole.relative > 0


def doubt_of_range(case: Case) -> str:
    """A value that does not fit is as far out whichever way it is rounded."""
    whole = case.anchor.tally.readings[0].size
    if not whole or math.isinf(whole) or case.is_not_finite:
        return ""
    moved = [
        each for each in _tosses(case) if each.proof and abs((each.readings[0].size or whole) - whole) > MOVED * whole
    ]
    if not moved:
        return ""
    return f"With each result rounded up or down by chance it gives {case.result(moved[0])}, so digits matter here too."
