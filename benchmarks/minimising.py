"""How far `repro run --minimize` shrinks padded reports. Run: make minimising [CASES="mxnet-amp-loss"]"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path

from benchmarks.accuracy import CORPUS
from benchmarks.minimising_padding import padded
from bot.work import Work
from cli.triage import triage
from repro.intake.parse import parse_report
from repro.options import Options

CASES = (
    "jax-softplus-by-hand",
    "mxnet-add-n-towers",
    "mxnet-amp-loss",
    "mxnet-attention-single-head",
    "mxnet-conv-transpose-dilation",
    "mxnet-dense-a100",
    "mxnet-l2normalization-half",
    "mxnet-stacked-rnn",
    "mxnet-take-time-axis",
    "mxnet-two-branch-block",
    "numpy-norm-half",
    "onnxruntime-pad-maxpool",
    "torch-adaptive-max-pool3d-backward",
    "torch-autocast-scores",
    "torch-linear-transposed-input",
    "torch-sinh-tensor-length",
)
FOLLOW_UP_SECONDS = 300
MIN_LINES_BEFORE = 100
MAX_LINES_AFTER = 15
MAX_MEDIAN_SECONDS = 60
MIN_MET = 10


def measure(name: str, keep: Path | None) -> tuple[bool, float]:
    """The time is the whole command's: the first verdict, the newest release, minimising and the regression test."""
    label = json.loads((CORPUS / name / "expect.json").read_text())
    report = padded(parse_report((CORPUS / name / "issue.md").read_text()))
    work = Work(report=report, options=Options(minimize=True), follow_up_seconds=FOLLOW_UP_SECONDS)
    started = time.monotonic()
    verdict = triage(work, lambda _: None).verdict
    seconds = time.monotonic() - started
    if keep:
        (keep / f"{name}.json").write_text(verdict.model_dump_json(indent=2))
    cause, done = verdict.causes[0].id if verdict.causes else "-", verdict.reduction
    if done is None:
        print(f"{name:<36}{cause:<22} not minimised: {verdict.outcome} {' '.join(verdict.follow_up_notes)}", flush=True)
        return False, seconds
    # A reduction is partial unless a full triage of the result gave the same cause.
    met = done.lines_before >= MIN_LINES_BEFORE and done.lines_after <= MAX_LINES_AFTER and not done.partial
    met = met and cause in label["causes"]
    print(
        f"{name:<36}{cause:<22}{done.lines_before:>6}{done.lines_after:>7}{done.candidates:>12}"
        f"{'yes' if verdict.regression_test else 'no':>6}{seconds:>9.0f}{'' if met else '  MISS'}",
        flush=True,
    )
    return met, seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="names of cases in the corpus")
    parser.add_argument("--keep", type=Path, help="a folder for the verdicts")
    arguments = parser.parse_args()
    print(f"{'case':<36}{'cause':<22}before  after  candidates  test  seconds")
    met, seconds = zip(*(measure(name, arguments.keep) for name in arguments.cases), strict=True)
    median = statistics.median(seconds)
    print(f"\n{sum(met)} of {len(met)} shrank to {MAX_LINES_AFTER} lines or fewer, in a median of {median:.0f} s")
    return int(sum(met) < min(MIN_MET, len(met)) or median >= MAX_MEDIAN_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
