"""A report goes in, a verdict comes out."""

import contextlib
import functools
import logging
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from repro.environments.environment import Environment, EnvironmentUnavailableError
from repro.environments.provide import environment_for, own_environment, releases
from repro.experiment.evidence import Evidence
from repro.experiment.lab import Lab
from repro.experiment.records import operator_checks, run_outputs
from repro.frameworks.base import Framework, release_of
from repro.frameworks.registry import framework_for
from repro.intake.report import Report
from repro.options import Options
from repro.planner import investigate
from repro.reading import read_report
from repro.sandbox.local import LocalRunner
from repro.sandbox.protocol import Runner, SandboxUnavailableError
from repro.verdict import Outcome, Verdict

Progress = Callable[[str], None]
NO_SCRIPT = "A short script that shows the problem, in a code block."
MAX_ALTERNATIVES = 2


def triage_report(
    report: Report, options: Options | None = None, *, runner: Runner | None = None, progress: Progress | None = None
) -> Verdict:
    """A fault of the report, the environment or the sandbox becomes the verdict, and is not raised."""
    started = time.monotonic()
    options = with_settings(options or Options())
    if options.device:
        report = report.model_copy(update={"device": options.device})
    if not report.numerical:
        verdict = Verdict(
            outcome=Outcome.NOT_NUMERICAL, summary="No computed value or type is in question, so nothing was run."
        )
    elif report.missing or not report.script:
        verdict = _read_only(report, report.missing or (NO_SCRIPT,))
    else:
        try:
            with contextlib.nullcontext(runner) if runner else LocalRunner() as active:
                verdict = _run_scripts(report, options, active, progress or (lambda _: None))
        except (EnvironmentUnavailableError, SandboxUnavailableError) as error:
            verdict = Verdict(outcome=Outcome.ERROR, summary=str(error))
        except Exception as error:
            logging.getLogger(__name__).exception("The engine failed")
            verdict = Verdict(outcome=Outcome.ERROR, summary=f"The bot itself failed, with `{type(error).__name__}`.")
    about = {
        "framework": report.framework,
        "reported_version": report.reported_version,
        "script": verdict.script or report.script,
        "repairs": report.repairs,
        "seconds": round(time.monotonic() - started, 1),
    }
    return verdict.model_copy(update=about)


def with_settings(options: Options) -> Options:
    folder = os.environ.get("REPRO_MODEL_DIR")
    return options.model_copy(update={"models": Path(folder).resolve()}) if folder and not options.models else options


def _read_only(report: Report, missing: tuple[str, ...]) -> Verdict:
    reading = read_report(report)
    return Verdict(
        outcome=Outcome.NEEDS_INFO,
        summary="Nothing was run.",
        missing=missing,
        causes=reading.causes,
        findings=reading.findings,
        requests=reading.requests,
    )


def _run_scripts(report: Report, options: Options, runner: Runner, progress: Progress) -> Verdict:
    """The next way to run a report is tried only if those before it show nothing."""
    started = time.monotonic()
    verdict = run_experiment(report, options, runner, progress)
    for other, caveats in _other_ways(report, options):
        left = options.seconds - (time.monotonic() - started)
        if verdict.outcome not in (Outcome.NOT_REPRODUCED, Outcome.NEEDS_INFO) or left < options.seconds / 2:
            break
        with contextlib.suppress(EnvironmentUnavailableError):
            second = run_experiment(other, options.model_copy(update={"seconds": left}), runner, progress)
            if second.outcome in (Outcome.REPRODUCED, Outcome.EMULATED):
                return second.model_copy(update={"caveats": second.caveats + caveats})
    return verdict


def _other_ways(report: Report, options: Options) -> Iterator[tuple[Report, tuple[str, ...]]]:
    """A report may offer several scripts, and name several releases without making clear which one is at fault."""
    claims = tuple(claim.model_copy(update={"line": None}) for claim in report.claims)
    for script in report.alternatives[:MAX_ALTERNATIVES]:
        yield report.model_copy(update={"script": script, "claims": claims, "echo_lines": ()}), ()
    for version in _other_releases(report)[:1] if not options.release and not options.python else ():
        caveat = f"The report names {report.reported_version} too, where the symptom did not show."
        environment = report.environment.model_copy(update={"version": version})
        yield report.model_copy(update={"environment": environment}), (caveat,)


def _other_releases(report: Report) -> list[str]:
    try:
        served = set(map(release_of, releases(report))) if report.environment.other_versions else set()
    except EnvironmentUnavailableError:
        return []
    return [version for version in report.environment.other_versions if release_of(version) in served]


def run_experiment(
    report: Report, options: Options, runner: Runner, progress: Progress, framework: Framework | None = None
) -> Verdict:
    def environment_of(release: str | None) -> Environment:
        if options.python:
            return own_environment(options.python, report.framework)
        return environment_for(report, release=release or options.release)

    progress("Preparing the environment")
    environment, framework = environment_of(None), framework or framework_for(report)
    lab = Lab(report, framework, options, runner, environment_of)
    newest = functools.cache(lambda: _newest_release(report))
    verdict, evidence = investigate(
        lab, lambda: Evidence(report, framework, environment, options, lab.runs, newest), progress
    )
    about = {
        "script": report.script,
        "ran_version": environment.version,
        "environment": _describe(environment, report),
        "caveats": verdict.caveats + (environment.notes if environment.stand_in else ()),
        "notes": () if environment.stand_in else environment.notes,
        "outputs": run_outputs(evidence, lab.runs),
        "operator_checks": operator_checks(lab.runs),
    }
    return verdict.model_copy(update=about)


def _newest_release(report: Report) -> str | None:
    try:
        return next(reversed(releases(report, at_hand=True)), None)
    except EnvironmentUnavailableError:
        return None


def _describe(environment: Environment, report: Report) -> str:
    packages = {environment.package: environment.version, "numpy": environment.packages.get("numpy")}
    parts = [f"{name} {version}" for name, version in packages.items() if name and version]
    variables = [f"`{name}={value}`" for name, value in report.environment.variables.items()]
    return ", ".join([*parts, f"Python {environment.python_version}", *variables])
