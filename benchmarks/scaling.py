"""How a verdict's time grows with a script's operators and tensors, and what observing adds to its peak memory."""

import os
import subprocess
from pathlib import Path

from benchmarks.speed_reports import Sample
from benchmarks.verdict_speed import CountingRunner, seconds
from repro.engine import triage_report
from repro.environments.provide import environment_for
from repro.intake.parse import parse_report

BODIES = {
    "mxnet": """\
x = y = mx.nd.random.uniform(1, 2, ({size},))
for _ in range({steps}):
    y = y * 1.1 / 1.1
assert (y - x).abs().max().asscalar() < 1e-9
""",
    "torch": """\
x = y = torch.rand({size}) + 1
for _ in range({steps}):
    y = y * 1.1 / 1.1
assert (y - x).abs().max().item() < 1e-9
""",
}
# Large enough that the script's own work outweighs the import.
PAIRS = {"operators": ((1000, 2000), (1000, 20000)), "tensor size": ((2_000_000, 2), (20_000_000, 2))}


def plain_peak_mb(sample: Sample, python: Path) -> float:
    with subprocess.Popen([python, "-c", sample.script(on_gpu=False)], stderr=subprocess.DEVNULL) as process:
        return os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def cost(framework: str, size: int, steps: int) -> tuple[float, float, float]:
    """The verdict's seconds; then the peak memory of an observed run, and of any run, over a plain one's."""
    sample = Sample("chain", framework, "rounding", BODIES[framework].format(size=size, steps=steps))
    report = parse_report(sample.report)
    plain = plain_peak_mb(sample, environment_for(report).python)
    with CountingRunner() as runner:
        taken = seconds(lambda: triage_report(report, runner=runner))
    return taken, runner.results[0].peak_mb / plain, max(result.peak_mb for result in runner.results) / plain


def main() -> None:
    print("| Ten times the | Verdict | Ratio | Memory observed / plain | Any run / plain |\n" + "|---" * 5 + "|")
    for framework in BODIES:
        for grown, pair in PAIRS.items():
            (small, _, _), (large, observed, most) = (cost(framework, *each) for each in pair)
            times = f"{small:.1f} s to {large:.1f} s | {large / small:.1f}"
            print(f"| {grown}, {framework} | {times} | {observed:.1f} | {most:.1f} |", flush=True)


if __name__ == "__main__":
    main()
