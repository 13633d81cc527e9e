"""Runs variants of one report, on any release, against one clock."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from repro.environments.environment import Environment
from repro.environments.provide import environment_for, own_environment, releases
from repro.experiment.cell import Cell
from repro.experiment.evidence import Evidence, RunsNeededError
from repro.experiment.lab import Lab
from repro.experiment.run import Run
from repro.followup.sites import relocated
from repro.frameworks.registry import framework_for
from repro.intake.report import Report
from repro.options import Options
from repro.sandbox.protocol import Ending, Runner

Answer = TypeVar("Answer")
OVERTIME_SECONDS = 20
# Waiting for downloads has an allowance of its own, of this many budgets.
WAITING_ALLOWED = 2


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
        self._waiting_left = options.seconds * WAITING_ALLOWED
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
        if release not in self._environments:
            self._environments[release] = self._await(lambda: self._provide(release))
        return self._environments[release]

    def installable(self) -> list[str]:
        """Only a bisection is worth another Python, or conda-forge's gigabytes."""
        return self._await(lambda: releases(self.report, at_hand=not self.options.bisect))

    def _provide(self, release: str | None) -> Environment:
        if self.options.python:
            return own_environment(self.options.python, self.report.framework)
        return environment_for(self.report, release=release or self.options.release)

    def _await(self, fetch: Callable[[], Answer]) -> Answer:
        """A download that outlasts the allowance is left behind. If it ends, the cache has it for the next report."""
        if self._waiting_left <= 0:
            raise OutOfTimeError
        future: Future[Answer] = Future()

        def work() -> None:
            try:
                future.set_result(fetch())
            except Exception as error:
                future.set_exception(error)

        started = time.monotonic()
        thread = threading.Thread(target=work, daemon=True)  # a pool's thread would hold up the exit
        thread.start()
        thread.join(self._waiting_left)
        waited = time.monotonic() - started
        self._deadline += waited
        self._waiting_left -= waited
        if not future.done():
            raise OutOfTimeError
        return future.result()

    def variant(self, script: str) -> Report:
        """The report with another script, of which the pasted output says nothing."""
        return self.report.model_copy(update={"script": script, "claims": (), "echo_lines": (), "alternatives": ()})

    def run(self, report: Report, cells: Sequence[Cell], limit: float | None = None) -> list[Run]:
        """`limit` stops a variant that hangs."""
        runs = self._runs_of(report)
        cells = [self.located(cell, report.script or "") for cell in cells]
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

    def located(self, cell: Cell, script: str) -> Cell:
        return relocated(cell, self.report.script or "", script)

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
