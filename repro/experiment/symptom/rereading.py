"""Other ways to read what is wrong, for when the first reading shows and no cause explains it."""

import re
from collections.abc import Callable, Iterable, Iterator

from repro.experiment.run import Run
from repro.experiment.symptom.alignment import Pasted, Rows, align
from repro.experiment.symptom.audited import OperatorFault
from repro.experiment.symptom.base import GROSS, Symptom
from repro.experiment.symptom.discrepancy import Kind, candidates, present_in
from repro.experiment.symptom.figures import WrongFigures
from repro.experiment.symptom.inexact import inexact_figures, prints_pasted
from repro.experiment.symptom.printed import magnitude, rows_of
from repro.experiment.symptom.varying import VaryingPasses
from repro.intake.report import Report

# Widening changes the bytes that such a script reads, so its float64 run is no reference.
READS_RAW_MEMORY = re.compile(r"ctypes|data_ptr|__array_interface__|frombuffer|stride_tricks\.as_strided|memoryview")
MIN_PASSES = 3
MAX_FALL = 100  # times
NAMES_NOT_FINITE = re.compile(r"\b(?:nan|inf)\b", re.IGNORECASE)


def other_symptoms(
    report: Report, baseline: Run, audited: Callable[[], Run], widened: Iterable[Run], varies: bool
) -> Iterator[Symptom]:
    """Most plausible first. Runs are asked for only as they are needed."""
    rows = rows_of(baseline.outputs)
    pasted = align(report, rows)
    if not pasted.got:
        return
    passes = {(key[:2], row.words) for key, row in pasted.got.items()}
    if (
        (report.intermittent or report.results_differ or varies)
        and len(passes) == 1
        and len({row.values for row in pasted.got.values()}) > 1
    ):
        yield VaryingPasses(list(pasted.got))
    if prints_pasted(pasted.got, rows):
        if report.intermittent and len(pasted.got) == 1 and len(set(next(iter(pasted.got.values())).values)) > 1:
            yield VaryingPasses(list(pasted.got))
        found = present_in(candidates(pasted, pasted.got, rows), pasted.got, pasted.on_cpu)
        # A NaN that the script put in may belong in the result.
        others = [each for each in found if each.kind is not Kind.NOT_FINITE]
        is_gross = any((each.reported or 0) > GROSS for each in others)
        if others and is_gross and others != found and NAMES_NOT_FINITE.search(report.script or ""):
            yield WrongFigures(pasted.got, others, rows)
        if (fault := audited().fault) and not fault.is_marginal and (fault.wrong_in_float64 or fault.phase == "graph"):
            yield OperatorFault(fault, stated=False)
            return
        if len(passes) == 1 and (last := _end_of_a_closing_gap(pasted.got, rows)):
            yield WrongFigures(last, present_in(candidates(Pasted(last), last, rows), last, {}), rows)
    for wide in () if READS_RAW_MEMORY.search(report.script or "") else widened:
        if symptom := inexact_figures(report, pasted, baseline, wide):
            yield symptom
            return


def _end_of_a_closing_gap(pasted: Rows, rows: Rows) -> Rows:
    """A loop's gap that falls and then stays open. A sweep whose last case is healthy is none."""
    keys = sorted(pasted)
    sizes = [magnitude(pasted[key].values) for key in keys]
    stays_open = len(keys) >= MIN_PASSES and sizes[-1] * MAX_FALL >= sizes[0] > 0
    is_closing = all(rows[key].gap and len(pasted[key].values) == 1 for key in keys) and sizes == sorted(
        sizes, reverse=True
    )
    return {keys[-1]: pasted[keys[-1]]} if stays_open and is_closing else {}
