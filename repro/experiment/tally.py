"""The runs of one setting, and what they say together."""

from collections import Counter
from dataclasses import dataclass

from repro.experiment.cell import Cell
from repro.experiment.run import Run
from repro.experiment.statistics import SIGNIFICANT
from repro.experiment.symptom.base import Reading
from repro.verdict import State


@dataclass(frozen=True)
class Tally:
    cell: Cell
    runs: tuple[Run, ...]
    readings: tuple[Reading, ...]
    proof: str | None  # how its switches are known to have acted; None if one did not
    p_value: float | None = None  # against interleaved runs without the switch

    @property
    def hits(self) -> int:
        return sum(reading.state is State.SHOWS for reading in self.readings)

    @property
    def completed(self) -> int:
        return sum(reading.state is not State.FAILED for reading in self.readings)

    @property
    def tries(self) -> int:
        """Where the script counts its own tries, as in "3 of 100", those; else the processes."""
        return sum(reading.trials for reading in self.readings if reading.state is not State.FAILED)

    @property
    def sure_hits(self) -> int:
        """Hits among `tries`. Tries in one process are not independent, so each is credited with the fewest of any."""
        if self.tries == self.completed:
            return self.hits
        fewest = min(min(each.size or 0, each.trials) for each in self.readings if each.state is not State.FAILED)
        return max(self.hits, int(fewest) * self.completed)

    @property
    def state(self) -> State:
        if self.readings and not self.completed:
            return State.FAILED
        if self.proof is None:
            return State.INERT
        states = Counter(reading.state for reading in self.readings)
        return next(state for state in (State.SHOWS, State.OTHER, State.ABSENT) if states[state])

    @property
    def cured(self) -> bool:
        return self.state is State.ABSENT and (self.p_value is None or self.p_value < SIGNIFICANT)

    @property
    def persists(self) -> bool:
        """The result is still wrong, in the reported way or in another."""
        return self.state in (State.SHOWS, State.OTHER) and not self.maybe_right

    @property
    def maybe_right(self) -> bool:
        return self.state is State.OTHER and all(reading.maybe_right for reading in self.readings)

    @property
    def signatures(self) -> set[object]:
        return {reading.signature for reading in self.readings if reading.state is not State.FAILED}

    @property
    def label(self) -> str:
        """Of the switch under test, which is the last."""
        return self.cell.switches[-1].label if self.cell.switches else self.cell.label
