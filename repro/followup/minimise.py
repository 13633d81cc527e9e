"""Shrinks the script, and shows the result only once it has failed in a fresh process."""

import re
from dataclasses import dataclass, replace

from repro.engine import run_experiment
from repro.experiment.run import Failure
from repro.followup.bench import OutOfTimeError
from repro.followup.check.pinning import Pinned
from repro.followup.check.trial import Trial
from repro.followup.reduce.reducer import Reducer
from repro.followup.script import Script, count_lines
from repro.followup.standalone import standalone
from repro.followup.wrapping import wrapped
from repro.intake.report import Claim, Raised
from repro.verdict import Outcome, Reduction

CONFIRMING_SHARE = 0.35
FRESH_REPEAT = 5000
# Runs in the sandbox. The new interpreter has none of the probe's hooks and seeds.
# Intel's OpenMP registers each fork in a variable, and aborts a program that inherits its own registration.
LAUNCHER = """\
import os, subprocess, sys
with open("minimal.py", "w", encoding="utf-8") as file:
    file.write({source!r})
variables = {{name: value for name, value in os.environ.items() if not name.startswith("__KMP")}}
done = subprocess.run([sys.executable, "minimal.py"], env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
print(done.stderr.decode(errors="replace")[-20000:] if done.returncode else "")
"""
FRAME = re.compile(r'File "(?:[^"\n]*/)?minimal\.py", line (\d{1,6})')
EXCEPTION = re.compile(r"^(?:\w+\.)*(\w*(?:Error|Exception))\b", re.MULTILINE)


@dataclass(frozen=True)
class Minimal:
    pinned: Pinned
    source: str  # with a heading
    reduction: Reduction


def minimise(trial: Trial, pinned: Pinned) -> Minimal | None:
    bench = trial.bench
    reducer, partial = Reducer(trial, pinned), False
    try:
        with bench.keeping(bench.seconds_left * CONFIRMING_SHARE):
            reducer.reduce()
    except OutOfTimeError:
        partial = True
    # The cheap judgement of each step can drift to another cause, so earlier stages stand by.
    for script in dict.fromkeys([reducer.best, *reversed(reducer.milestones)]):
        bench.progress(f"Confirming the script of {script.length} lines")
        script = standalone(trial, script)
        with bench.overtime():
            fresh = _fails_afresh(trial, script)
        if not fresh:
            continue
        same = _has_the_same_cause(trial, script)
        if same is not False:
            source = _with_heading(trial, wrapped(script.source))
            triage = "A full triage of it gave the same verdict." if same else "No time was left to triage it in full."
            reduction = Reduction(
                lines_before=count_lines(bench.report.script or ""),
                lines_after=count_lines(source),
                candidates=reducer.candidates,
                partial=partial or not same,
                checks=(fresh, triage),
            )
            return Minimal(replace(pinned, script=script), source, reduction)
    return None


def _with_heading(trial: Trial, source: str) -> str:
    environment, cell = trial.bench.environment(), trial.bench.located(trial.fault.cell, f"#\n{source}")
    setting = f", with {cell.label}" if cell.switches else ", on one core" if cell.one_core else ""
    sometimes = " in some runs" if trial.fault.rate and trial.fault.rate.hits < trial.fault.rate.runs else ""
    return f"# Fails{sometimes} on {environment.package}=={environment.version}{setting}\n{source}"


def _fails_afresh(trial: Trial, script: Script) -> str | None:
    """A sentence for how it was run; None if it did not fail."""
    bench, fault = trial.bench, trial.fault
    needs_probe = fault.cell.switches or fault.shown.trace.substitutions or bench.framework.poses_gpu(bench.report)
    launcher = Script(LAUNCHER.format(source=script.source), 0)
    for repeat in range(FRESH_REPEAT, FRESH_REPEAT + fault.tries):
        run = trial.run(script if needs_probe else launcher, fault.cell.but(repeat=repeat))[0]
        raised = run.raised if needs_probe else _failure_in("".join(each.text for each in run.outputs))
        if trial.is_the_failure(raised, script):
            how = "a fresh process, with the same stand-ins" if needs_probe else "a fresh, plain Python process"
            return f"It failed once more in {how}."
    return None


def _failure_in(stderr: str) -> Failure | None:
    frames = list(FRAME.finditer(stderr))
    exception = EXCEPTION.search(stderr, frames[-1].end()) if frames else None
    if not exception:
        return None
    return Failure(type=exception[1], message=stderr[exception.end() :], line=int(frames[-1][1]))


def _has_the_same_cause(trial: Trial, script: Script) -> bool | None:
    """None if the budget ended before the triage did."""
    bench, cause = trial.bench, trial.fault.cause
    try:
        run = trial.failing(script, tries=trial.fault.tries)
        bench.check_clock()
    except OutOfTimeError:
        return None
    if run is None or run.raised is None:
        return False
    pasted = Claim(text=run.raised.message, raised=Raised(type=run.raised.type, message=run.raised.message))
    report = bench.variant(script.source).model_copy(update={"claims": (pasted,)})
    options = bench.options.model_copy(update={"seconds": max(bench.seconds_left, 1)})
    verdict = run_experiment(report, options, bench.runner, lambda _: None)
    top = next(iter(verdict.causes), None)
    same = (top and top.id) == (cause and cause.id) and verdict.outcome in (Outcome.REPRODUCED, Outcome.EMULATED)
    if top and cause and top.operator and cause.operator and trial.fault.blames_operator:
        same = same and top.operator == cause.operator
    cut_short = verdict.skipped or verdict.outcome is Outcome.ERROR or bench.seconds_left <= 0
    return None if cut_short and not same else same
