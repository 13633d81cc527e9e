"""Two ways to show that a result far out of bounds is still rounding, by moving the inputs' last bits."""

from __future__ import annotations

import contextlib
from typing import Any, Sequence

import numpy as np

from ..formats import FORMATS, Array, largest_magnitude
from .bounds import errors
from .call import Call

DRAWS = 6
MANY_ROUNDOFFS = 1000
ALIKE = 30  # times


def _jittered(call: Call, inputs: Sequence[Array], seed: int) -> list[Array]:
    random, moved = np.random.RandomState(seed), list(inputs)
    for index in call.float_inputs:
        direction = call.along(index, np.asarray(random.uniform(-1, 1, moved[index].shape)))
        moved[index] = moved[index] * (1 + direction * FORMATS[call.working_type].roundoff)
    return moved


def spread_over_last_bits(call: Call, inputs: Sequence[Array], exact: Any, truth: Array) -> float:
    """At a singular matrix the result has no slope to go by. One roundoff in the input shows what is left of it."""
    spread = 0.0
    for seed in range(DRAWS if np.isfinite(call.outputs[0]).all() else 0):
        with contextlib.suppress(Exception):
            spread = max(spread, largest_magnitude(exact(_jittered(call, inputs, seed)) - truth))
    return 2 * spread


def loses_alike_in_float64(call: Call, inputs: Sequence[Array], truth: Array) -> bool:
    """The float64 kernel errs by as many of its own roundoffs. So the algorithm cancels, and no kernel is broken."""
    with contextlib.suppress(Exception):
        moved = _jittered(call, inputs, 0)  # products of narrow values are exact in float64
        second = call.reference(moved)
        second = call.formula(moved) if second is None else second
        if second is not None and not np.ma.is_masked(second) and call.working_type != "float64":
            size, second = largest_magnitude(truth), np.asarray(second).reshape(truth.shape)
            narrow = errors(call.outputs[0], truth, size).max() / FORMATS[call.working_type].roundoff
            wide = errors(call.compute(moved, wide=True)[0], second, size).max() / FORMATS["float64"].roundoff
            return bool(wide > MANY_ROUNDOFFS and narrow / ALIKE < wide < narrow * ALIKE)
    return False
