"""Looks for a setting under which the symptom shows."""

from dataclasses import dataclass, replace

from repro.experiment.cell import Cell, Role
from repro.experiment.emulation import Emulation, emulate
from repro.experiment.evidence import MIN_COUNTED_RUNS, Anchor, Evidence
from repro.experiment.symptom.base import EMULATED_FACTOR
from repro.experiment.tally import Tally
from repro.verdict import State

# Processes per placement. 150 pinned and 150 free, all clean, put the rate under 1%.
ROUNDS = (2, 6, 16, 50, 150)
HUNT_SHARE = 0.25
OTHER_SEEDS = 4


@dataclass(frozen=True)
class Search:
    anchor: Anchor | None
    emulation: Emulation | None = None


def search(evidence: Evidence) -> Search:
    plain = evidence.tally(evidence.repeats(Cell(), range(2)))
    if plain.state is State.FAILED:
        return Search(None)
    if plain.hits == len(plain.runs) and len(plain.signatures) == 1 and not evidence.report.intermittent:
        return _nearer_mode(evidence, plain) or Search(Anchor(plain, steady=True))
    emulation = None
    if not plain.hits and evidence.framework.poses_gpu(evidence.report) and not evidence.symptom.across_runs:
        emulation = emulate(evidence)
        if emulation.fitting:
            return Search(Anchor(_showing_first(emulation.fitting[0]), steady=True), emulation)
    attempts = (_hunt, _on_other_inputs, _on_older_cpu, _on_dirty_memory)
    return Search(next(filter(None, (attempt(evidence) for attempt in attempts)), None), emulation)


def _nearer_mode(evidence: Evidence, plain: Tally) -> Search | None:
    """In half precision, a narrow accumulator errs only a few times more than plain rounding does."""
    first, reported = plain.readings[0], evidence.symptom.size
    too_small = reported and first.size and first.size * EMULATED_FACTOR < reported and not first.exact
    if not too_small or not evidence.switches(Role.TF32, Role.GEMM):
        return None
    emulation = emulate(evidence)
    narrowed = emulation.of_role(Role.TF32) + emulation.of_role(Role.GEMM)
    if not narrowed or emulation.of_role(Role.REORDER):
        return None
    evidence.reread(plain, State.OTHER)
    return Search(Anchor(_showing_first(narrowed[0]), steady=True), emulation)


def _showing_first(tally: Tally) -> Tally:
    """Interventions must use a seed on which the symptom shows."""
    pairs = sorted(zip(tally.runs, tally.readings, strict=True), key=lambda pair: pair[1].state is not State.SHOWS)
    runs, readings = zip(*pairs, strict=True)
    return replace(tally, cell=runs[0].cell.but(audit=None), runs=runs, readings=readings)


def _hunt(evidence: Evidence) -> Anchor | None:
    """Some races need one core, and others two; so both are tried, in turn."""
    placements = [Cell(), Cell(one_core=True)]
    on_cpu = evidence.report.device not in ("gpu", "tpu")
    if on_cpu and evidence.report.intermittent and not evidence.tally(evidence.repeats(Cell(), range(2))).hits:
        placements += [Cell(switches=(switch,)) for switch in evidence.switches(Role.MORE_THREADS)]
    most = (evidence.options.repeat or evidence.affordable(HUNT_SHARE)) // len(placements)
    for count in sorted({min(each, max(most, 2)) for each in (*ROUNDS, *([most] if evidence.options.repeat else []))}):
        columns = [evidence.repeats(cell, range(count)) for cell in placements]
        evidence.need(*evidence.prepared(cell for row in zip(*columns, strict=True) for cell in row))
        tallies = [evidence.tally(column) for column in columns]
        best = max(tallies, key=lambda tally: tally.hits)
        steady = len(best.signatures | tallies[0].signatures | tallies[1].signatures) == 1
        suspicious = evidence.report.intermittent or evidence.options.repeat or not steady
        inner_trials = sum(reading.trials for tally in tallies for reading in tally.readings)
        thorough = (
            not best.hits and not evidence.options.repeat and count >= ROUNDS[1] and inner_trials >= 2 * ROUNDS[-1]
        )
        if best.hits >= min(count, MIN_COUNTED_RUNS) or not suspicious or thorough:
            break
    return Anchor(best, steady) if best.hits else None


def _on_other_inputs(evidence: Evidence) -> Anchor | None:
    """Inputs that the script leaves unseeded may show it on one draw and not on another."""
    cells = [Cell(seed=seed, weight_seed=seed) for seed in range(1, OTHER_SEEDS + 1)]
    other = evidence.need(*evidence.prepared(cells[:1]))[0]
    if (other.outputs, other.comparisons) == (evidence.baseline.outputs, evidence.baseline.comparisons):
        return None
    runs = evidence.need(*evidence.prepared(cells))
    if evidence.symptom.across_runs or not any(evidence.symptom.read(run).state is State.SHOWS for run in runs):
        return None
    return Anchor(_showing_first(evidence.tally([Cell(), *cells])), steady=True)


def _on_older_cpu(evidence: Evidence) -> Anchor | None:
    """Vector kernels, and the lengths from which they are used, differ between processors."""
    if evidence.symptom.across_runs or not evidence.symptom.stated or evidence.report.device in ("gpu", "tpu"):
        return None
    for switch in evidence.switches(Role.OLDER_CPU):
        tally = evidence.tally(evidence.repeats(Cell(switches=(switch,)), range(2)))
        if tally.state is State.SHOWS and tally.hits == len(tally.runs) and len(tally.signatures) == 1:
            return Anchor(tally, steady=True)
    return None


def _on_dirty_memory(evidence: Evidence) -> Anchor | None:
    """A fresh process's memory is mostly zeros, which hides a read of memory that nothing wrote."""
    if evidence.symptom.is_error or not evidence.symptom.stated:
        return None
    if evidence.symptom.across_runs:  # what a GPU varies by, a CPU's memory does not tell
        return None if evidence.framework.poses_gpu(evidence.report) else _as_other_garbage(evidence)
    for poison in evidence.switches(Role.POISON)[1:]:
        run = evidence.need(*evidence.prepared([Cell(switches=(poison,))]))[0]
        if evidence.symptom.read(run).state is State.SHOWS:
            return Anchor(evidence.tally([Cell(switches=(poison,))]), steady=True)
    return _as_other_garbage(evidence)


def _as_other_garbage(evidence: Evidence) -> Anchor | None:
    """Garbage has no size to match. It is enough that the pasted rows follow what memory holds, and nothing else."""
    cells = [Cell(switches=(poison,)) for poison in evidence.switches(Role.POISON)[:2]]
    runs = evidence.need(*evidence.prepared(cells))
    readings = [evidence.symptom.read(run) for run in runs]
    if not cells or readings[0].state is State.SHOWS or readings[0].signature == readings[1].signature:
        return None
    zeros, large = (evidence.tally(evidence.repeats(cell, range(2))) for cell in cells)
    if len(zeros.signatures) != 1 or not zeros.proof or not large.proof or large.signatures & zeros.signatures:
        return None
    return Anchor(evidence.reread(large, State.SHOWS), steady=True)
