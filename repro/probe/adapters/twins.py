"""Gives weights of one shape the same random start, so that two models built alike also compute alike."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..context import Context
from ..formats import Array


class TwinWeights:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._counts: dict[tuple[int, ...], int] = {}
        self._first: dict[tuple[int, ...], Array] = {}

    def replacement(self, shape: tuple[int, ...], read: Callable[[], Array]) -> Array | None:
        """For a weight that has just been drawn; None keeps it. The generator's stream is left as it was."""
        earlier = self._counts.get(shape, 0)
        self._counts[shape] = earlier + 1
        mode = self._context.options.get("twin_weights")
        if not earlier:
            if mode:
                self._first[shape] = read()
            return None
        self._context.features.add("weights of one shape")
        if not mode:
            return None
        self._context.acted("twin_weights", "initialiser")
        return self._first[shape] if mode == "alike" else -np.roll(self._first[shape], earlier)
