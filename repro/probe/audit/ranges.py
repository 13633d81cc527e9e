"""Whether a wrong result is a matter of the type's range. Each test changes the range, and none of the digits."""

from __future__ import annotations

import contextlib
from typing import Any, Sequence

import numpy as np

from ..formats import FORMATS, Array, largest_magnitude, round_to
from .bounds import errors
from .call import Call, widened

BFLOAT16_IS_RIGHT = 0.1
MENDED = 0.01


def left_range(call: Call, truth: Array, exact: Any) -> bool:
    """The result, or a value that a kernel would form on the way, does not fit, and rescaling changes the error."""
    limits = FORMATS[call.working_type]
    if largest_magnitude(truth) == FORMATS["float64"].largest:  # the kernel's stand-in for inf, in any type
        return False
    if largest_magnitude(truth) > limits.largest or _range_alone_mends(call, truth) or _outgrows_float16(call, truth):
        return True
    if _lost_its_smallest(call, truth, exact):
        return True
    sizes = [largest_magnitude(call.inputs[index]) for index in call.float_inputs]
    powers = [np.nansum(np.abs(call.inputs[index].astype(np.float64)) ** call.degree) for index in call.float_inputs]
    sums = [np.nansum(np.abs(call.inputs[index].astype(np.float64))) for index in call.float_inputs]
    broken = not np.isfinite(call.outputs[0]).all() or bool(((call.outputs[0] == 0) & (truth != 0)).any())
    too_large = max(powers + sums, default=0) > limits.largest or max(sizes, default=0) > np.log(limits.largest)
    too_large |= bool(np.isinf(call.outputs[0]).any()) and call.has_finite_inputs
    too_small = any(0 < size < limits.smallest_normal**0.5 for size in sizes)
    if not broken or not (too_large or too_small):
        return False
    # Zeros may come from terms that cancel. Scaling the inputs apart would cure that too; scaling them alike does not.
    is_finite = np.isfinite(call.outputs[0]).all()
    if is_finite and not too_small and not _rescaling_mends(call, call.float_inputs, exact, alike=True):
        return False
    for index in call.float_inputs:
        if _rescaling_mends(call, [index], exact):
            return True
    return len(call.float_inputs) > 1 and _rescaling_mends(call, call.float_inputs, exact)


def fits_when_scaled(call: Call) -> bool:
    """For an operator with no reference. If halving its input halves its result, a scaled run gives the true one."""
    if len(call.float_inputs) != 1 or not call.has_finite_inputs or not np.isinf(call.outputs[0]).any():
        return False
    index, exponent = call.float_inputs[0], int(np.frexp(call.largest_input)[1])

    def scaled_back(shift: int) -> Array:
        scaled = widened(call)
        scaled[index] = np.ldexp(scaled[index], -shift)
        return np.asarray(np.ldexp(call.compute(scaled, wide=False)[0].astype(np.float64), shift))

    with contextlib.suppress(Exception):
        first, second = (scaled_back(exponent + more)[np.isinf(call.outputs[0])] for more in (-1, 0))
        fits = (np.abs(first) <= FORMATS[call.working_type].largest) & (first != 0)
        return bool(fits.all() and np.allclose(first, second, rtol=MENDED, atol=0))
    return False


def _lost_its_smallest(call: Call, truth: Array, exact: Any) -> bool:
    """Only some rows are so small that their squares vanish. They come right when all is scaled up until they fit."""
    if len(call.float_inputs) != 1:
        return False
    index, got, scaled = call.float_inputs[0], call.outputs[0], widened(call)
    broken = np.isfinite(truth) & (~np.isfinite(got) | ((got == 0) & (truth != 0)))
    smallest = np.abs(scaled[index][scaled[index] != 0]).min(initial=np.inf)
    edge = FORMATS[call.working_type].smallest_normal ** 0.5
    if not broken.any() or not smallest < edge:
        return False
    scaled[index] = round_to(np.ldexp(scaled[index], int(np.frexp(edge / smallest)[1]) + 4), call.dtypes[index])
    with contextlib.suppress(Exception):
        wanted = exact(scaled)
        return bool(errors(call.compute(scaled, wide=False)[0], wanted, np.abs(wanted))[broken].max() < MENDED)
    return False


def _outgrows_float16(call: Call, truth: Array) -> bool:
    """Rescaling cannot mend a count or a constant that does not fit, or a division by a square lost to zero."""
    got = call.outputs[0]
    if call.working_type != "float16" or np.isfinite(got).all() or not np.isfinite(truth).all():
        return False
    limits, inputs = FORMATS["float16"], [call.inputs[index] for index in call.float_inputs]
    if any(each and not 0 < abs(round_to(np.asarray([each]), "float16")[0]) < np.inf for each in call.constants):
        return True
    has_tiny = any(((each != 0) & (np.abs(each) < limits.smallest_normal**0.5)).any() for each in inputs)
    return any(each.size > limits.largest for each in inputs) or bool(has_tiny and np.isinf(got).any())


def _range_alone_mends(call: Call, truth: Array) -> bool:
    """bfloat16 has fewer digits than float16, and more range. This also finds a constant that does not fit."""
    if call.working_type != "float16" or np.isfinite(call.outputs[0]).all():
        return False
    with contextlib.suppress(Exception):
        other = call.compute_in_bfloat16()
        return other is not None and errors(other, truth, largest_magnitude(truth)).max() < BFLOAT16_IS_RIGHT
    return False


def _rescaling_mends(call: Call, indices: Sequence[int], exact: Any, alike: bool = False) -> bool:
    scaled = widened(call)
    for index in indices:
        # A power of two changes no fraction bit, so it cannot change what rounding does.
        exponent = np.frexp(call.largest_input if alike else largest_magnitude(scaled[index]))[1]
        scaled[index] = round_to(np.asarray(np.ldexp(scaled[index], -int(exponent) - 2)), call.dtypes[index])
    with contextlib.suppress(Exception):
        got, truth = call.compute(scaled, wide=False)[0], exact(scaled)
        kept = np.abs(truth) > FORMATS[call.working_type].smallest_normal
        if not np.isfinite(call.outputs[0]).all():  # what brings the largest elements in may push the smallest out
            kept &= ~np.isfinite(call.outputs[0])
        return bool(np.isfinite(got).all() and kept.any() and (got.reshape(truth.shape)[kept] != 0).all())
    return False
