"""A graph that differs from its own operators is no fault where those are as far from the truth."""

from repro.causes.base import Case
from repro.causes.distances import ALIKE, rounding_comes_near
from repro.experiment.cell import Role
from repro.experiment.run import Check


def eager_errs_too(case: Case, fault: Check) -> bool:
    if fault.phase != "graph":
        return False
    eager = case.evidence.test(case.anchor, case.evidence.switches(Role.GRAPH)[:1])
    if not eager or not (fault.residue or eager[0].persists):
        return False
    wide = case.first_cure(Role.WIDER)[0]
    if wide is None:
        return False
    if fault.residue and case.compares_the_symptom:  # the first value to differ is what rounding left of a zero
        return rounding_comes_near(case.anchor.tally.runs[0], wide.runs[0])
    before, after = (tally.readings[0].size or 0 for tally in (case.anchor.tally, eager[0]))
    return eager[0].persists and after * ALIKE >= before > 0
