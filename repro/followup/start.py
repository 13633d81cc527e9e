"""Starts a follow-up from a stored verdict."""

import contextlib
import time
from collections.abc import Callable

from repro.engine import with_settings
from repro.followup.wanted import explain_no_follow_up, wants_follow_up
from repro.frameworks.base import release_of
from repro.intake.report import Report
from repro.options import Options
from repro.sandbox.local import LocalRunner
from repro.sandbox.protocol import Runner
from repro.verdict import Verdict

# Nobody asked for the newest release to be tried, so nobody should wait long for it.
UNASKED_SECONDS = 30


def follow_up(
    report: Report,
    verdict: Verdict,
    options: Options,
    *,
    runner: Runner | None = None,
    progress: Callable[[str], None] | None = None,
) -> Verdict:
    """The verdict with what was found in `options.seconds`. What goes wrong becomes a note, and is not raised."""
    if not wants_follow_up(verdict, options):
        return explain_no_follow_up(verdict, options)
    if not (options.bisect or options.minimize):
        options = options.model_copy(update={"seconds": min(options.seconds, UNASKED_SECONDS)})
    # Most verdicts never get here, and need not pay for these imports.
    from repro.followup.bench import Bench
    from repro.followup.steps import Steps

    started = time.monotonic()
    report, options = _as_run(report, verdict, options), with_settings(options)
    with contextlib.nullcontext(runner) if runner else LocalRunner() as active:
        steps = Steps(Bench(report, options, active, progress or (lambda _: None)), verdict)
        steps.take()
    seconds = round(verdict.seconds + time.monotonic() - started, 1)
    return steps.verdict.model_copy(update={"seconds": seconds})


def _as_run(report: Report, verdict: Verdict, options: Options) -> Report:
    """The verdict may be of one of the report's other scripts or releases."""
    for version in report.environment.other_versions:
        if release_of(version) == release_of(verdict.ran_version):
            report = report.model_copy(
                update={"environment": report.environment.model_copy(update={"version": version})}
            )
    if verdict.script != report.script:
        claims = tuple(claim.model_copy(update={"line": None}) for claim in report.claims)
        report = report.model_copy(update={"script": verdict.script, "claims": claims, "echo_lines": ()})
    return report.model_copy(update={"device": options.device or report.device})
