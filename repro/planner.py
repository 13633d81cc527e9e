"""Alternates between judging the runs so far and making those that the judgement lacks."""

from collections.abc import Callable

from repro.causes.conclusion import conclude, unrunnable
from repro.causes.diagnosis import diagnose
from repro.experiment.cell import UNOBSERVED, Cell
from repro.experiment.evidence import Evidence
from repro.experiment.lab import Lab
from repro.experiment.run import Run
from repro.experiment.symptom.raised import is_failed_check
from repro.sandbox.protocol import Ending
from repro.verdict import Verdict

MAX_LABELS_SHOWN = 3
FIRST_RUN_RETRIES = 3


def investigate(lab: Lab, view: Callable[[], Evidence], progress: Callable[[str], None]) -> tuple[Verdict, Evidence]:
    """`view` gives a fresh look at the lab's runs."""
    wanted, retries = [Cell()], FIRST_RUN_RETRIES
    while wanted and lab.seconds_left > 0:
        progress("Running " + _describe(wanted))
        lab.run_all(wanted)
        first = lab.runs.get(Cell())
        if first and first.ending is not Ending.FINISHED:
            return unrunnable(view(), first), view()
        if first and first.raised and retries and _may_be_the_race(view(), first):
            del lab.runs[Cell()]
            wanted, retries = [Cell()], retries - 1
            continue
        wanted = diagnose(view(), enough_wanted=lab.width).wanted
        if first and first.raised and UNOBSERVED not in lab.runs:  # the error may be the probe's own
            wanted = [*wanted, UNOBSERVED]
    evidence = view()
    return conclude(evidence, diagnose(evidence)), evidence


def _may_be_the_race(evidence: Evidence, first: Run) -> bool:
    """A race can also end a run with an error that the reporter never saw."""
    report = evidence.report
    unseen = not any(claim.raised for claim in report.claims) and not is_failed_check(first.raised, report.script or "")
    return report.intermittent and unseen


def _describe(cells: list[Cell]) -> str:
    labels = list(dict.fromkeys("the operator audit" if cell.audit else cell.label for cell in cells))
    return "; ".join(labels[:MAX_LABELS_SHOWN]) + ("; …" if len(labels) > MAX_LABELS_SHOWN else "")
