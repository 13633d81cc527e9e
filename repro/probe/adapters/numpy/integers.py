"""Notices integer arithmetic that wraps around, and does it again with room to spare."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from .calls import GEMMS, PLAIN_ARRAYS, Operation

CAN_WRAP = GEMMS | frozenset(
    """absolute add convolve correlate cumprod cumsum diff kron matrix_power mean multiply negative outer polyval power
    prod ptp cross nansum nanprod nancumsum ediff1d lcm add.accumulate multiply.accumulate add.outer subtract.outer
    multiply.outer square subtract sum trace add.reduce multiply.reduce""".split()  # noqa: SIM905
)
# Their result is a float, but they add or subtract the integers first.
WRAP_INSIDE = ("trapezoid", "trapz", "percentile", "quantile", "nanpercentile", "nanquantile")


def unwrapped(operation: Operation, result: Any) -> Any:
    """The true result, if `result` wrapped around; else None."""
    if operation.name in WRAP_INSIDE:
        return _from_floats(operation, result)
    is_integer = isinstance(result, PLAIN_ARRAYS) and result.dtype.kind in "iu"
    if not is_integer or operation.name not in CAN_WRAP or operation.writes_in_place:
        return None
    try:
        with np.errstate(all="ignore"):
            rough = np.asarray(_run_in(operation, np.float64), dtype=np.float64)
            # A wrap moves a value by a multiple of 2 ** bits, which float64's own rounding cannot.
            least = 2.0 ** (8 * result.dtype.itemsize - 1)
            if operation.name == "mean":  # which divides the wrap, and truncates
                least = max(2, least * result.size / np.size(operation.arguments[0]))
            if not (np.abs(rough - result) >= least).any():
                return None
            return _run_in(operation, np.int64 if np.abs(rough).max() < 2.0**62 else object)
    except (TypeError, ValueError, OverflowError):
        return None


def _from_floats(operation: Operation, result: Any) -> Any:
    if not any(array.dtype.kind in "iu" for array in operation.arrays):
        return None
    with contextlib.suppress(TypeError, ValueError), np.errstate(all="ignore"):
        true_result = _run_in(operation, np.float64)
        if not np.allclose(result, true_result, rtol=0.01, atol=0.5, equal_nan=True):
            return true_result
    return None


def _run_in(operation: Operation, dtype: Any) -> Any:
    def cast(array: Any) -> Any:
        return np.asarray(array).astype(dtype) if array.dtype.kind in "iu" else array

    wide = operation.changed(cast, **({"dtype": dtype} if "dtype" in operation.keywords else {}))
    if not operation.arrays:
        wide.arguments = (cast(np.asarray(wide.arguments[0])), *wide.arguments[1:])
    return wide.run()
