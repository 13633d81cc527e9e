"""Symptoms that end the script: a failed check, or an operator's error."""

import math
import re
from collections.abc import Collection

from repro.experiment.run import Failure, Run, headline
from repro.experiment.symptom.base import Reading, Symptom, compared_gap, fits
from repro.experiment.symptom.printed import rows_of, split_rows
from repro.figures import figure
from repro.intake.report import Raised
from repro.intake.topic import is_numerical_error
from repro.sandbox.protocol import Ending
from repro.verdict import State

CHECK_ERRORS = ("AssertionError", "GradcheckError")
NUMBER = r"([-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf))"
LARGEST_DIFFERENCE = re.compile(rf"(?:max|greatest) abs\w* diff[a-z ]{{0,40}}[:=]\s*{NUMBER}", re.IGNORECASE)
WORST_PAIR = re.compile(rf"\ba={NUMBER}, b={NUMBER}")
# Times, paths, line numbers and addresses differ between builds of one error.
INCIDENTAL = re.compile(r"\[\d\d:\d\d:\d\d\]|\S*/\S+|0x[0-9a-f]+|\bline \d+|\w+Error:")
SHARED_WORDS = 0.7


def size_in(message: str, literals: Collection[float] = ()) -> float | None:
    if found := LARGEST_DIFFERENCE.search(message):
        size = float(found[1])
    elif found := WORST_PAIR.search(message):
        size = abs(float(found[1]) - float(found[2]))
    elif re.search(r"(nan|inf) location mismatch", message):
        return math.inf
    else:
        size = _size_in_own_words(message)
        size = 0 if size in literals else size  # a tolerance, and no measurement
    return math.inf if math.isnan(size) else size or None


def _size_in_own_words(message: str) -> float:
    """Of a script's own one-line message: its difference, its only figure, or the gap between its two. Else 0."""
    rows = [row for row in split_rows(message) if row.kind == "real"] if "\n" not in message.strip() else []
    if not rows or rows[0].arrays:
        return 0
    values = [rows[0].values[index] for index in rows[0].gap_columns] or rows[0].values
    if rows[0].gap or len(values) == 1:
        return abs(values[0])
    return abs(values[0] - values[1]) if len(values) == 2 else 0


def is_failed_check(failure: Failure | None, script: str) -> bool:
    """An assertion, or an error that the script raises itself."""
    if failure is None:
        return False
    line = "".join(script.splitlines()[(failure.line or 0) - 1 : failure.line or 0])
    return failure.type in CHECK_ERRORS or bool(re.search(rf"\braise {re.escape(failure.type)}\b", line))


class FailedCheck(Symptom):
    description = "the script's own check fails"
    unit = "largest difference"

    def __init__(self, pasted: Raised | None, baseline: Run, script: str) -> None:
        self._literals = set(map(float, re.findall(NUMBER, script)))
        self.size = size_in(pasted.message, self._literals) if pasted else None
        self.reported = self._describe(self.size) if pasted else ""
        self._script = script
        self._line = baseline.raised.line if baseline.raised and is_failed_check(baseline.raised, script) else None

    def _describe(self, size: float | None, verb: str = "fails") -> str:
        return verb if size is None else f"{verb}, {self.unit} {figure(size)}"

    def read(self, run: Run) -> Reading:
        if run.ending is not Ending.FINISHED or (run.raised and not is_failed_check(run.raised, self._script)):
            return Reading(State.FAILED, run.trouble)
        if not run.raised:
            gap = max((each.gap for each in run.comparisons), default=None)
            return Reading(State.ABSENT, self._describe(gap, "passes"), gap or 0.0, relative=compared_gap(run))
        size = size_in(run.raised.message, self._literals)
        if size is None and run.comparisons:
            size = run.comparisons[-1].gap
        same = self._line in (None, run.raised.line) or run.cell.emulated
        same = same and (size is None or self.size is None or fits(size, self.size, run.cell))
        # A bare assertion fails alike on any wrong value.
        printed_gaps = repr([row.values for row in rows_of(run.outputs).values() if row.gap])
        return Reading(
            State.SHOWS if same else State.OTHER,
            self._describe(size),
            size,
            exact=size is not None and self.size is not None and math.isclose(size, self.size, rel_tol=1e-5),
            signature=(run.raised.line, run.raised.message, printed_gaps),
            relative=run.comparisons[-1].relative_gap if run.comparisons else None,
        )


class OperatorError(Symptom):
    is_error = True

    def __init__(self, pasted: Raised, is_about_values: bool = True) -> None:
        self._words = _words(headline(pasted.message, limit=1000))
        self._type, self.is_about_values = pasted.type, is_about_values and is_numerical_error(pasted)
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
