"""Symptoms that end the script: a failed check, or an operator's error."""

import math
import re

from repro.experiment.run import Failure, Run, headline
from repro.experiment.symptom.base import Reading, Symptom, compared_gap, fits
from repro.figures import figure
from repro.intake.report import Raised
from repro.sandbox.protocol import Ending
from repro.verdict import State

FAILED_CHECK = "AssertionError"
NUMBER = r"([-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf))"
LARGEST_DIFFERENCE = re.compile(rf"(?:max|greatest) abs\w* diff[a-z ]{{0,40}}[:=]\s*{NUMBER}", re.IGNORECASE)
WORST_PAIR = re.compile(rf"\ba={NUMBER}, b={NUMBER}")
# Times, paths, line numbers and addresses differ between builds of one error.
INCIDENTAL = re.compile(r"\[\d\d:\d\d:\d\d\]|\S*/\S+|0x[0-9a-f]+|\bline \d+|\w+Error:")
SHARED_WORDS = 0.7


def size_in(message: str) -> float | None:
    if found := LARGEST_DIFFERENCE.search(message):
        size = float(found[1])
    elif found := WORST_PAIR.search(message):
        size = abs(float(found[1]) - float(found[2]))
    else:
        return math.inf if re.search(r"(nan|inf) location mismatch", message) else None
    return math.inf if math.isnan(size) else size or None


class FailedCheck(Symptom):
    description = "the script's own check fails"
    unit = "largest difference"

    def __init__(self, pasted: Raised | None, baseline: Run) -> None:
        self.size = size_in(pasted.message) if pasted else None
        self.reported = self._describe(self.size) if pasted else ""
        self._line = baseline.raised.line if baseline.raised and baseline.raised.type == FAILED_CHECK else None

    def _describe(self, size: float | None, verb: str = "fails") -> str:
        return verb if size is None else f"{verb}, {self.unit} {figure(size)}"

    def read(self, run: Run) -> Reading:
        if run.ending is not Ending.FINISHED or (run.raised and run.raised.type != FAILED_CHECK):
            return Reading(State.FAILED, run.trouble)
        if not run.raised:
            gap = max((each.gap for each in run.comparisons), default=None)
            return Reading(State.ABSENT, self._describe(gap, "passes"), gap or 0.0, relative=compared_gap(run))
        size = size_in(run.raised.message)
        if size is None and run.comparisons:
            size = run.comparisons[-1].gap
        same = self._line in (None, run.raised.line) or run.cell.emulated
        same = same and (size is None or self.size is None or fits(size, self.size, run.cell))
        return Reading(
            State.SHOWS if same else State.OTHER,
            self._describe(size),
            size,
            exact=size is not None and self.size is not None and math.isclose(size, self.size, rel_tol=1e-5),
            signature=(run.raised.line, run.raised.message),
            relative=run.comparisons[-1].relative_gap if run.comparisons else None,
        )


class OperatorError(Symptom):
    is_error = True

    def __init__(self, pasted: Raised) -> None:
        self._words = _words(headline(pasted.message, limit=1000))
        self._type = pasted.type
        self.reported = f"raises `{pasted.type}`"
        self.description = f"the script raises `{pasted.type}: {headline(pasted.message)}`"

    def is_same(self, failure: Failure) -> bool:
        if not self._words:
            return failure.type == self._type
        return len(self._words & _words(failure.message)) >= SHARED_WORDS * len(self._words)

    def read(self, run: Run) -> Reading:
        if run.raised and self.is_same(run.raised):
            return Reading(State.SHOWS, f"raises `{run.raised.type}`", exact=True, signature=run.raised.line)
        return Reading(State.FAILED, run.trouble) if run.trouble else Reading(State.ABSENT, "runs to the end")


def _words(message: str) -> set[str]:
    return set(re.findall(r"[a-z]\w+", INCIDENTAL.sub(" ", message).lower()))
