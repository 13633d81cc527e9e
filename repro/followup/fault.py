"""Finds the symptom again, since a follow-up starts from a verdict and has none of its runs."""

from dataclasses import dataclass

from repro.experiment.cell import Cell, Role
from repro.experiment.evidence import FIRST_COUNTED_REPEAT, Anchor, Evidence
from repro.experiment.respelling import FLOAT32, INT64, retyping
from repro.experiment.run import Run
from repro.experiment.search import search
from repro.followup.bench import Bench
from repro.followup.chance import Rate
from repro.followup.wanted import EXPECTED_BEHAVIOUR
from repro.frameworks.base import SAME_SEED
from repro.verdict import Cause, CauseId, State, Verdict

# The switches whose cure speaks for each cause. Float64 cures too much to speak for any but its own.
CURING_ROLES = {
    CauseId.BACKEND: (Role.BACKEND,),
    CauseId.GRAPH_OPTIMIZATION: (Role.GRAPH,),
    CauseId.LAYOUT: (Role.LAYOUT,),
    CauseId.LAYOUT_RACE: (Role.SYNCHRONOUS, Role.BACKEND),
    CauseId.NONDETERMINISM: (Role.THREADS, Role.SYNCHRONOUS),
    CauseId.UNSEEDED_RNG: (Role.RESEED, Role.NO_DROPOUT),
    CauseId.UNINITIALIZED_MEMORY: (Role.POISON,),
    CauseId.OVERFLOW: (Role.WIDER, Role.INTEGERS, Role.ACCUMULATOR),
    CauseId.UNSUPPORTED_DTYPE: (Role.WIDER, Role.INTEGERS),
    CauseId.ROUNDING: (Role.WIDER,),
}
RATE_RUNS = 8


@dataclass(frozen=True)
class Fault:
    evidence: Evidence
    anchor: Anchor
    cause: Cause | None
    cure: Cell | None  # a setting under which this release is right
    rate: Rate | None  # None where every run shows it

    @property
    def cell(self) -> Cell:
        return self.anchor.cell.but(repeat=0, audit=None)

    @property
    def shown(self) -> Run:
        """A run that shows the symptom."""
        tally = self.anchor.tally
        return next(run for run, each in zip(tally.runs, tally.readings, strict=True) if each.state is State.SHOWS)

    @property
    def tries(self) -> int:
        """The processes that it takes to call the symptom absent."""
        return self.rate.runs_needed if self.rate else 1

    @property
    def blames_operator(self) -> bool:
        """For rounding, the operator that is named is only the one that errs most."""
        return self.cause is not None and self.cause.id not in EXPECTED_BEHAVIOUR

    @property
    def lacks_a_seed(self) -> bool:
        """The script is at fault. Where seeding does not help, a kernel has a generator of its own."""
        return self.cure is not None and any(switch.role is Role.RESEED for switch in self.cure.switches)

    def is_caused_by(self, cause: CauseId) -> bool:
        return self.cause is not None and self.cause.id is cause


def find_again(bench: Bench, verdict: Verdict) -> Fault | None:
    evidence = bench.evidence(bench.report)
    bench.settle(evidence, lambda seen: _read_as_the_verdict_did(seen, verdict))
    anchor = bench.settle(evidence, search).anchor
    if anchor is None:
        return None
    rate = None
    if not anchor.steady:
        # Fresh runs: those that chose the anchor were the luckiest of several settings.
        count = max(RATE_RUNS, len(anchor.tally.runs))
        cells = evidence.repeats(anchor.cell, range(FIRST_COUNTED_REPEAT, FIRST_COUNTED_REPEAT + count))
        tally = bench.settle(evidence, lambda seen: seen.tally(cells))
        rate = Rate(tally.hits, tally.completed)
    return Fault(evidence, anchor, next(iter(verdict.causes), None), _cure(evidence, anchor.cell, verdict), rate)


def _read_as_the_verdict_did(evidence: Evidence, verdict: Verdict) -> None:
    if verdict.causes and evidence.symptom.description != verdict.symptom:
        other = next((each for each in evidence.other_symptoms() if each.description == verdict.symptom), None)
        evidence.read_as(other or evidence.symptom)


def _cure(evidence: Evidence, anchor: Cell, verdict: Verdict) -> Cell | None:
    anchor = anchor.but(repeat=0, audit=None)
    if anchor.emulated:
        return anchor.but(switches=())
    cause = verdict.causes[0].id if verdict.causes else None
    roles = CURING_ROLES.get(cause, ()) if cause else tuple(Role)
    switches = ([SAME_SEED] if Role.RESEED in roles else []) + evidence.switches(*roles)
    script = evidence.report.script or ""
    switches += retyping(script, FLOAT32, Role.WIDER) + retyping(script, INT64, Role.INTEGERS)
    if cause is CauseId.UNINITIALIZED_MEMORY:
        anchor = anchor.but(switches=tuple(each for each in anchor.switches if each.role is not Role.POISON))
    cured = {row.setting for row in verdict.matrix if row.state is State.ABSENT}
    cells = [anchor.plus(switch) for switch in switches]
    # Rounding is by definition what float64 lacks, even where the report does not say what it expected.
    changed = {row.setting for row in verdict.matrix if row.state is State.OTHER}
    by_definition = (
        min(cells, key=lambda cell: cell.label not in changed, default=None) if cause is CauseId.ROUNDING else None
    )
    return next((cell for cell in cells if cell.label in cured), by_definition)
