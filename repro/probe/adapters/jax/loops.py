"""Finds the passes of a compiled loop that are worth checking, since checking all would take too long."""

from __future__ import annotations

import itertools
from typing import Any, Iterator, Sequence

import numpy as np

from ...formats import FORMATS
from .programs import bind, evaluate, is_concrete, scan_counts, to_numpy, type_name

LOOPS = ("scan", "while")
MAX_PASSES = 3000


def body_of(equation: Any) -> Any:
    return equation.params["jaxpr" if equation.primitive.name == "scan" else "body_jaxpr"]


def passes(equation: Any, inputs: Sequence[Any]) -> Iterator[tuple[list[Any], bool]]:
    """Each pass's inputs, and whether it turns a carried value into zero, NaN or inf."""
    given, is_scan = equation.params, equation.primitive.name == "scan"
    first = 0 if is_scan else given["cond_nconsts"]
    constants, carried = scan_counts(equation) if is_scan else (given["body_nconsts"], len(equation.outvars))
    start, end = first + constants, first + constants + carried
    carry, sequences = list(inputs[start:end]), inputs[end:]
    for index in range(given["length"]) if is_scan else itertools.count():
        if not is_scan and not np.any(evaluate(given["cond_jaxpr"], [*inputs[:first], *carry], bind)[0]):
            return
        items = [each[-1 - index if given["reverse"] else index] for each in sequences]
        arguments = [*inputs[first:start], *carry, *items]
        before, carry = carry, evaluate(body_of(equation), arguments, bind)[:carried]
        yield arguments, count_lost(carry) > count_lost(before)


def count_lost(values: Sequence[Any]) -> int:
    arrays = [to_numpy(each) for each in values if is_concrete(each) and type_name(each) in FORMATS]
    return sum(int(((each == 0) | ~np.isfinite(each)).sum()) for each in arrays)
