"""Floating-point formats, and rounding to them as a GPU does: to nearest, ties to even."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    Array = np.ndarray[Any, np.dtype[Any]]
else:
    Array = np.ndarray


class Format(NamedTuple):
    fraction_bits: int
    min_exponent: int
    max_exponent: int

    @property
    def roundoff(self) -> float:
        return 2.0 ** -(self.fraction_bits + 1)

    @property
    def largest(self) -> float:
        return (2 - 2.0**-self.fraction_bits) * 2.0**self.max_exponent

    @property
    def smallest_normal(self) -> float:
        return 2.0**self.min_exponent


FORMATS = {
    "bfloat16": Format(7, -126, 127),
    "float16": Format(10, -14, 15),
    "tf32": Format(10, -126, 127),
    "float32": Format(23, -126, 127),
    "float64": Format(52, -1022, 1023),
}


def round_to(values: Array, name: str) -> Array:
    """The nearest values of the named format, in the array's own type."""
    with np.errstate(all="ignore"):
        if name in ("float16", "float32", "float64"):
            return values.astype(name).astype(values.dtype)
        rounded = _drop_fraction_bits(values.astype(np.float32, copy=False), 23 - FORMATS[name].fraction_bits)
        return rounded.astype(values.dtype, copy=False)


def other_neighbour(exact: Array, name: str) -> Array:
    """Of the two values of a numpy format that enclose each exact one, the farther. A value that fits stays."""
    with np.errstate(all="ignore"):
        nearest = exact.astype(name)
        beyond = np.nextafter(nearest, np.where(exact > nearest, np.inf, -np.inf).astype(name))
        return np.asarray(np.where((exact == nearest) | ~np.isfinite(beyond + nearest), nearest, beyond))


def _drop_fraction_bits(values: Array, count: int) -> Array:
    # These formats share float32's exponent, so a carry out of the fraction is the right next binade, or inf.
    bits = values.view(np.uint32)
    rounded = np.asarray(bits >> np.uint32(count))
    rounded &= np.uint32(1)  # a tie goes up only from an odd value
    rounded += np.uint32((1 << (count - 1)) - 1)
    rounded += bits
    rounded &= np.uint32(0xFFFFFFFF ^ ((1 << count) - 1))
    np.copyto(rounded, bits, where=np.isnan(values))
    return rounded.view(np.float32)


def largest_magnitude(values: Array) -> float:
    """Of the finite values; 0 if there is none."""
    magnitudes = np.abs(values[np.isfinite(values)])
    return float(magnitudes.max()) if magnitudes.size else 0.0
