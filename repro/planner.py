"""Alternates between judging the runs so far and making those that the judgement lacks."""

from collections.abc import Callable

from repro.causes.conclusion import conclude, unrunnable
from repro.causes.diagnosis import diagnose
from repro.experiment.cell import Cell
from repro.experiment.evidence import Evidence
from repro.experiment.lab import Lab
from repro.sandbox.protocol import Ending
from repro.verdict import Verdict

MAX_LABELS_SHOWN = 3


def investigate(lab: Lab, view: Callable[[], Evidence], progress: Callable[[str], None]) -> Verdict:
    """`view` gives a fresh look at the lab's runs."""
    wanted = [Cell()]
    while wanted and lab.seconds_left > 0:
        progress("Running " + _describe(wanted))
        lab.run_all(wanted)
        first = lab.runs.get(Cell())
        if first and first.ending is not Ending.FINISHED:
            return unrunnable(view(), first)
        wanted = diagnose(view(), enough_wanted=lab.width).wanted
    evidence = view()
    return conclude(evidence, diagnose(evidence))


def _describe(cells: list[Cell]) -> str:
    labels = list(dict.fromkeys("the operator audit" if cell.audit else cell.label for cell in cells))
    return "; ".join(labels[:MAX_LABELS_SHOWN]) + ("; …" if len(labels) > MAX_LABELS_SHOWN else "")
