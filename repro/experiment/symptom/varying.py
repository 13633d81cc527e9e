"""Symptoms whose figures are not wrong so much as never the same."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from repro.experiment.run import Run
from repro.experiment.symptom.alignment import Rows
from repro.experiment.symptom.base import Reading
from repro.experiment.symptom.figures import PrintedSymptom, shown
from repro.experiment.symptom.printed import RowKey, distance, magnitude, rows_of
from repro.verdict import State


class VaryingPasses(PrintedSymptom):
    """One statement, reached several times in one run, prints other figures each time; or one row lists them."""

    description = "one statement prints different figures from pass to pass"
    reported = "changes between passes"

    def __init__(self, keys: Sequence[RowKey]) -> None:
        self.keys = keys

    def _read(self, run: Run, rows: Rows) -> Reading:
        passes = [rows[key].values for key in self.keys]
        if len(set(passes if len(passes) > 1 else passes[0])) == 1:
            return Reading(State.ABSENT, f"always {shown(rows[self.keys[-1]])}")
        return Reading(State.SHOWS, self.reported)

    def spread(self, run: Run) -> float:
        """How far the passes are from the first, as a share of their size."""
        rows = rows_of(run.outputs)
        passes = [rows[key].values for key in self.keys if key in rows]
        passes = passes if len(passes) != 1 else [(value,) for value in passes[0]]
        return max((distance(passes[0], each) for each in passes), default=0) / (magnitude(*passes) or 1)


class VaryingFigures(PrintedSymptom):
    """The same script prints other figures from run to run."""

    across_runs = True
    description = "the script's output changes from run to run"

    def __init__(self, keys: Sequence[RowKey]) -> None:
        self.keys = keys
        self.reported = "changes between runs"

    def _read(self, run: Run, rows: Rows) -> Reading:
        return Reading(State.ABSENT, shown(rows[self.keys[-1]]))

    def read_all(self, runs: Sequence[Run]) -> list[Reading]:
        readings = [self.read(run) for run in runs]
        usual = Counter(each.signature for each in readings if each.state is State.ABSENT).most_common(1)
        return [
            replace(each, state=State.SHOWS) if each.state is State.ABSENT and each.signature != usual[0][0] else each
            for each in readings
        ]
