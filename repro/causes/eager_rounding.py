"""A graph that differs from its own operators is no fault where those are as far from the truth."""

from repro.causes.base import Case
from repro.causes.distances import ALIKE, both_sides_err_alike, rounding_comes_near
from repro.experiment.cell import Role
from repro.experiment.run import Check


def eager_errs_too(case: Case, fault: Check) -> bool:
    if fault.phase != "graph":
        return False
    eager = case.evidence.test(case.anchor, case.evidence.switches(Role.GRAPH)[:1])
    wide = case.evidence.test(case.anchor, case.evidence.switches(Role.WIDER)[:1])
    if not eager or not wide or not wide[0].cured:
        return False
    # Where the first value to differ is what rounding left of a zero, the rest may be of any size.
    errs_alike = rounding_comes_near if fault.residue else both_sides_err_alike
    if case.compares_the_symptom and errs_alike(case.anchor.tally.runs[0], wide[0].runs[0]):
        return True
    before, after = (tally.readings[0].size or 0 for tally in (case.anchor.tally, eager[0]))
    return eager[0].persists and after * ALIKE >= before > 0
