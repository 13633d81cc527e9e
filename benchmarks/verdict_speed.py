"""A verdict's time beside one plain `python script.py`, and beside a loop with a new process for each run."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed_reports import SAMPLES, Sample
from repro.engine import triage_report
from repro.environments.provide import environment_for
from repro.experiment.lab import MAX_SIDE_BY_SIDE
from repro.intake.parse import parse_report
from repro.sandbox.local import LocalRunner
from repro.sandbox.protocol import RunRequest, RunResult

REPRO = Path(sys.executable).with_name("repro")
ROUNDS = 3
CORES = len(os.sched_getaffinity(0))


class CountingRunner(LocalRunner):
    def __init__(self) -> None:
        super().__init__()
        self.results: list[RunResult] = []

    def run(self, request: RunRequest) -> RunResult:
        self.results.append(result := super().run(request))
        return result


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def run_plainly(sample: Sample, python: Path) -> None:
    done = subprocess.run([python, "-c", sample.script(on_gpu=False)], capture_output=True, text=True)
    if done.returncode and "AssertionError" not in done.stderr:
        sys.exit(done.stderr)


def triage(sample: Sample) -> None:
    command = [REPRO, "run", "-", "--json", "--no-newest"]
    causes = json.loads(subprocess.run(command, input=sample.report, capture_output=True, text=True).stdout)["causes"]
    if [cause["id"] for cause in causes if cause["confidence"] != "suspected"] != [sample.cause]:
        sys.exit(f"{sample.framework} {sample.name} was not found to be {sample.cause}: {causes}")


def measure(sample: Sample) -> float:
    report = parse_report(sample.report)
    python = environment_for(report).python
    with CountingRunner() as runner:
        triage_report(report, runner=runner)
    rounds = [(seconds(lambda: run_plainly(sample, python)), seconds(lambda: triage(sample))) for _ in range(ROUNDS)]
    floor, verdict = map(statistics.median, zip(*rounds, strict=True))
    with ThreadPoolExecutor(min(MAX_SIDE_BY_SIDE, CORES)) as pool:
        loop = seconds(lambda: list(pool.map(lambda _: run_plainly(sample, python), runner.results)))
    figures = [
        f"{floor:.2f} s",
        f"{verdict:.2f} s",
        f"{verdict / floor:.1f}",
        len(runner.results),
        f"{verdict / loop:.2f}",
    ]
    print(
        "|",
        " | ".join(map(str, [f"{sample.framework}, {sample.name}", f"`{sample.cause}`", *figures])),
        "|",
        flush=True,
    )
    return verdict / floor


def command_seconds(*arguments: str) -> float:
    return statistics.median(
        seconds(lambda: subprocess.run([REPRO, *arguments], capture_output=True, check=True)) for _ in range(7)
    )


def main() -> None:
    print("| Report | Cause | Plain run | Verdict | Verdict / plain | Runs | Verdict / loop |\n" + "|---" * 7 + "|")
    ratios = {sample: measure(sample) for sample in SAMPLES}
    for kind, convolutional in (("small scripts", False), ("convolutional networks", True)):
        median = statistics.median(ratio for each, ratio in ratios.items() if each.convolutional == convolutional)
        print(f"Median for {kind}: {median:.1f} plain runs.")
    with tempfile.NamedTemporaryFile("w", suffix=".md") as file:
        print(SAMPLES[2].report, file=file, flush=True)
        for arguments in (["--help"], ["parse", file.name, "--json"]):
            print(f"repro {arguments[0]}: {command_seconds(*arguments):.2f} s.")
    print(f"Medians of {ROUNDS}, on {CORES} cores at load {os.getloadavg()[0]:.1f}.")


if __name__ == "__main__":
    main()
