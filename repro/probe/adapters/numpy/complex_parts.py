"""The auditor holds a complex array as pairs of reals, on a last axis."""

from __future__ import annotations

import numpy as np

from ...formats import FORMATS, Array

PRODUCT_ROUNDOFFS = 4


def joined(pairs: Array) -> Array:
    """Without arithmetic: `real + 1j * imaginary` loses the sign of a zero, and makes a NaN of an inf."""
    values = np.empty(pairs.shape[:-1], np.promote_types(pairs.dtype, np.complex64))
    values.real, values.imag = pairs[..., 0], pairs[..., 1]
    return values


def within_modulus(truth: Array, got: Array, dtype: str) -> Array:
    """`truth`, with `got` where that is as good. A product's part may cancel, and is only as exact as the modulus."""
    modulus = np.hypot(truth[..., :1], truth[..., 1:])
    is_close = np.abs(got - truth) < PRODUCT_ROUNDOFFS * FORMATS[dtype].roundoff * modulus
    return np.where(is_close & np.isfinite(modulus), got, truth)
