"""Runs a report's experiment again on a real GPU."""

import contextlib

from repro.engine import Progress, run_experiment
from repro.environments.environment import EnvironmentUnavailableError
from repro.frameworks.base import release_of
from repro.frameworks.registry import framework_for
from repro.hardware.builds import gpu_build
from repro.hardware.card import Card
from repro.hardware.merge import merge
from repro.hardware.real import OnGpu
from repro.intake.report import Report
from repro.options import Options
from repro.sandbox.local import LocalRunner
from repro.sandbox.protocol import Runner, SandboxUnavailableError
from repro.verdict import Confidence, Outcome, Verdict


def wants_gpu(report: Report, verdict: Verdict, options: Options) -> bool:
    ran = verdict.outcome in (Outcome.EMULATED, Outcome.NEEDS_GPU, Outcome.REPRODUCED, Outcome.NOT_REPRODUCED)
    settled = any(cause.confidence is Confidence.CONFIRMED for cause in verdict.causes)
    return ran and (options.device == "gpu" or ((options.device or report.device) == "gpu" and not settled))


def confirm_on_gpu(
    report: Report,
    verdict: Verdict,
    card: Card,
    options: Options,
    *,
    runner: Runner | None = None,
    progress: Progress | None = None,
) -> Verdict:
    """The CPU's verdict with the GPU's merged in. A failure on the GPU leaves the first answer standing."""
    report = report.model_copy(update={"script": verdict.script or report.script})
    try:
        python = options.python or gpu_build(report.framework or "numpy", report.reported_version).python
        with contextlib.nullcontext(runner) if runner else LocalRunner() as active:
            on_gpu = options.model_copy(update={"python": python})
            found = run_experiment(report, on_gpu, active, progress or (lambda _: None), OnGpu(framework_for(report)))
    except (EnvironmentUnavailableError, SandboxUnavailableError) as error:
        found = Verdict(outcome=Outcome.ERROR, summary=str(error))
    if report.reported_version and release_of(report.reported_version) != release_of(found.ran_version):
        likely = {"confidence": Confidence.LIKELY}
        causes = [
            each.model_copy(update=likely) if each.confidence is Confidence.CONFIRMED else each for each in found.causes
        ]
        found = found.model_copy(update={"causes": tuple(causes)})
    return merge(verdict, found, card, report)
