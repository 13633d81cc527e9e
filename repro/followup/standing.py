"""Judges one release. Good is the hard thing to prove, so a release that looks right is questioned further."""

import re
from collections.abc import Callable

from repro.environments.environment import EnvironmentUnavailableError
from repro.experiment.cell import Cell, Role, Switch
from repro.experiment.matrix import result_of
from repro.experiment.run import Run
from repro.experiment.symptom.base import fits
from repro.experiment.tally import Tally
from repro.figures import figure
from repro.followup.bench import Bench
from repro.followup.fault import Fault
from repro.frameworks.base import Situation
from repro.verdict import CauseId, Release, Standing, State

ROUND_GROWTH = 3
INSTALLED_FILE = re.compile(r" \(/[^\s()]+\)|/[^\s()]*/site-packages/")
# Whether the script's values agree with each other under this setting, as they do under the cure.
Agrees = Callable[[Cell], bool]


def judge_release(bench: Bench, fault: Fault, version: str, agrees: Agrees) -> Release:
    try:
        bench.environment(version)
    except EnvironmentUnavailableError as error:
        # The installer's own words would fill the table.
        return Release(version=version, standing=Standing.SKIPPED, result=str(error).partition(". ")[0])
    cell = fault.cell.but(release=version)
    tally = _tally(bench, fault, cell)
    standing, remark = _standing(bench, fault, tally, agrees)
    result = remark or result_of(tally, fault.evidence.symptom)
    return Release(version=version, standing=standing, result=result, runs=len(tally.runs))


def _standing(bench: Bench, fault: Fault, tally: Tally, agrees: Agrees) -> tuple[Standing, str]:
    symptom, cell = fault.evidence.symptom, tally.cell
    if tally.state is State.SHOWS:
        return Standing.BAD if _is_as_large(fault, tally) else Standing.OTHER, ""
    if tally.completed < len(tally.runs):
        return Standing.SKIPPED, _why_not(tally)
    # Another release draws other random numbers, so every figure may move and still be right.
    known_right = tally.state is State.ABSENT and symptom.knows_right
    if not known_right and not agrees(cell):
        return Standing.OTHER, ""
    for switch in _other_paths(bench, fault, tally.runs[0]):
        other = _tally(bench, fault, cell.plus(switch))
        was_right = fault.cure is not None and switch.label in fault.cure.label and switch.role is not Role.POISON
        if other.state is State.SHOWS or (other.state is State.OTHER and not was_right and not agrees(other.cell)):
            return Standing.HIDDEN, f"with {switch.label}: {result_of(other, symptom)}"
    # Two wrong values may agree, too.
    wrong = bench.run(bench.report, [cell.but(audit="values", one_core=False)])[0].fault
    if wrong and (not known_right or (fault.cause and wrong.operator == fault.cause.operator)):
        return Standing.OTHER, f"`{wrong.operator or 'the graph'}` is off by {figure(wrong.error)}"
    return Standing.GOOD, "" if known_right else "other figures, which agree with each other"


def _is_as_large(fault: Fault, tally: Tally) -> bool:
    """The same check may fail for another reason, such as rounding in a release that has the fix."""
    ours, theirs = (
        max((each.relative for each in runs.readings if each.state is State.SHOWS and each.relative), default=None)
        for runs in (fault.anchor.tally, tally)
    )
    return not ours or not theirs or not fault.anchor.steady or fits(theirs, ours, Cell())


def _why_not(tally: Tally) -> str:
    """Without this host's folders, which would also keep equal failures from merging."""
    run, reading = next(pair for pair in zip(tally.runs, tally.readings, strict=True) if pair[1].state is State.FAILED)
    if not run.raised:
        return reading.text
    raised = run.raised.model_copy(update={"message": INSTALLED_FILE.sub("", run.raised.message)})
    return run.model_copy(update={"raised": raised}).trouble


def _other_paths(bench: Bench, fault: Fault, run: Run) -> list[Switch]:
    """The release's own switches: it may have kernels that the reporter's lacks."""
    offered = bench.framework.switches(Situation(bench.report, bench.environment(run.cell.release), run.trace))
    paths = [switch for switch in offered if switch.role is Role.BACKEND]
    if fault.is_caused_by(CauseId.UNINITIALIZED_MEMORY):  # memory that happens to be zero looks like a fix
        paths += [switch for switch in offered if switch.role is Role.POISON][1:2]
    return [switch for switch in paths if switch not in run.cell.switches]


def _tally(bench: Bench, fault: Fault, cell: Cell) -> Tally:
    """Growing rounds, up to the first hit."""
    evidence, count = fault.evidence, min(2, fault.tries)
    while True:
        runs = bench.run(bench.report, evidence.prepared(evidence.repeats(cell, range(count))))
        tally = Tally(cell, tuple(runs), tuple(evidence.symptom.read_all(runs)), proof="")
        if tally.hits or tally.completed < count or count == fault.tries:
            return tally
        count = min(fault.tries, count * ROUND_GROWTH)
