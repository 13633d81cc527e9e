"""How far rounding alone may move an operator's result."""

from __future__ import annotations

from typing import Callable, Sequence

import numpy as np

from ..formats import FORMATS, Array, largest_magnitude, round_to

# Roundoffs allowed to any operator, since vectorised exp, tanh and the like are not correctly rounded.
# Half-precision kernels compute those in float32, and so need fewer.
BASE_ROUNDOFFS = {"bfloat16": 4, "float16": 8}
DEFAULT_BASE_ROUNDOFFS = 64
# A worst-case bound on a long sum excuses any answer. Past this, only replaying the arithmetic does.
LARGEST_EXCUSED = 0.01
# Below this the float64 reference is itself the limit.
SMALLEST_ALLOWED = 1e-10
RESIDUE_SLACK = 1000  # a normalisation divides its residue by the root of its epsilon
NUDGE = 2.0**-30
VECTOR_LANES = (4, 8, 16)
MIN_TERMS_FOR_LANES = 1000
MAX_REPLAYED_TERMS = 2_000_000


def allowed_error(dtype: str, terms: int) -> float:
    roundoff = FORMATS[dtype].roundoff
    base = roundoff * BASE_ROUNDOFFS.get(dtype, DEFAULT_BASE_ROUNDOFFS)
    return max(SMALLEST_ALLOWED, base, min(base + roundoff * terms, LARGEST_EXCUSED))


def errors(got: Array, truth: Array, scale: Array | float) -> Array:
    """Per element, relative to `scale`; inf where only one side is finite."""
    got = got.astype(np.float64).reshape(truth.shape)
    found = np.array(np.abs(got - truth) / np.maximum(scale, np.finfo(np.float64).tiny))
    found[(got == truth) | (np.isnan(got) & np.isnan(truth))] = 0
    found[np.isnan(found)] = np.inf
    return found


def error_scale(
    function: Callable[[Sequence[Array]], Array],
    inputs: Sequence[Array],
    movable: Sequence[int],
    truth: Array,
    seed: int = 0,
) -> Array | float:
    """The result's size plus its sensitivity to the inputs' last bits, so that cancellation is no fault.

    Each element has its own scale if the operator is elementwise; otherwise all share the largest.
    """
    try:
        return _error_scale(function, inputs, movable, truth, seed, wholes=True)
    except Exception:  # a whole number was the edge of the domain, as 1 is for a probability
        return _error_scale(function, inputs, movable, truth, seed, wholes=False)


def _error_scale(
    function: Callable[[Sequence[Array]], Array],
    inputs: Sequence[Array],
    movable: Sequence[int],
    truth: Array,
    seed: int,
    wholes: bool,
) -> Array | float:
    moved = np.abs(function(_nudged(inputs, movable, NUDGE, seed, wholes)) - truth)
    large = ~(moved < 1e-3 * largest_magnitude(truth) + 1e-3)
    if large.any():
        # A slope moves the result in proportion to the nudge. A step of a function such as floor does not.
        less = np.abs(function(_nudged(inputs, movable, NUDGE / 16, seed, wholes)) - truth)
        moved = np.where(large & ~(np.abs(less * 16 - moved) < 0.1 * moved), 0, moved)
    scale: Array = np.where(np.isfinite(truth), np.abs(truth), 0) + moved / NUDGE
    return scale if _is_elementwise(function, inputs, movable, truth) else largest_magnitude(scale)


def _nudged(inputs: Sequence[Array], movable: Sequence[int], by: float, seed: int, wholes: bool) -> list[Array]:
    random = np.random.RandomState(seed)
    nudged = list(inputs)
    for index in movable:
        # Whole numbers may be indices or labels, which a nudge downwards would change.
        values = inputs[index]
        signs = random.randint(0, 2, values.shape) * 2 - 1
        nudged[index] = values * (1 + by * np.where(values == np.rint(values), (signs > 0) & wholes, signs))
    return nudged


def _is_elementwise(
    function: Callable[[Sequence[Array]], Array], inputs: Sequence[Array], movable: Sequence[int], truth: Array
) -> bool:
    if truth.size < 2 or not movable or any(inputs[index].size not in (1, truth.size) for index in movable):
        return False
    changed = [values.copy() for values in inputs]
    for index in movable:
        if changed[index].size > 1:
            changed[index].flat[::2] = changed[index].flat[::2] * 1.25 + 0.125
    try:
        return bool((errors(function(changed), truth, 1.0).ravel()[1::2] == 0).all())
    except Exception:  # it needs a special kind of matrix
        return False


def lost_beside_one(got: Array, truth: Array, dtype: str, size: float) -> bool:
    """The error is large only because the result is tiny, as where a formula takes 1 from a value near 1."""
    return bool(errors(got, truth, np.abs(truth) + min(size, 1.0)).max() <= 4 * FORMATS[dtype].roundoff)


def is_residue(got: Array, truth: Array, dtype: str, size: float) -> bool:
    """The result should cancel to zero. What is left is small beside the inputs, and all but gone in float64."""
    left, left_wide = largest_magnitude(got), largest_magnitude(truth)
    shrinks = RESIDUE_SLACK * FORMATS["float64"].roundoff / FORMATS[dtype].roundoff
    is_small = left <= RESIDUE_SLACK * FORMATS[dtype].roundoff * size and left < LARGEST_EXCUSED * size
    return bool(np.isfinite(got).all()) and is_small and left_wide <= shrinks * left


def sequential_sums(terms: Array, dtype: str) -> list[float]:
    """What adding the terms one by one in `dtype` gives, with either rounding that kernels use, or in vector lanes."""
    terms = terms[terms != 0]
    if not terms.size:
        return []
    if dtype != "bfloat16":
        sums = [float(np.add.accumulate(terms.astype(dtype), dtype=dtype)[-1])]
        sums += [_add_in_lanes(terms, dtype, lanes) for lanes in VECTOR_LANES if terms.size >= MIN_TERMS_FOR_LANES]
    else:
        sums = [_add_in_order(round_to(terms, dtype), dtype, round)]
    if FORMATS[dtype].fraction_bits < FORMATS["float32"].fraction_bits:
        sums.append(_add_in_order(terms, dtype, int))
    return sums


def _add_in_lanes(terms: Array, dtype: str, lanes: int) -> float:
    rows = np.pad(terms.astype(dtype), (0, -terms.size % lanes), "constant").reshape(-1, lanes)
    return float(np.add.accumulate(rows, dtype=dtype)[-1].sum(dtype=np.float64))


def _add_in_order(terms: Array, dtype: str, to_integer: Callable[[float], int]) -> float:
    from math import frexp, ldexp

    bits, total = FORMATS[dtype].fraction_bits + 1, 0.0
    for term in terms[:MAX_REPLAYED_TERMS].tolist():
        fraction, exponent = frexp(total + term)
        total = ldexp(to_integer(ldexp(fraction, bits)), exponent - bits)
    return total


def replay_gives(got: float, truth: float, weights: Array, values: Array, dtype: str) -> bool:
    """Whether summing `weights * values` in `dtype` lands on `got`. A mean divides once, after its sum."""
    terms = (weights * values).ravel()
    if not np.isfinite(got) or not np.isclose(terms.sum(), truth, rtol=1e-3):
        return False
    sums = sequential_sums(terms, dtype)
    used = weights[weights != 0]
    if used.size and np.allclose(used, used.flat[0], rtol=1e-3):
        sums += [total * used.flat[0] for total in sequential_sums(values[weights != 0], dtype)]
    return any(abs(total - got) <= 0.05 * abs(got - truth) for total in sums)
