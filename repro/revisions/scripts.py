"""Runs a report's script on both sides. One side shows the symptom, and both are then held to that same symptom."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from repro.environments.environment import Environment
from repro.experiment.cell import Cell
from repro.experiment.evidence import MAX_COUNTED_RUNS, Anchor, Evidence, RunsNeededError
from repro.experiment.lab import Lab
from repro.experiment.matrix import result_of
from repro.experiment.search import search
from repro.experiment.symptom.base import Symptom
from repro.experiment.tally import Tally
from repro.frameworks.registry import framework_for
from repro.intake.report import Report
from repro.options import Options
from repro.revisions.comparison import Change, Comparison, Count, Line
from repro.revisions.rates import is_significant, judge, p_value
from repro.revisions.request import CannotCompareError
from repro.revisions.sides import Sides
from repro.sandbox.protocol import Ending, Runner
from repro.verdict import State

STEADY_RUNS = 6  # a fault that only comes and goes gives all against none once in 2,000 times at most
FIRST_COUNTED_REPEAT = 1000  # fresh runs, so that those which found the symptom do not also test it
COUNTING_SHARE = 0.2  # of the budget, for each side
HITS_WANTED = 20  # on the failing side, which makes none on the other significant
SUMMARIES = {
    Change.FIXED: "The symptom shows on the base and is gone on the head.",
    Change.STILL_FAILING: "The symptom shows on the base and on the head.",
    Change.NEWLY_BROKEN: "The symptom is absent on the base and shows on the head.",
    Change.NO_CHANGE: "The symptom shows on neither side, so this run is no evidence of a fix.",
    Change.CANNOT_TELL: "The symptom comes and goes, and the counts are too small to tell the sides apart.",
}
Answer = TypeVar("Answer")


@dataclass
class _Side:
    name: str
    evidence: Evidence
    lab: Lab
    progress: Callable[[str], None]
    deadline: float

    def ask(self, question: Callable[[Evidence], Answer]) -> Answer:
        """Makes the runs that the question needs."""
        while True:
            try:
                return question(self.evidence)
            except RunsNeededError as needed:
                if self.lab.seconds_left <= 0 or time.monotonic() > self.deadline:
                    raise CannotCompareError(f"The time budget ran out on the {self.name}.") from None
                self.progress(f"Running the {self.name}: {needed.cells[0].label}")
                self.lab.run_all(needed.cells)

    def find_symptom(self) -> Anchor | None:
        if self.ask(lambda evidence: evidence.baseline).ending is not Ending.FINISHED:
            return None
        return self.ask(search).anchor

    def count(self, cells: list[Cell], symptom: Symptom) -> tuple[Tally, Count]:
        self.evidence.symptom = symptom
        tally = self.ask(lambda evidence: evidence.tally(cells))
        runs = 0 if tally.state is State.INERT else tally.completed
        result = "the setting did not act" if tally.state is State.INERT else result_of(tally, symptom)
        return tally, Count(runs=runs, failures=min(runs, tally.hits), result=result)


def compare_script(
    report: Report, sides: Sides, options: Options, runner: Runner, progress: Callable[[str], None]
) -> Comparison:
    framework, deadline = framework_for(report), time.monotonic() + options.seconds

    def side(name: str, environment: Environment) -> _Side:
        lab = Lab(report, framework, options, runner, lambda _: environment)
        # Searches size themselves by the budget, and each side has half.
        half = options.model_copy(update={"seconds": options.seconds / 2})
        return _Side(name, Evidence(report, framework, environment, half, lab.runs), lab, progress, deadline)

    base, head = side("base", sides.base), side("head", sides.head)
    for witness in (base, head):
        if anchor := witness.find_symptom():
            comparison = _judge_symptom(base, head, witness, anchor)
            break
    else:
        comparison = _without_symptom(base, head)
    caveats = list(dict.fromkeys(base.evidence.baseline.trace.substitutions))
    if framework.poses_gpu(report):
        caveats.append("No GPU ran: a CPU posed as one, so a change to GPU kernels had no effect.")
    return comparison.model_copy(update={"caveats": tuple(caveats)})


def _judge_symptom(base: _Side, head: _Side, witness: _Side, anchor: Anchor) -> Comparison:
    comparison = _count_both(base, head, witness, anchor)
    # Gone on these inputs is not yet gone: the head gets the same search that the base had.
    if comparison.change is Change.FIXED and anchor.steady and (other := head.find_symptom()):
        again = _count_both(base, head, head, other)
        change = Change.STILL_FAILING
        return again.model_copy(
            update={"change": change, "summary": SUMMARIES[change], "lines": comparison.lines + again.lines}
        )
    return comparison


def _count_both(base: _Side, head: _Side, witness: _Side, anchor: Anchor) -> Comparison:
    symptom, steady = witness.evidence.symptom, anchor.steady
    if steady:
        cells = witness.evidence.repeats(anchor.cell, range(STEADY_RUNS))
        (old, before), (new, after) = base.count(cells, symptom), head.count(cells, symptom)
        steady = all(count.failures in (0, count.runs) for count in (before, after))
    if not steady:
        wanted = int(HITS_WANTED * len(anchor.tally.runs) / max(anchor.tally.hits, 1))
        runs = max(HITS_WANTED, min(wanted, MAX_COUNTED_RUNS, witness.evidence.affordable(2 * COUNTING_SHARE)))
        cells = witness.evidence.repeats(anchor.cell, range(FIRST_COUNTED_REPEAT, FIRST_COUNTED_REPEAT + runs))
        (old, before), (new, after) = base.count(cells, symptom), head.count(cells, symptom)
    p = None if steady or not (before.runs and after.runs) else p_value(before, after)
    change = judge(before, after, p)
    if change is Change.NO_CHANGE:  # it did show in the search, so it is rare and not absent
        change = Change.CANNOT_TELL
    summary = SUMMARIES[change]
    for name, tally in (("base", old), ("head", new)):
        if change is not Change.STILL_FAILING and (doubt := _doubt(name, tally)):
            change, summary = Change.CANNOT_TELL, doubt
    findings = [f"Symptom: {symptom.description}."] if symptom.description else []
    if change is Change.STILL_FAILING and is_significant(p):
        findings.append(
            f"It is significantly {'rarer' if after.failures < before.failures else 'commoner'} on the head."
        )
    setting = anchor.cell.label + (f", seed {anchor.cell.seed}" if anchor.cell.seed else "")
    line = Line(setting=setting, base=before, head=after, emulated=anchor.cell.emulated, p_value=p)
    return Comparison(change=change, summary=summary, lines=(line,), findings=tuple(findings))


def _doubt(name: str, tally: Tally) -> str:
    """Only a right result proves a side good. A crash or another wrong value does not."""
    if tally.state is State.INERT:
        return f"The setting that shows the symptom did not act on the {name}."
    if tally.state is State.OTHER:
        return f"On the {name}, the result is neither the symptom nor one known to be right."
    if not tally.hits and tally.completed < len(tally.runs):
        return f"On the {name}, the script {next((run.trouble for run in tally.runs if run.trouble), 'broke off')}."
    return ""


def _without_symptom(base: _Side, head: _Side) -> Comparison:
    old, new = base.evidence.baseline, head.evidence.baseline
    findings = []
    if old.trouble:
        change, summary = Change.CANNOT_TELL, f"On the base, the script {old.trouble}, which is not the symptom."
    elif new.trouble and (new.raised or new.ending is Ending.CRASHED):
        change, summary = Change.NEWLY_BROKEN, f"The script runs on the base. On the head, it {new.trouble}."
    elif new.trouble:
        change, summary = Change.CANNOT_TELL, f"On the head, the script {new.trouble}."
    elif [each.text for each in old.outputs] != [each.text for each in new.outputs]:
        change, summary = Change.CANNOT_TELL, "The sides print different results, and nothing says which is right."
        findings.append("Add an `assert` that fails on the wrong result, and ask again.")
    else:
        change, summary = Change.NO_CHANGE, SUMMARIES[Change.NO_CHANGE]
    pairs = zip(old.outputs, new.outputs, strict=False)
    shown = next(((a.text, b.text) for a, b in pairs if a.text != b.text), ("", ""))
    before, after = (
        Count(
            runs=int(not run.trouble or change is Change.NEWLY_BROKEN),
            failures=int(bool(run.trouble) and change is Change.NEWLY_BROKEN),
            result=run.trouble or (_quoted(text) if text else "runs to the end"),
        )
        for run, text in zip((old, new), shown, strict=True)
    )
    line = Line(setting=Cell().label, base=before, head=after)
    return Comparison(change=change, summary=summary, lines=(line,), findings=tuple(findings))


def _quoted(output: str, limit: int = 80) -> str:
    return "prints `" + " ".join(output.replace("`", "'").split())[:limit] + "`"
