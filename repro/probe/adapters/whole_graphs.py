"""Sets a compiled graph's results against those of its operators run one by one."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from ..audit.bounds import errors
from ..formats import FORMATS, Array, largest_magnitude

# A whole graph compounds its operators' rounding, so only a gross difference counts.
GRAPH_ROUNDOFFS = 20000
LARGEST_GRAPH_ERROR = 0.05
# What a result that cancels may keep of the largest value that it was formed from.
CANCELLED_ROUNDOFFS = 16
ONE_BY_ONE = "the same operators run one by one"


def graph_fault(
    got: Sequence[Any], wanted: Sequence[Any], dtype: str, largest_term: float = 0, against: str = ONE_BY_ONE
) -> dict[str, Any] | None:
    """A check for the auditor, if an output differs by more than rounding in `dtype` explains."""
    roundoff = max(FORMATS[dtype].roundoff, FORMATS["float32"].roundoff)
    allowed = min(LARGEST_GRAPH_ERROR, GRAPH_ROUNDOFFS * roundoff)
    floor = largest_term * CANCELLED_ROUNDOFFS * FORMATS[dtype].roundoff / allowed
    pairs = [pair for pair in zip(got, wanted) if all(map(_is_numeric, pair))]
    error = max((_error(mine, theirs, floor) for mine, theirs in pairs), default=0.0)
    return {"status": "wrong", "error": error, "allowed": allowed, "against": against} if error > allowed else None


def narrowest(dtypes: Sequence[str]) -> str:
    return max((name for name in dtypes if name in FORMATS), key=lambda name: FORMATS[name].roundoff, default="float64")


def _is_numeric(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "fiub"


def _error(got: Array, wanted: Array, floor: float) -> float:
    if got.size != wanted.size:
        return 1.0
    truth = wanted.astype(np.float64)
    with np.errstate(all="ignore"):
        return float(errors(got, truth, max(largest_magnitude(truth), floor)).max()) if truth.size else 0.0
