"""Runs a script that checks itself, where it should fail and where it should pass."""

import math
from dataclasses import dataclass

from repro.experiment.cell import Cell
from repro.experiment.run import Failure, Run
from repro.experiment.symptom.raised import OperatorError
from repro.followup.bench import Bench
from repro.followup.fault import Fault
from repro.followup.script import Script

# An edit can make a loop endless. The wide margin is for audits, and for a busy machine.
SLOWDOWN_ALLOWED = 10
MIN_RUN_SECONDS = 30
LUCK = 3  # times the processes that one hit takes on average


@dataclass(frozen=True)
class Trial:
    bench: Bench
    fault: Fault

    def run(self, script: Script, *cells: Cell) -> list[Run]:
        limit = max(MIN_RUN_SECONDS, self.fault.shown.seconds * SLOWDOWN_ALLOWED)
        return self.bench.run(self.bench.variant(script.source), cells, limit)

    @property
    def quick_tries(self) -> int:
        rate = self.fault.rate
        return min(self.fault.tries, math.ceil(LUCK * rate.runs / max(rate.hits, 1))) if rate else 1

    def is_the_failure(self, raised: Failure | None, script: Script) -> bool:
        symptom = self.fault.evidence.symptom
        if isinstance(symptom, OperatorError):
            return raised is not None and symptom.is_same(raised)
        return raised is not None and raised.type == "AssertionError" and raised.line == script.check_line

    def failing(self, script: Script, cell: Cell | None = None, tries: int | None = None) -> Run | None:
        """A run in which the check fails, under the setting that shows the fault unless another is given."""
        for repeat in range(tries or self.quick_tries):
            run = self.run(script, (cell or self.fault.cell).but(repeat=repeat))[0]
            if run.trouble:
                return run if self.is_the_failure(run.raised, script) else None
        return None

    def passing(self, script: Script, cell: Cell, tries: int | None = None) -> Run | None:
        """The first of enough runs that all reach the end."""
        first = self.run(script, cell.but(repeat=0))[0]
        repeats = [cell.but(repeat=repeat) for repeat in range(1, tries or self.quick_tries)]
        return None if first.trouble or any(run.trouble for run in self.run(script, *repeats)) else first
