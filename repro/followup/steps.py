"""Decides which steps follow a verdict, and shares the budget between them."""

import contextlib
import time
from collections.abc import Callable

from repro.engine import with_settings
from repro.environments.environment import EnvironmentUnavailableError
from repro.environments.provide import releases
from repro.followup.bench import Bench, OutOfTimeError
from repro.followup.fault import find_again
from repro.followup.timeline import fixed_in, trace_releases
from repro.frameworks.base import release_of
from repro.frameworks.registry import framework_for
from repro.intake.report import Report
from repro.options import Options
from repro.sandbox.local import LocalRunner
from repro.sandbox.protocol import Runner, SandboxUnavailableError
from repro.verdict import CauseId, Outcome, Verdict

EXPECTED_BEHAVIOUR = (CauseId.ROUNDING, CauseId.TF32, CauseId.GEMM_MODE)


def wants_follow_up(verdict: Verdict, options: Options) -> bool:
    """Asks no index, so `follow_up` may still find that the release which ran is the newest."""
    if verdict.outcome not in (Outcome.REPRODUCED, Outcome.EMULATED) or not verdict.script:
        return False
    return options.bisect or options.minimize or _newest_is_in_question(verdict, options)


def _newest_is_in_question(verdict: Verdict, options: Options) -> bool:
    is_fault = verdict.outcome is Outcome.REPRODUCED and not any(c.id in EXPECTED_BEHAVIOUR for c in verdict.causes[:1])
    # A report that names no version has run on the newest.
    if not is_fault or verdict.timeline or options.python or not (verdict.reported_version or options.release):
        return False
    newest = release_of(framework_for(Report(numerical=True, framework=verdict.framework)).newest_release)
    return newest is None or newest > (release_of(verdict.ran_version) or ())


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
        return verdict
    started = time.monotonic()
    report, options = _as_run(report, verdict, options), with_settings(options)
    found: dict[str, object] = {}
    notes: list[str] = []
    try:
        with contextlib.nullcontext(runner) if runner else LocalRunner() as active:
            bench = Bench(report, options, active, progress or (lambda _: None))
            if fault := find_again(bench, verdict):
                timeline = trace_releases(bench, fault, releases(report), lambda _: False)
                found = {"timeline": timeline, "fixed_in": fixed_in(timeline)}
    except OutOfTimeError:
        notes.append("The follow-up's time budget ran out.")
    except (EnvironmentUnavailableError, SandboxUnavailableError) as error:
        notes.append(f"The follow-up could not run. {error}")
    seconds = round(verdict.seconds + time.monotonic() - started, 1)
    return verdict.model_copy(update={**found, "follow_up_notes": tuple(notes), "seconds": seconds})


def _as_run(report: Report, verdict: Verdict, options: Options) -> Report:
    """The verdict may be of one of the report's other scripts."""
    if verdict.script != report.script:
        claims = tuple(claim.model_copy(update={"line": None}) for claim in report.claims)
        report = report.model_copy(update={"script": verdict.script, "claims": claims, "echo_lines": ()})
    return report.model_copy(update={"device": options.device or report.device})
