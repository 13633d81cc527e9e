"""The stored runs, seen through the symptom.

Everything that decides or diagnoses reads this and nothing else. Asking for a run that is not stored raises
`RunsNeededError`; the planner makes those runs and asks again. So the same straight-line code both plans the experiment
and, as a pure function of its runs, judges it.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from repro.environments.environment import Environment
from repro.experiment.cell import UNOBSERVED, Cell, Role, Switch
from repro.experiment.run import Run
from repro.experiment.statistics import SIGNIFICANT, fisher_p
from repro.experiment.symptom.base import Symptom
from repro.experiment.symptom.derive import derive_symptom
from repro.experiment.symptom.rereading import other_symptoms
from repro.experiment.tally import Tally
from repro.figures import counted
from repro.frameworks.base import Framework, Situation
from repro.intake.report import Report
from repro.options import Options
from repro.verdict import State

# Five hits in five against none in five is the smallest table that is significant.
MIN_COUNTED_RUNS = 5
MIN_COUNTING_PROCESSES = 3  # where each counts many tries of its own
MAX_COUNTED_RUNS = 400
# Counted runs are fresh, so that those which picked the anchor do not also test it.
FIRST_COUNTED_REPEAT = 1000
COUNTING_SHARE = 0.25


class RunsNeededError(Exception):
    def __init__(self, cells: Sequence[Cell]) -> None:
        super().__init__(", ".join(cell.label for cell in cells))
        self.cells = cells


@dataclass(frozen=True)
class Anchor:
    """The setting under which the symptom shows. Every intervention is added to it."""

    tally: Tally
    steady: bool  # each run gives the same result, so one run settles a switch

    @property
    def cell(self) -> Cell:
        return self.tally.cell


class Evidence:
    def __init__(
        self,
        report: Report,
        framework: Framework,
        environment: Environment,
        options: Options,
        runs: Mapping[Cell, Run],
        find_newest: Callable[[], str | None] = lambda: None,
    ) -> None:
        self.find_newest = find_newest  # may ask an index
        self.report = report
        self.framework = framework
        self.environment = environment
        self.options = options
        self.tallies: dict[str, Tally] = {}  # all that were consulted, which is the matrix
        self._runs = runs

    def need(self, *cells: Cell) -> list[Run]:
        if lacking := [cell for cell in cells if cell not in self._runs]:
            raise RunsNeededError(lacking)
        return [self._runs[cell] for cell in cells]

    @cached_property
    def baseline(self) -> Run:
        return self.need(Cell())[0]

    @cached_property
    def situation(self) -> Situation:
        return Situation(self.report, self.environment, self.baseline.trace)

    @cached_property
    def symptom(self) -> Symptom:
        return derive_symptom(self.report, self.baseline, lambda: self.audit(Cell()))

    @property
    def varies(self) -> bool:
        """Two plain runs printed other things under the same seeds."""
        return self._runs.get(UNOBSERVED, self.baseline).outputs != self.baseline.outputs

    @property
    def runs_unobserved(self) -> bool:
        """The script then reaches its end, and the report tells of no race that would explain that."""
        repeat = self._runs.get(UNOBSERVED)
        return repeat is not None and not repeat.trouble and not self.report.intermittent

    def other_symptoms(self) -> Iterator[Symptom]:
        widened = (self.need(Cell(switches=(switch,)))[0] for switch in self.switches(Role.WIDER))
        return other_symptoms(self.report, self.baseline, lambda: self.audit(Cell()), widened, self.varies)

    def read_as(self, symptom: Symptom) -> None:
        """The matrix starts again, since its rows say whether the symptom shows."""
        self.symptom, self.tallies = symptom, {}

    def switches(self, *roles: Role) -> list[Switch]:
        offered = self.framework.switches(self.situation)
        return [switch for role in roles for switch in offered if switch.role is role]

    def audit(self, cell: Cell, kind: str = "values") -> Run:
        """Operators are audited in real arithmetic, whatever the anchor emulates."""
        real = tuple(switch for switch in cell.switches if not switch.emulated)
        return self.need(cell.but(switches=real, audit=kind, repeat=0, one_core=False))[0]

    def repeats(self, cell: Cell, numbers: Iterable[int]) -> list[Cell]:
        # Where runs differ from each other, a seed of ours must not hide it.
        is_held = any(switch.options.get("same_seed") for switch in cell.switches)
        reseeds = self.symptom.across_runs and self.report.results_differ and not is_held
        return [cell.but(repeat=number, seed=number if reseeds else cell.seed) for number in numbers]

    def prepared(self, cells: Iterable[Cell]) -> list[Cell]:
        return [cell.but(audit="values") if self.symptom.needs_audit else cell for cell in cells]

    def tally(self, cells: Sequence[Cell], p_value: float | None = None) -> Tally:
        """Runs of one setting, over repeats or seeds."""
        runs = self.need(*self.prepared(cells), *self._measurements(cells[0]))[: len(cells)]
        proofs = [self._proof(switch, runs[0]) for switch in cells[0].switches]
        proof = None if None in proofs else "; ".join(filter(None, proofs))
        tally = Tally(cells[0], tuple(runs), tuple(self.symptom.read_all(runs)), proof, p_value)
        known = self.tallies.get(cells[0].label)
        if known is None or len(known.runs) <= len(runs) or p_value is not None:
            self.tallies[cells[0].label] = tally
        return tally

    def reread(self, tally: Tally, state: State) -> Tally:
        """Overrule the symptom's reading on other evidence. The matrix then says so too."""
        readings = tuple(replace(reading, state=state) for reading in tally.readings)
        self.tallies[tally.cell.label] = replace(tally, readings=readings)
        return self.tallies[tally.cell.label]

    def _measurements(self, cell: Cell) -> list[Cell]:
        return [each for switch in cell.switches if switch.measures for each in self._without_and_with(switch, cell)]

    @staticmethod
    def _without_and_with(switch: Switch, cell: Cell) -> list[Cell]:
        before = tuple(each for each in cell.switches[: cell.switches.index(switch)] if each.variables)
        return [Cell(switches=switches, measure=switch.measures) for switches in (before, (*before, switch))]

    def _proof(self, switch: Switch, run: Run) -> str | None:
        if switch.counts:
            calls = run.trace.acted.get(switch.counts, {})
            names = ", ".join(f"`{name}`" for name in sorted(calls, key=calls.__getitem__, reverse=True)[:4])
            return f"acted on {counted(sum(calls.values()), 'call')}: {names}" if calls else None
        if switch.measures:
            before, after = (each.measured for each in self.need(*self._without_and_with(switch, run.cell)))
            if before != after and None not in (before, after):
                return f"the {switch.measures} changed"
            alone = run.cell.switches == (switch,) and not run.trouble and not run.cell.seed
            return "the output changed" if not self.varies and alone and run.outputs != self.baseline.outputs else None
        return ""

    def test(self, anchor: Anchor, switches: Sequence[Switch]) -> list[Tally]:
        """Each switch by itself, on top of the anchor."""
        cells = [anchor.cell.plus(switch) for switch in switches]
        if not anchor.steady:
            return self._count(anchor, cells)
        self.need(*self.prepared(cells), *(each for cell in cells for each in self._measurements(cell)))
        return [self.tally([cell]) for cell in cells]

    def first_cure(self, anchor: Anchor, switches: Sequence[Switch]) -> tuple[Tally | None, list[Tally]]:
        """Try the switches in turn, and stop at one that cures."""
        tried: list[Tally] = []
        for switch in switches:
            tried += self.test(anchor, [switch])
            if tried[-1].cured:
                return tried[-1], tried
        return None, tried

    def affordable(self, share: float) -> int:
        """How many runs fit in this share of the budget."""
        return int(self.options.seconds * share / max(self.baseline.seconds, 0.05))

    def _count(self, anchor: Anchor, cells: Sequence[Cell]) -> list[Tally]:
        """Interleave the anchor with its controls, in growing rounds, until each control is hit or significant."""
        most = max(MIN_COUNTED_RUNS, min(MAX_COUNTED_RUNS, self.affordable(COUNTING_SHARE)))
        rate = max(anchor.tally.hits, 1) / len(anchor.tally.runs)
        size = min(most, max(MIN_COUNTED_RUNS, math.ceil((MIN_COUNTED_RUNS if rate == 1 else 7) / rate)))
        if anchor.tally.sure_hits > anchor.tally.hits:
            size = MIN_COUNTING_PROCESSES
        self.need(*(each for cell in cells for each in self._measurements(cell)))
        results: dict[Cell, Tally] = {}
        open_cells, count = list(cells), MIN_COUNTING_PROCESSES
        while open_cells:
            numbers = range(FIRST_COUNTED_REPEAT, FIRST_COUNTED_REPEAT + count)
            columns = [self.repeats(cell, numbers) for cell in (anchor.cell, *open_cells)]
            self.need(*self.prepared(cell for row in zip(*columns, strict=True) for cell in row))
            plain = self.tally(columns[0])
            for cell, column in zip(open_cells, columns[1:], strict=True):
                control = self.tally(column)
                p_value = fisher_p(plain.sure_hits, plain.tries, control.sure_hits, control.tries)
                results[cell] = self.tallies[cell.label] = replace(control, p_value=p_value)
            open_cells = [
                cell
                for cell in open_cells
                if results[cell].state is State.ABSENT and (results[cell].p_value or 0) >= SIGNIFICANT and count < most
            ]
            count = size if count < size else min(most, math.ceil(count * 1.5))
        return [results[cell] for cell in cells]
