"""Rounds each inexact result up or down by chance. What that does to a script, any sound kernel may do to it."""

from __future__ import annotations

import numpy as np

from ..context import Context
from ..formats import FORMATS, Array

OPTION = "either_way"
MAX_ELEMENTS = 4_000_000
# float64 is further off than this only where it computes something else, such as another sign or another pixel.
SAME_VALUE_ROUNDOFFS = 2000


class Coin:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._random = np.random.RandomState(context.options.get(OPTION, 0))

    def tossed(self, operator: str, got: Array, exact: Array, dtype: str) -> Array | None:
        """About half of the inexact values, moved one step towards the exact ones. None if none moved.

        Zero, inf and what is next to them stay as they are: those are matters of range.
        """
        if dtype not in FORMATS or dtype == "float64" or got.shape != exact.shape:
            return None
        limits, values = FORMATS[dtype], got.astype(np.float64)
        with np.errstate(all="ignore"):
            size, off = np.abs(values), exact - values
            is_normal = (size > limits.smallest_normal) & (size < limits.largest)
            is_inexact = (off != 0) & (np.abs(off) <= SAME_VALUE_ROUNDOFFS * limits.roundoff * size)
            moves = is_normal & is_inexact & (self._random.random_sample(got.shape) < 0.5)
            if not moves.any():
                return None
            # Below a power of two the steps are half as long.
            binade = np.frexp(np.nextafter(values, exact))[1]
            step = np.ldexp(np.sign(off) * limits.roundoff, binade)
            self._context.acted(OPTION, operator)
            return np.asarray(np.where(moves, values + step, values), dtype=got.dtype)
