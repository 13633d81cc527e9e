"""The interface of a symptom."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from repro.experiment.cell import Cell
from repro.experiment.run import ROUNDOFF, Run
from repro.verdict import State

# How far a size may be from the reporter's. Emulation gets less room, since some mode will fit anything.
REAL_FACTOR = 10
EMULATED_FACTOR = 3
# Two errors this large are the same kind of wrong, whatever their ratio.
GROSS = 0.01
# A gap of more roundoffs than this is not plain rounding without further explanation.
ROUNDING_ROUNDOFFS = {"bfloat16": 8, "float16": 16, "float32": 500, "float64": 1e6}


@dataclass(frozen=True)
class Reading:
    state: State
    text: str = ""
    size: float | None = None  # in the units of `Symptom.size`
    exact: bool = False  # it matches the pasted figures, digit for digit
    signature: Hashable = None  # equal for runs whose relevant output is equal
    relative: float | None = None  # the gap over the size of the values, where known
    from_zero: float | None = None  # the gap itself, where one side is zero and so gives it no scale
    trials: int = 1  # how many tries the script says that it made
    maybe_right: bool = False  # of another result: nothing in the report says for sure that it is wrong


class Symptom:
    description = ""
    reported = ""  # the reporter's figure, as the matrix shows ours
    size: float | None = None  # how large the reporter saw it
    unit = ""  # what a size is, as in "relative gap"
    stated = True  # the report or the script says what is wrong, and it was not inferred from a run
    knows_right = True  # a right result can be told from another wrong one
    is_guess = False  # of which figures should agree; the report names no right ones
    is_error = False  # an exception other than a failed check
    is_about_values = True  # not so an error whose words name no value and no type
    lost_to_zero = False  # zeros stand for values that are too small for the type
    counts_not_finite = False  # its figure counts NaN or inf, or says whether there is any
    needs_audit = False
    across_runs = False  # it is a difference between processes

    def read(self, run: Run) -> Reading:
        raise NotImplementedError

    def read_all(self, runs: Sequence[Run]) -> list[Reading]:
        """Runs of one setting."""
        return [self.read(run) for run in runs]


def fits(size: float, reported: float, cell: Cell) -> bool:
    if math.isinf(size) or math.isinf(reported):
        return size == reported
    if not cell.emulated and min(size, reported) >= GROSS:
        return True
    factor = EMULATED_FACTOR if any(each.emulated and not each.rough for each in cell.switches) else REAL_FACTOR
    return reported / factor <= size <= reported * factor


def narrowest_type(run: Run) -> str:
    used = {dtype for site in run.trace.sites for dtype in site.dtypes} | {each.dtype for each in run.comparisons}
    return max(used & set(ROUNDOFF) or {"float32"}, key=ROUNDOFF.__getitem__)


def rounding_level(run: Run) -> float:
    """The largest relative gap that the run's narrowest type explains by itself."""
    dtype = narrowest_type(run)
    return ROUNDOFF[dtype] * ROUNDING_ROUNDOFFS[dtype]


def compared_gap(run: Run, line: int | None = None) -> float | None:
    """The largest relative gap between values that the script compared, on `line` if it compared any there."""
    comparisons = [each for each in run.comparisons if each.line == line] or run.comparisons
    return max((each.relative_gap for each in comparisons), default=None)
