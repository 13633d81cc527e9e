"""The ways in which printed rows can be wrong, each measurable in the pasted output and in any run."""

import itertools
import math
from dataclasses import dataclass, replace
from enum import Enum, auto

from repro.experiment.symptom.alignment import Pasted, Rows
from repro.experiment.symptom.printed import RowKey, distance, magnitude

MAX_PAIRED_ROWS = 24


class Kind(Enum):
    EXPECTED = auto()  # a row differs from the reporter's expected row
    GAP = auto()  # rows that print a difference are not zero
    NOT_FINITE = auto()
    CPU = auto()  # a row differs from what the same statement prints on the CPU
    TRUTH = auto()  # a printed check has the reported truth value
    PAIR = auto()  # two rows of one shape differ
    CONSTANT = auto()  # a row differs from a value that the prose names


# These say that a row is wrong. The others are guesses at what should agree, which a cure bears out.
DEFINITE = (Kind.EXPECTED, Kind.GAP, Kind.NOT_FINITE, Kind.CPU)


@dataclass(frozen=True)
class Discrepancy:
    kind: Kind
    keys: tuple[RowKey, ...]
    target: tuple[float, ...] = ()
    reported: float | None = None

    def measure(self, rows: Rows, on_cpu: Rows) -> float:
        values = [rows[key].values for key in self.keys]
        if self.kind is Kind.GAP:
            return max(distance(row, (0.0,)) for row in values)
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


def candidates(pasted: Pasted, rows: Rows, ours: Rows) -> list[Discrepancy]:
    """All that could be wrong with `rows`. `ours` tells which rows print a gap."""
    numeric = {key: row for key, row in rows.items() if row.kind != "truth"}
    found = [Discrepancy(Kind.EXPECTED, (key,), row.values) for key, row in pasted.expected.items() if key in rows]
    gaps = tuple(key for key in numeric if ours[key].gap and key not in pasted.expected)
    for kind in ("real", "count"):
        keys = tuple(key for key in gaps if ours[key].kind == kind)
        found += [Discrepancy(Kind.GAP, keys)] if keys else []
    found += [Discrepancy(Kind.NOT_FINITE, (key,)) for key in numeric if key not in pasted.expected]
    found += [Discrepancy(Kind.CPU, (key,)) for key in pasted.on_cpu if key in numeric]
    found += [Discrepancy(Kind.TRUTH, (key,), row.values) for key, row in rows.items() if row.kind == "truth"]
    paired = [key for key in numeric if key not in gaps][-MAX_PAIRED_ROWS:]
    for first, second in itertools.combinations(paired, 2):
        if len(rows[first].values) == len(rows[second].values):
            found.append(Discrepancy(Kind.PAIR, (first, second)))
    for constant, key in itertools.product(pasted.constants, paired):
        if len(constant) in (1, len(rows[key].values)):
            found.append(Discrepancy(Kind.CONSTANT, (key,), constant))
    return found


def present_in(found: list[Discrepancy], rows: Rows, on_cpu: Rows) -> list[Discrepancy]:
    """Those that `rows` have, each with its size there."""
    sized = [replace(each, reported=each.measure(rows, on_cpu)) for each in found]
    return [each for each in sized if each.reported]
