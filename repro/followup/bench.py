"""Runs variants of one report, on any release, against one clock."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from repro.environments.environment import Environment
from repro.environments.provide import environment_for, own_environment
from repro.experiment.cell import Cell
from repro.experiment.evidence import Evidence, RunsNeededError
from repro.experiment.lab import Lab
from repro.experiment.run import Run
from repro.frameworks.registry import framework_for
from repro.intake.report import Report
from repro.options import Options
from repro.sandbox.protocol import Ending, Runner

Answer = TypeVar("Answer")
OVERTIME_SECONDS = 20


class OutOfTimeError(Exception):
    """The budget, or the part of it that this step may use, has ended."""


class Bench:
    def __init__(self, report: Report, options: Options, runner: Runner, progress: Callable[[str], None]) -> None:
        self.report = report
        self.options = options
        self.runner = runner
        self.progress = progress
        self.framework = framework_for(report)
        self._deadline = time.monotonic() + options.seconds
        self._environments: dict[str | None, Environment] = {}
        self._runs: dict[str, dict[Cell, Run]] = {}

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def check_clock(self) -> None:
        if self.seconds_left <= 0:
            raise OutOfTimeError

    def overtime(self) -> AbstractContextManager[None]:
        """For the one run without which the best result so far could not be shown."""
        return self.keeping(min(0, self.seconds_left - OVERTIME_SECONDS))

    @contextmanager
    def keeping(self, seconds: float) -> Iterator[None]:
        """Holds this much of the budget back for a later step."""
        self._deadline -= seconds
        try:
            yield
        finally:
            self._deadline += seconds

    def environment(self, release: str | None = None) -> Environment:
        """As in the first experiment, building one does not count against the budget."""
        if release not in self._environments:
            started = time.monotonic()
            try:
                self._environments[release] = (
                    own_environment(self.options.python, self.report.framework)
                    if self.options.python
                    else environment_for(self.report, release=release or self.options.release)
                )
            finally:
                self._deadline += time.monotonic() - started
        return self._environments[release]

    def variant(self, script: str) -> Report:
        """The report with another script, of which the pasted output says nothing."""
        return self.report.model_copy(update={"script": script, "claims": (), "echo_lines": (), "alternatives": ()})

    def run(self, report: Report, cells: Sequence[Cell], limit: float | None = None) -> list[Run]:
        """`limit` stops a variant that hangs."""
        runs = self._runs_of(report)
        if lacking := [cell for cell in cells if cell not in runs]:
            for cell in lacking:
                self.environment(cell.release)
            self.check_clock()
            left = self.seconds_left
            options = self.options.model_copy(update={"seconds": min(left, limit or left)})
            lab = Lab(report, self.framework, options, self.runner, self.environment)
            lab.run_all(lacking)
            for cell in lacking:
                run = lab.runs.get(cell) or Run(cell=cell, ending=Ending.TIME)
                if run.ending is Ending.TIME and self.seconds_left <= 0:
                    raise OutOfTimeError
                runs[cell] = run
        return [runs[cell] for cell in cells]

    def evidence(self, report: Report) -> Evidence:
        return Evidence(report, self.framework, self.environment(), self.options, self._runs_of(report))

    def settle(self, evidence: Evidence, ask: Callable[[Evidence], Answer]) -> Answer:
        """Asks again, with the runs that the answer lacked, until there is one."""
        while True:
            try:
                return ask(evidence)
            except RunsNeededError as lack:
                self.run(evidence.report, lack.cells)

    def _runs_of(self, report: Report) -> dict[Cell, Run]:
        return self._runs.setdefault(report.model_dump_json(include={"script", "echo_lines", "environment"}), {})
