"""The ways in which printed rows can be wrong, each measurable in the pasted output and in any run."""

import itertools
import math
import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

from repro.experiment.symptom.alignment import Pasted, Rows
from repro.experiment.symptom.printed import NUMBER, PrintedRow, RowKey, distance, magnitude, matches

LARGE_COUNT = 2**24
RESIDUE = 1e-6
MAX_PAIRED_ROWS = 24
# Two halves of a row that are ever this close, or are labelled so, were printed to be compared.
CLOSE_COLUMNS = 0.05
REFERENCE_WORDS = frozenset(("expected", "want", "ref", "reference", "exact", "numpy", "cpu", "eager"))
REFERENCE_LIBRARIES = frozenset(("expected", "want", "reference", "numpy", "scipy"))
UNCOMPILED = frozenset(("eager", "plain", "uncompiled"))
COMPILED = frozenset(("compiled", "compile", "inductor", "jit", "jitted", "optimized", "optimised"))
DERIVATIVES = frozenset(("autograd", "autodiff", "analytic", "analytical", "backward"))
QUOTIENTS = frozenset(("difference", "differences", "numeric", "numerical", "fd", "finite"))
STATISTICS = frozenset(("min", "max", "mean", "avg", "average", "median", "std", "var", "sum", "worst", "best", "rms"))
LABEL_AFTER_A_NUMBER = re.compile(r"\d[\s\],;|.()]+[A-Za-z]{2}")


class Kind(Enum):
    EXPECTED = auto()  # a row differs from the reporter's expected row
    GAP = auto()  # rows that print a difference are not zero
    NOT_FINITE = auto()
    CPU = auto()  # a row differs from what the same statement prints on the CPU
    TRUTH = auto()  # a printed check has the reported truth value
    PAIR = auto()  # two rows of one shape differ
    COLUMNS = auto()  # the two halves of one statement's rows differ
    CONSTANT = auto()  # a row differs from a value that the prose names


# These say that a row is wrong. The others are guesses at what should agree, which a cure bears out.
DEFINITE = (Kind.EXPECTED, Kind.GAP, Kind.NOT_FINITE, Kind.CPU)
TWO_SIDED = (Kind.EXPECTED, Kind.CPU, Kind.PAIR, Kind.CONSTANT)


@dataclass(frozen=True)
class Discrepancy:
    kind: Kind
    keys: tuple[RowKey, ...]
    target: tuple[float, ...] = ()
    reported: float | None = None
    columns: tuple[tuple[int, ...], ...] = ()  # of a gap: the values of each row that are differences

    floor: float = 0  # the scale where one side is zero, and so gives none

    def worst_key(self, rows: Rows) -> RowKey:
        """Of a gap, or of columns."""
        return max(zip(self._by_row(rows), self.keys, strict=True))[1]

    def _by_row(self, rows: Rows) -> list[float]:
        values = [rows[key].values for key in self.keys]
        if self.kind is Kind.COLUMNS:
            return [_between_halves(row, self.floor) for row in values]
        pairs = zip(values, self.columns, strict=True)
        return [distance(tuple(row[index] for index in columns if index < len(row)), (0.0,)) for row, columns in pairs]

    def measure(self, rows: Rows, on_cpu: Rows) -> float:
        values = [rows[key].values for key in self.keys]
        if self.kind in (Kind.GAP, Kind.COLUMNS):
            return max(self._by_row(rows))
        if self.kind is Kind.NOT_FINITE:
            return 0.0 if all(math.isfinite(value) for row in values for value in row) else math.inf
        if self.kind is Kind.TRUTH:
            return float(values[0] == self.target)
        sides = self.sides(rows, on_cpu)
        return distance(*sides) / (max(magnitude(*sides), self.floor) or 1)

    def sides(self, rows: Rows, on_cpu: Rows) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Of two things that should agree."""
        first = self.keys[0]
        other = rows[self.keys[1]] if self.kind is Kind.PAIR else on_cpu[first] if self.kind is Kind.CPU else None
        return rows[first].values, other.values if other else self.target

    def sized(self, rows: Rows, on_cpu: Rows) -> Self:
        sides = self.sides(rows, on_cpu) if self.kind in TWO_SIDED else ()
        floor = min(1.0, magnitude(*sides)) if not all(map(any, sides)) else 0
        if self.kind is Kind.COLUMNS:  # two residues of zero are not far apart
            floor = RESIDUE * min(magnitude(rows[key].values[len(rows[key].values) % 2 :]) for key in self.keys)
        return replace(self, reported=self.measure(rows, on_cpu), floor=floor)


def _between_halves(row: tuple[float, ...], floor: float = 0) -> float:
    row = row[len(row) % 2 :]  # the first of three is the input
    half = len(row) // 2
    return distance(row[:half], row[half:]) / (max(magnitude(row), floor) or 1)


def _names_a_reference(row: PrintedRow) -> bool:
    """With a label for each side. One label in front names the whole row."""
    checks_a_slope = row.words & DERIVATIVES and row.words & QUOTIENTS
    return bool((row.words & REFERENCE_WORDS or checks_a_slope) and LABEL_AFTER_A_NUMBER.search(row.text))


def columns_in(rows: Rows, within: float = CLOSE_COLUMNS, ours: Rows | None = None) -> list[Discrepancy]:
    """As from `print(ours, theirs)`, where each is a number or an array. Those that agree in `ours` are such too."""
    by_statement: dict[int, list[RowKey]] = {}
    # Small whole numbers side by side are labels and counts. Large ones may have been through a float, or wrapped.
    large = {key[0] for key, row in rows.items() if min(map(abs, row.values[-2:])) > LARGE_COUNT}
    for key, row in rows.items():
        # One number in front of two arrays is the input, or the step.
        two_arrays = row.arrays == 2 and len(row.values) % 2 in (0, len(NUMBER.findall(row.text.partition("[")[0])))
        if len(row.words & STATISTICS) > 1:
            continue
        is_measured = row.kind == "real" or (row.kind == "count" and key[0] in large)
        if is_measured and (two_arrays or (not row.arrays and len(row.values) in (2, 3))):
            by_statement.setdefault(key[0], []).append(key)
    return [
        Discrepancy(Kind.COLUMNS, tuple(keys))
        for keys in by_statement.values()
        if any(_between_halves(rows[key].values) < within or _names_a_reference(rows[key]) for key in keys)
        or (ours and all(any(ours[key].values) and _between_halves(ours[key].values) < within**2 for key in keys))
    ]


def _is_one_of_two(key: RowKey, rows: Rows, ours: Rows) -> bool:
    """A formula with a subtraction in it, printed beside the result that it should equal."""
    row = rows[key]
    alike = [other for other in rows if other != key and len(rows[other].values) == len(row.values)]
    partners = [rows[other] for other in alike if not ours[other].named_gap and rows[other].kind == row.kind]
    if len(partners) == 1 and partners[0].words & DERIVATIVES and row.words & QUOTIENTS:
        return True
    if ours[key].named_gap or len(partners) != 1 or not magnitude(row.values):
        return False
    # A gap can be as large as the figure beside it by chance, but is then not so in a run that lacks the fault.
    is_healthy_gap = magnitude(ours[key].values) < CLOSE_COLUMNS**2 * magnitude(row.values)
    close = distance(row.values, partners[0].values) < CLOSE_COLUMNS * magnitude(row.values) and not is_healthy_gap
    return close or bool(row.words & REFERENCE_LIBRARIES - partners[0].words)


def _optimised_away(rows: Rows) -> set[RowKey]:
    """A script may measure rounding on purpose. Where only its compiled run finds none, that zero is the complaint."""
    plain = {key for key, row in rows.items() if row.words & UNCOMPILED and row.kind == "real" and any(row.values)}
    compiled = {key for key, row in rows.items() if row.words & COMPILED and not row.words & UNCOMPILED}
    is_lost = plain and compiled and not any(any(rows[key].values) for key in compiled)
    return plain | compiled if is_lost and not any(rows[key].words & COMPILED for key in plain) else set()


def _references(rows: Rows) -> list[RowKey]:
    """Rows that hold what a reference holds. A NaN there is wanted."""
    named = [
        row for row in rows.values() if row.words & REFERENCE_LIBRARIES and not LABEL_AFTER_A_NUMBER.search(row.text)
    ]
    if all(any(matches(row, each) for each in named) for row in rows.values()):
        return []
    return [key for key, row in rows.items() if any(matches(row, each) for each in named)]


def candidates(pasted: Pasted, rows: Rows, ours: Rows) -> list[Discrepancy]:
    """All that could be wrong with `rows`. `ours` tells which rows print a gap."""
    numeric = {key: row for key, row in rows.items() if row.kind != "truth"}
    found = [Discrepancy(Kind.EXPECTED, (key,), row.values) for key, row in pasted.expected.items() if key in rows]
    # A difference of which the reporter expected more is a result, such as a loss.
    wanted = max(map(magnitude, pasted.constants), default=0) if len(numeric) == 1 else 0
    if any(f"- {wanted:g}" in row.text for row in numeric.values()):  # it prints the distance from that number
        wanted = 0
    results = {*pasted.expected, *(key for key, row in numeric.items() if wanted > magnitude(row.values) > 0)}
    results |= {key for key in numeric if ours[key].gap and _is_one_of_two(key, numeric, ours)}
    results |= _optimised_away(numeric)
    gaps = tuple(key for key in numeric if ours[key].gap and key not in results)
    for kind in ("real", "count"):
        keys = tuple(key for key in gaps if ours[key].kind == kind)
        found += [Discrepancy(Kind.GAP, keys, columns=tuple(ours[key].gap_columns for key in keys))] if keys else []
    found += [
        Discrepancy(Kind.NOT_FINITE, (key,)) for key in numeric if key not in {*pasted.expected, *_references(numeric)}
    ]
    found += [Discrepancy(Kind.CPU, (key,)) for key in pasted.on_cpu if key in numeric]
    found += [Discrepancy(Kind.TRUTH, (key,), row.values) for key, row in rows.items() if row.kind == "truth"]
    paired = [key for key in numeric if key not in gaps][-MAX_PAIRED_ROWS:]
    columns = columns_in({key: rows[key] for key in paired}, ours=ours)
    found += columns
    for first, second in itertools.combinations(paired, 2):
        one_table = any(first in each.keys and second in each.keys for each in present_in(columns, rows, {}))
        if len(rows[first].values) == len(rows[second].values) and not one_table:
            found.append(Discrepancy(Kind.PAIR, (first, second)))
    for constant, key in itertools.product(pasted.constants, paired):
        if len(constant) in (1, len(rows[key].values)):
            found.append(Discrepancy(Kind.CONSTANT, (key,), constant))
    return found


def present_in(found: list[Discrepancy], rows: Rows, on_cpu: Rows) -> list[Discrepancy]:
    """Those that `rows` have, each with its size there."""
    sized = [each.sized(rows, on_cpu) for each in found]
    return [each for each in sized if each.reported]
