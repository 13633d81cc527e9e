"""One test on one side: its result for each seed, under each setting."""

import contextlib
import shutil
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from repro.environments.environment import Environment
from repro.experiment.cell import Cell, Switch
from repro.experiment.lab import Lab
from repro.experiment.run import Run, Sentence, Trace
from repro.frameworks.registry import framework_for
from repro.intake.report import Report
from repro.options import Options
from repro.revisions.comparison import Count
from repro.sandbox.protocol import Ending, Runner
from repro.values import Value

DRIVER = "_repro_seeded_test"
GRACE_SECONDS = 30  # for the import, and for the seed that is running when the time is up
MAX_SHOWN_CHARACTERS = 100


class _Record(Value):
    seed: int | None = None
    state: Literal["started", "passed", "failed", "skipped"] = "started"
    message: Sentence = ""
    trouble: Sentence = ""


class Trials:
    """Under one setting."""

    def __init__(self) -> None:
        self.failures: dict[int, str | None] = {}  # by seed; None for a pass
        self.trouble = ""  # why more seeds would be of no use
        self.trace = Trace()

    def count(self, seeds: set[int]) -> Count:
        failing = {seed: message for seed in sorted(seeds) if (message := self.failures[seed]) is not None}
        return Count(
            runs=len(seeds),
            failures=len(failing),
            result=next(iter(failing.values()), "") if seeds else self.trouble or "not compared",
            failing_seeds=tuple(failing),
        )


class SeededTest:
    def __init__(
        self, test: str, folder: Path, environment: Environment, report: Report, options: Options, runner: Runner
    ) -> None:
        """`folder` holds the test's files."""
        self.environment = environment
        self._test = test
        self._report = report
        self._options = options.model_copy(update={"files": folder})
        self._runner = runner
        shutil.copyfile(Path(__file__).with_name("seeded_test.py"), folder / f"{DRIVER}.py")

    def run(self, trials: Trials, switch: Switch | None, seeds: list[int], seconds: float) -> None:
        """Adds to `trials` as many of the seeds as one process gets through."""
        on_accelerator = self._report.device == "gpu"
        script = f"import {DRIVER}\n{DRIVER}.main({self._test!r}, {seeds}, {seconds}, {on_accelerator})\n"
        report = self._report.model_copy(update={"script": script, "echo_lines": ()})
        options = self._options.model_copy(update={"seconds": seconds + GRACE_SECONDS})
        lab = Lab(report, framework_for(report), options, self._runner, lambda _: self.environment)
        cell = Cell(switches=(switch,) if switch else (), seed=seeds[0])
        lab.run_all([cell])
        run = lab.runs[cell]
        trials.trace = run.trace if run.trace.sites else trials.trace
        if switch and not run.trouble and not run.trace.acted.get(switch.counts or ""):
            trials.trouble = "the setting did not act"
        else:
            _read(run, seeds, trials)


def _read(run: Run, seeds: list[int], trials: Trials) -> None:
    last, known = _Record(), len(trials.failures)
    for output in run.outputs:
        with contextlib.suppress(ValidationError):
            last = _Record.model_validate_json(output.text)
            if last.seed in seeds and last.state in ("passed", "failed"):
                trials.failures[last.seed] = _code(last.message) if last.state == "failed" else None
    if run.ending is Ending.CRASHED and last.seed in seeds and last.state == "started":
        trials.failures[last.seed] = run.trouble
    elif last.trouble:
        trials.trouble = _code(last.trouble)
    elif run.trouble:
        trials.trouble = f"it {run.trouble}"
    elif len(trials.failures) == known:
        trials.trouble = f"it was skipped: {_code(last.message)}" if last.state == "skipped" else "it gave no result"


def _code(message: str) -> str:
    cut = "…" if len(message) > MAX_SHOWN_CHARACTERS else ""
    return f"`{message[:MAX_SHOWN_CHARACTERS].replace('`', chr(39)) or 'fails'}{cut}`"
