"""Tries the arithmetic modes that the reporter's GPU offers, and finds those that give the reported symptom."""

import math
import statistics
from dataclasses import dataclass

from repro.experiment.cell import Cell, Role, Switch
from repro.experiment.evidence import Evidence
from repro.experiment.symptom.base import REAL_FACTOR
from repro.experiment.tally import Tally
from repro.verdict import State

SEEDS = (1, 3, 5)
FAR_ABOVE, FAR_BELOW = 30, 0.01  # times the reported size
MAX_CALL_SITES = 4


@dataclass(frozen=True)
class Emulation:
    tried: tuple[Tally, ...]
    fitting: tuple[Tally, ...]

    def of_role(self, role: Role) -> list[Tally]:
        return [tally for tally in self.fitting if tally.cell.switches[0].role is role]


def emulate(evidence: Evidence) -> Emulation:
    """The list is fixed by the report and the first run's trace, before anything is compared."""
    modes = evidence.switches(Role.REORDER, Role.TF32, Role.GEMM)
    one_sided = [variant for mode in modes for variant in _one_sided(mode, evidence)]
    tried = _try(evidence, modes)
    if not any(tally.readings[0].exact for tally in _fitting(evidence, tried)) and (
        not _fitting(evidence, tried) or evidence.symptom.size is None
    ):
        # Rounding both sides of a comparison alike can cancel, so one side alone is a mode too.
        tried += _try(evidence, one_sided)
    if not _fitting(evidence, tried):
        tried += _try(evidence, [_other_way(tally) for tally in tried[:1] if _changed_nothing(evidence, tally)])
    fitting = _fitting(evidence, tried)
    exact = [tally for tally in fitting if tally.readings[0].exact]
    return Emulation(tuple(tried), tuple(exact or fitting))


def _changed_nothing(evidence: Evidence, tally: Tally) -> bool:
    is_reordered = tally.cell.switches[0].role is Role.REORDER and tally.proof is not None
    return is_reordered and tally.runs[0].outputs == evidence.baseline.outputs


def _other_way(reordered: Tally) -> Switch:
    """The CPU's sums were correctly rounded already. A GPU's may land on the exact value's other neighbour."""
    switch = reordered.cell.switches[0].narrowed("sums rounded the other way", other_way=True)
    return switch.model_copy(update={"counts": "other_way"})


def _one_sided(mode: Switch, evidence: Evidence) -> list[Switch]:
    gemm, trace = mode.options.get("gemm"), evidence.baseline.trace
    variants = []
    if isinstance(gemm, dict) and "inputs" in gemm and "backward" in trace.features:
        variants += [mode.narrowed(f"{side} only", gemm={**gemm, "passes": side}) for side in ("backward", "forward")]
    lines = sorted({site.line for site in trace.posed_gemms})
    if len(lines) > 1:
        variants += [mode.narrowed(f"line {line} only", line=line) for line in lines[-MAX_CALL_SITES:]]
    return variants


def _seeded(mode: Switch, count: int) -> list[Cell]:
    return [Cell(switches=(mode,), seed=seed, weight_seed=seed) for seed in range(count)]


def _try(evidence: Evidence, modes: list[Switch]) -> list[Tally]:
    """More seeds go only to the modes that those so far leave in doubt."""
    tallies: dict[str, Tally] = {}
    for count in SEEDS:
        evidence.need(*evidence.prepared(cell for mode in modes for cell in _seeded(mode, count)))
        for mode in modes:
            runs = evidence.need(*evidence.prepared(_seeded(mode, count)))
            seeds_matter = len({(run.outputs, run.comparisons) for run in runs}) > 1
            tallies[mode.label] = evidence.tally(_seeded(mode, count if seeds_matter else 1))
        modes = [mode for mode in modes if _in_doubt(evidence, tallies[mode.label], count)]
    return list(tallies.values())


def _in_doubt(evidence: Evidence, tally: Tally, seeds: int) -> bool:
    if tally.state in (State.INERT, State.FAILED) or len(tally.runs) < seeds or tally.readings[0].exact:
        return False
    if tally.hits:
        return not tally.hits == seeds > 1
    ratios = [(reading.size or 0) / (evidence.symptom.size or math.nan) for reading in tally.readings]
    # The errors in one printed sum can cancel on one seed, so a narrow mode is never dropped for one small gap.
    may_drop = seeds > 1 or tally.cell.switches[0].role is Role.REORDER
    return not all(ratio > FAR_ABOVE or (may_drop and 0 < ratio < FAR_BELOW) for ratio in ratios)


def _fitting(evidence: Evidence, tried: list[Tally]) -> list[Tally]:
    return [tally for tally in tried if tally.state is State.SHOWS and _is_typical(evidence, tally)]


def _is_typical(evidence: Evidence, tally: Tally) -> bool:
    """One lucky seed is no fit."""
    sizes = [reading.size for reading in tally.readings if reading.size]
    if not evidence.symptom.size or not sizes or tally.hits * 2 > len(tally.runs):
        return True
    return 1 / REAL_FACTOR <= statistics.median(sizes) / evidence.symptom.size <= REAL_FACTOR
