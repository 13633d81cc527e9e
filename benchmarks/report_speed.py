"""A verdict's time over that of one plain run: `python -m benchmarks.report_speed REPORT...`.

The plain run is the repaired script in a new confined process, import included, on the CPU with stand-in weights and
no tracing. Both are timed in turn, with the environment cached.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from repro.environments.provide import environment_for
from repro.experiment.cell import Cell
from repro.experiment.lab import Lab
from repro.frameworks.registry import framework_for
from repro.intake.parse import parse_report
from repro.options import Options
from repro.sandbox.local import LocalRunner
from repro.sandbox.selftest import check_sandbox

ROUNDS = 3


def plain_seconds(path: Path) -> float:
    report = parse_report(path.read_text())
    environment = environment_for(report)
    started = time.perf_counter()
    with LocalRunner() as runner:
        Lab(report, framework_for(report), Options(), runner, lambda _: environment).run_all([Cell(repeat=1)])
        return time.perf_counter() - started


def verdict_seconds(path: Path) -> tuple[float, int]:
    started = time.perf_counter()
    command = [str(Path(sys.executable).parent / "repro"), "run", str(path), "--json", "--no-newest"]
    verdict = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return time.perf_counter() - started, sum(row["runs"] for row in verdict["matrix"])


def main(paths: list[str]) -> None:
    check_sandbox()
    print("| Report | Plain run | Verdict | Ratio | Runs in the matrix |\n|---|---|---|---|---|")
    for path in map(Path, paths):
        rounds = [(plain_seconds(path), *verdict_seconds(path)) for _ in range(ROUNDS)]
        plain, verdict, runs = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {path} | {plain:.1f} s | {verdict:.1f} s | {verdict / plain:.1f} | {runs} |", flush=True)
    print(f"\nMedians of {ROUNDS}, on {len(os.sched_getaffinity(0))} cores at load {os.getloadavg()[0]:.1f}.")


if __name__ == "__main__":
    main(sys.argv[1:] or ["examples/tf32-convolution.md"])
