"""The ways in which printed rows can be wrong, each measurable in the pasted output and in any run."""

import itertools
import math
import re
from dataclasses import dataclass, replace
from enum import Enum, auto

from repro.experiment.symptom.alignment import Pasted, Rows
from repro.experiment.symptom.printed import PrintedRow, RowKey, distance, magnitude

MAX_PAIRED_ROWS = 24
# Two halves of a row that are ever this close, or are labelled so, were printed to be compared.
CLOSE_COLUMNS = 0.05
REFERENCE_WORDS = frozenset(("expected", "want", "ref", "reference", "exact", "numpy", "cpu", "eager"))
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


@dataclass(frozen=True)
class Discrepancy:
    kind: Kind
    keys: tuple[RowKey, ...]
    target: tuple[float, ...] = ()
    reported: float | None = None
    columns: tuple[tuple[int, ...], ...] = ()  # of a gap: the values of each row that are differences

    def worst_key(self, rows: Rows) -> RowKey:
        """Of a gap, or of columns."""
        return max(zip(self._by_row(rows), self.keys, strict=True))[1]

    def _by_row(self, rows: Rows) -> list[float]:
        values = [rows[key].values for key in self.keys]
        if self.kind is Kind.COLUMNS:
            return list(map(_between_halves, values))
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
        other = (
            values[1]
            if self.kind is Kind.PAIR
            else on_cpu[self.keys[0]].values
            if self.kind is Kind.CPU
            else self.target
        )
        return distance(values[0], other) / (magnitude(values[0], other) or 1)


def _between_halves(row: tuple[float, ...]) -> float:
    row = row[len(row) % 2 :]  # the first of three is the input
    half = len(row) // 2
    return distance(row[:half], row[half:]) / (magnitude(row) or 1)


def _names_a_reference(row: PrintedRow) -> bool:
    """With a label for each side. One label in front names the whole row."""
    return bool(row.words & REFERENCE_WORDS and LABEL_AFTER_A_NUMBER.search(row.text))


def columns_in(rows: Rows, within: float = CLOSE_COLUMNS) -> list[Discrepancy]:
    """As from `print(ours, theirs)`, where each is a number or an array."""
    by_statement: dict[int, list[RowKey]] = {}
    for key, row in rows.items():
        two_arrays = row.arrays == 2 and len(row.values) % 2 == 0
        if row.kind == "real" and (two_arrays or (not row.arrays and len(row.values) in (2, 3))):
            by_statement.setdefault(key[0], []).append(key)
    return [
        Discrepancy(Kind.COLUMNS, tuple(keys))
        for keys in by_statement.values()
        if any(_between_halves(rows[key].values) < within or _names_a_reference(rows[key]) for key in keys)
    ]


def candidates(pasted: Pasted, rows: Rows, ours: Rows) -> list[Discrepancy]:
    """All that could be wrong with `rows`. `ours` tells which rows print a gap."""
    numeric = {key: row for key, row in rows.items() if row.kind != "truth"}
    found = [Discrepancy(Kind.EXPECTED, (key,), row.values) for key, row in pasted.expected.items() if key in rows]
    # A difference of which the reporter expected more is a result, such as a loss.
    wanted = max(map(magnitude, pasted.constants), default=0) if len(numeric) == 1 else 0
    results = {*pasted.expected, *(key for key, row in numeric.items() if wanted > magnitude(row.values) > 0)}
    gaps = tuple(key for key in numeric if ours[key].gap and key not in results)
    for kind in ("real", "count"):
        keys = tuple(key for key in gaps if ours[key].kind == kind)
        found += [Discrepancy(Kind.GAP, keys, columns=tuple(ours[key].gap_columns for key in keys))] if keys else []
    found += [Discrepancy(Kind.NOT_FINITE, (key,)) for key in numeric if key not in pasted.expected]
    found += [Discrepancy(Kind.CPU, (key,)) for key in pasted.on_cpu if key in numeric]
    found += [Discrepancy(Kind.TRUTH, (key,), row.values) for key, row in rows.items() if row.kind == "truth"]
    paired = [key for key in numeric if key not in gaps][-MAX_PAIRED_ROWS:]
    columns = columns_in({key: rows[key] for key in paired})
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
    sized = [replace(each, reported=each.measure(rows, on_cpu)) for each in found]
    return [each for each in sized if each.reported]
