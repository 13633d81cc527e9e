"""Turns cells into sandboxed runs, side by side, until the time is up."""

import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from pydantic import JsonValue

from repro.environments.environment import Environment, EnvironmentUnavailableError
from repro.experiment.cell import GPU_ARITHMETIC, TRACED_REPEAT, Cell
from repro.experiment.respelling import respelled
from repro.experiment.run import Run
from repro.frameworks.base import Framework
from repro.intake.report import Report
from repro.options import Options
from repro.sandbox.protocol import Ending, Limits, Runner, RunRequest

MAX_SIDE_BY_SIDE = 4
# A cell that hangs must leave time for the others. Audits and float64 kernels are slow, hence the wide margin.
SLOWDOWN_ALLOWED = 40
MIN_RUN_SECONDS = 20
AUDIT_SHARE = 0.25
# Idle OpenMP threads would otherwise spin on a core that the run beside them needs.
SHARING_CORES = {"GOMP_SPINCOUNT": "1000", "KMP_BLOCKTIME": "0"}

# glibc hands out small blocks from a cache of each thread, which poison does not reach.
NO_BLOCK_CACHE = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


class Lab:
    def __init__(
        self,
        report: Report,
        framework: Framework,
        options: Options,
        runner: Runner,
        environment_of: Callable[[str | None], Environment],
    ) -> None:
        self.runs: dict[Cell, Run] = {}
        self.width = min(MAX_SIDE_BY_SIDE, len(os.sched_getaffinity(0)))
        self._report = report
        self._framework = framework
        self._options = options
        self._runner = runner
        self._environment_of = environment_of
        self._environments: dict[str | None, Environment] = {}
        self._deadline = time.monotonic() + options.seconds

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def run_all(self, cells: Iterable[Cell]) -> None:
        """Cells start in the order given. Those that the budget cuts short are left out of `runs`."""
        cells = [cell for cell in dict.fromkeys(cells) if cell not in self.runs]
        for cell in cells:
            self._prepare(cell)
        # The memory budget is the job's, so hungry scripts run one at a time.
        with ThreadPoolExecutor(1 if self._is_hungry() else self.width) as pool:
            for run in pool.map(self._run, [cell for cell in cells if cell not in self.runs]):
                if run:
                    self.runs[run.cell] = run

    def _is_hungry(self) -> bool:
        return any(run.peak_mb * self.width > self._options.memory_mb for run in self.runs.values())

    def _prepare(self, cell: Cell) -> None:
        if cell.release not in self._environments:
            started = time.monotonic()
            try:
                self._environments[cell.release] = self._environment_of(cell.release)
            except EnvironmentUnavailableError as error:
                self.runs[cell] = Run(cell=cell, ending=Ending.NO_START, detail=str(error))
            self._deadline += time.monotonic() - started

    def _run(self, cell: Cell) -> Run | None:
        left = self.seconds_left
        if left <= 0:
            return None
        first = self.runs.get(Cell())
        seconds = min(left, max(MIN_RUN_SECONDS, first.seconds * SLOWDOWN_ALLOWED)) if first else left
        run = Run.from_result(cell, self._runner.run(self._request(cell, seconds)))
        cut_short = run.ending is Ending.TIME and first and seconds == left
        return None if cut_short else run

    def _script(self, cell: Cell) -> str:
        if cell.measure:
            return (cell.measure == GPU_ARITHMETIC and self._framework.gpu_probe) or ""
        names = {old: new for switch in cell.switches for old, new in switch.respells.items()}
        return respelled(self._report.script or "", names)

    def _request(self, cell: Cell, seconds: float) -> RunRequest:
        at_load = SHARING_CORES | NO_BLOCK_CACHE | self._report.environment.variables
        late: dict[str, str] = {}
        options: dict[str, JsonValue] = {"audit": cell.audit} if cell.audit else {}
        for switch in cell.switches:
            (at_load if switch.at_load else late).update(switch.variables)
            options.update(switch.options)
        task: dict[str, JsonValue] = {
            "script": self._script(cell),
            "echo_lines": [] if cell.measure else list(self._report.echo_lines),
            "seed": cell.seed,
            "weight_seed": cell.weight_seed,
            "pose_gpu": self._framework.poses_gpu(self._report),
            "reported": self._report.environment.model_dump(mode="json", include={"version", "gpu", "capability"}),
            "trace": cell.repeat in (0, TRACED_REPEAT) or bool(cell.audit),
            "options": options,
            "late_variables": dict(late),
            "held_variables": [name for switch in cell.switches for name in switch.variables],
            "measure": [cell.measure] if cell.measure else [],
            "models": str(self._options.models) if self._options.models else None,
            "audit_seconds": self._options.seconds * AUDIT_SHARE,
        }
        first = self.runs.get(Cell())
        if first and {"widen", "integers"} & set(options) and ".dtype" in self._script(cell):
            task["failed_line"] = first.raised.line if first.raised else None
        return RunRequest(
            environment=self._environments[cell.release],
            preload=self._framework.preload(self._report),
            variables=at_load,
            task=task,
            files=self._options.files,
            models=self._options.models,
            one_core=cell.one_core,
            gpu=self._framework.on_gpu,
            limits=Limits(seconds=seconds, memory_mb=self._options.memory_mb),
        )
