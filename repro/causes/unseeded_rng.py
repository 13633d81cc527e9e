"""Varies; gone when the generator is reset before each call, or dropout is off."""

import re

from repro.causes.base import Case, Judgement, Shown, still_wrong
from repro.experiment.cell import Role
from repro.experiment.symptom.base import rounding_level
from repro.experiment.symptom.varying import VaryingPasses
from repro.experiment.tally import Tally
from repro.frameworks.base import SAME_SEED, SEEDED_TOGETHER
from repro.verdict import CauseId, Confidence

ID = CauseId.UNSEEDED_RNG
EXPLANATION = (
    "The results differ because random numbers are drawn from a generator whose state differs between them. "
    "The arithmetic is not at fault."
)
WORKAROUND = "Seed every generator before each call, and turn dropout off when comparing."
MANY_DRAWS = 20
# In a loop or a function, or twice.
SEEDS_AGAIN = re.compile(r"^[ \t].*seed\(|seed\((?s:.*)seed\(", re.MULTILINE)


def judge(case: Case) -> Judgement:
    # Seeding moves allocations about, and so changes what dirty memory gives.
    if case.evidence.symptom.is_error or any(switch.role is Role.POISON for switch in case.anchor.cell.switches):
        return None
    switches = [SAME_SEED] if case.evidence.symptom.across_runs else []
    switches += [SEEDED_TOGETHER] if SEEDS_AGAIN.search(case.evidence.report.script or "") else []
    switches += case.evidence.switches(Role.RESEED, Role.NO_DROPOUT)
    if case.evidence.report.results_differ and _passes_differ_widely(case):
        switches += case.evidence.switches(Role.REDRAW)
    cure, tried = case.evidence.first_cure(case.anchor, switches)
    cure = cure or _cured_outside_the_graph(case)
    if cure is None:
        return still_wrong([tally for tally in tried if tally.label != SEEDED_TOGETHER.label])
    switch = cure.cell.switches[-1]
    drawn = cure.runs[0].trace.acted.get(switch.counts or "", {})
    operator = max(drawn, key=drawn.__getitem__, default=None) if switch != SEEDED_TOGETHER else None
    # Turning dropout off would also hide a fault in the dropout kernel; only a result that varies rules that out.
    only_dropout = switch.role is Role.NO_DROPOUT and case.anchor.steady and not _follows_seed(case)
    if switch.role is Role.RESEED and _may_hide_a_rare_fault(case, operator, drawn.get(operator or "", 0)):
        doubt = "That makes many draws one, so it would also hide a fault that only a few of them have."
        return Shown((case.cure(cure), doubt), Confidence.SUSPECTED, operator, case.line_of(operator))
    # Equal draws also make the inputs equal, which the reporter may not have meant them to be.
    at_most = Confidence.LIKELY if switch.role is Role.REDRAW else Confidence.CONFIRMED
    return Shown(
        (case.cure(cure),), Confidence.SUSPECTED if only_dropout else at_most, operator, case.line_of(operator)
    )


def _cured_outside_the_graph(case: Case) -> Tally | None:
    """No switch reaches a draw inside a traced graph. Running eagerly must not be the cure by itself."""
    reseeds, graphs = case.evidence.switches(Role.RESEED)[:1], case.evidence.switches(Role.GRAPH)[:1]
    if not reseeds or not graphs or not case.anchor.steady or not case.evidence.test(case.anchor, graphs)[0].persists:
        return None
    return case.evidence.first_cure(case.anchor, [reseeds[0].narrowed(graphs[0].label, **graphs[0].options)])[0]


def _may_hide_a_rare_fault(case: Case, operator: str | None, calls: int) -> bool:
    """A model may call dropout often in one pass. A sampler that is called often is being tried again and again."""
    if case.compares_the_symptom and not case.is_not_finite:
        return False
    if case.is_not_finite or case.audit().first_check("not-finite"):
        return True
    is_sampler = "dropout" not in (operator or "").lower()
    return calls >= MANY_DRAWS and is_sampler and not case.evidence.report.results_differ


def _passes_differ_widely(case: Case) -> bool:
    """A shuffle before a sum changes its last digits, and that is rounding."""
    symptom, run = case.evidence.symptom, case.anchor.tally.runs[0]
    return isinstance(symptom, VaryingPasses) and symptom.spread(run) > rounding_level(case.evidence.baseline)


def _follows_seed(case: Case) -> bool:
    other = case.evidence.need(*case.evidence.prepared([case.anchor.cell.but(seed=case.anchor.cell.seed + 1)]))[0]
    return case.evidence.symptom.read(other).signature not in case.anchor.tally.signatures
