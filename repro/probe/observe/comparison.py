"""Measures, at full precision, two values that the script compares."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..formats import FORMATS, Array, largest_magnitude

# Spread over the whole tensor, so that the host can set one run's values against another's.
SAMPLE_SIZE = 256


def describe_comparison(left: tuple[Array, str] | None, right: tuple[Array, str] | None) -> dict[str, Any] | None:
    if left is None or right is None or left[0].size != right[0].size or not left[0].size:
        return None
    float_types = [name for name in (left[1], right[1]) if name in FORMATS]
    if not float_types:
        return None
    first, second = (side[0].astype(np.float64).ravel() for side in (left, right))
    with np.errstate(all="ignore"):
        differences = np.abs(first - second)
    differences[(first == second) | (np.isnan(first) & np.isnan(second))] = 0
    differences[np.isnan(differences)] = np.inf
    step = max(1, first.size // SAMPLE_SIZE) | 1
    return {
        "dtype": max(float_types, key=lambda name: FORMATS[name].roundoff),
        "gap": float(differences.max()),
        "scale": max(largest_magnitude(first), largest_magnitude(second)),
        "left": first[::step][:SAMPLE_SIZE].tolist(),
        "right": second[::step][:SAMPLE_SIZE].tolist(),
    }
