"""PyTorch's ways to spell arguments, and what formulas do with those that they cannot judge."""

from __future__ import annotations

from typing import Any

import numpy as np


def only_if(is_known: Any) -> None:
    if not is_known:
        raise ValueError("no formula for this form")


def only_finite(*arrays: Any) -> None:
    only_if(all(each is None or np.isfinite(each).all() for each in arrays))


def unless(no_opinion: Any, values: Any) -> Any:
    return np.ma.masked_array(values, np.broadcast_to(no_opinion, np.shape(values)))


def per_axis(value: Any, count: int) -> list[int]:
    values = [int(each) for each in np.atleast_1d(value)]
    return values * count if len(values) == 1 else values


def axes_of(dim: Any) -> Any:
    return (tuple(dim) or None) if isinstance(dim, (list, tuple)) else dim


def by_channel(values: Any, dimensions: int, default: float) -> Any:
    return default if values is None else values.reshape(-1, *[1] * (dimensions - 2))
