"""Measures, at full precision, two values that the script compares."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..formats import FORMATS, Array, largest_magnitude

# Spread over the whole tensor, so that the host can set one run's values against another's.
SAMPLE_SIZE = 256
FOLDS = 64
CHUNK_SIZE = 1 << 16  # so that no whole tensor is held in float64


def describe_comparison(left: tuple[Array, str] | None, right: tuple[Array, str] | None) -> dict[str, Any] | None:
    if left is None or right is None or left[0].size != right[0].size or not left[0].size:
        return None
    float_types = [name for name in (left[1], right[1]) if name in FORMATS]
    if not float_types:
        return None
    first, second = (side[0].ravel() for side in (left, right))
    starts = range(0, first.size, CHUNK_SIZE)
    gaps, scales = zip(*(_gap_and_scale(first[at : at + CHUNK_SIZE], second[at : at + CHUNK_SIZE]) for at in starts))
    step = max(1, first.size // SAMPLE_SIZE) | 1
    return {
        "dtype": max(float_types, key=lambda name: FORMATS[name].roundoff),
        "gap": max(gaps),
        "scale": max(scales),
        "left": first[::step][:SAMPLE_SIZE].astype(np.float64).tolist(),
        "right": second[::step][:SAMPLE_SIZE].astype(np.float64).tolist(),
        "folded": [_folded(side) for side in (first, second) if side.size > SAMPLE_SIZE],
    }


def _folded(values: Array) -> list[float]:
    """Sums with fixed random signs. Unlike a sample, they move when any one element does."""
    sums, signs = np.zeros(FOLDS), np.random.RandomState(0).randint(0, 2, min(values.size, CHUNK_SIZE)) * 2 - 1
    for at in range(0, values.size, CHUNK_SIZE):
        chunk = values[at : at + CHUNK_SIZE].astype(np.float64)
        signed = np.where(np.isfinite(chunk), chunk, 0) * signs[: chunk.size]
        sums += np.bincount(np.arange(chunk.size) % FOLDS, signed, FOLDS)
    return list(map(float, sums))


def _gap_and_scale(first: Array, second: Array) -> tuple[float, float]:
    first, second = first.astype(np.float64), second.astype(np.float64)
    with np.errstate(all="ignore"):
        differences = np.abs(first - second)
    differences[(first == second) | (np.isnan(first) & np.isnan(second))] = 0
    differences[np.isnan(differences)] = np.inf
    return float(differences.max()), max(largest_magnitude(first), largest_magnitude(second))
