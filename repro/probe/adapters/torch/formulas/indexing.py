"""Operators that move, pick or count elements. They are exact in every type."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ....formats import Array
from .arguments import only_if, unless

COMBINE: dict[str, Any] = {
    **dict.fromkeys(("sum", "add", "mean"), np.add),
    **dict.fromkeys(("prod", "multiply"), np.multiply),
    "amax": np.maximum,
    "amin": np.minimum,
}
PAD_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _places(index: Array, dim: int) -> tuple[Any, ...]:
    only_if((index >= 0).all())
    places: list[Any] = list(np.indices(index.shape))
    places[dim] = index
    return tuple(places)


def _written(input: Array, places: Any, values: Any, reduce: str | None = None, include_self: bool = True) -> Any:
    """Where several values are assigned to one place, any of them may win."""
    result, counts = input.copy(), np.zeros(input.shape, dtype=np.int64)
    np.add.at(counts, places, 1)
    if reduce is None:
        result[places] = values
        return unless(counts > 1, result)
    only_if(input.dtype.kind in "fc" or (input.dtype == np.int64 and reduce != "mean"))
    if not include_self:
        result[places] = values if reduce in ("amax", "amin") else COMBINE[reduce].identity
    COMBINE[reduce].at(result, places, values)
    return result / np.maximum(counts + include_self, 1) if reduce == "mean" else result


def _scatter(
    input: Array, dim: int, index: Array, src: Any, reduce: str | None = None, include_self: bool = True
) -> Any:
    values = src[tuple(map(slice, index.shape))] if isinstance(src, np.ndarray) else src
    return _written(input, _places(index, dim), values, reduce, include_self)


def _along(input: Array, dim: int, index: Array, source: Any, reduce: Any = None, include_self: bool = True) -> Any:
    return _written(input, (*[slice(None)] * (dim % input.ndim), index), source, reduce, include_self)


def _pad(input: Array, pad: Any, mode: str = "constant", value: Any = None) -> Any:
    only_if(min(pad) >= 0)
    widths = [(0, 0)] * (input.ndim - len(pad) // 2) + list(zip(pad[::2], pad[1::2]))[::-1]
    if mode == "constant":
        return np.pad(input, widths, "constant", constant_values=value or 0)
    return np.pad(input, widths, PAD_MODES[mode])


def _bucketize(input: Any, boundaries: Array, out_int32: bool = False, right: bool = False) -> Any:
    only_if(isinstance(input, np.ndarray) and boundaries.ndim == 1 and not np.isnan(boundaries).any())
    only_if((boundaries[1:] >= boundaries[:-1]).all() and input.dtype.kind == boundaries.dtype.kind)
    return unless(np.isnan(input), np.searchsorted(boundaries, input, "right" if right else "left"))


def _searchsorted(
    sorted_sequence: Array, input: Any, out_int32: bool = False, right: bool = False, side: str | None = None
) -> Any:
    return _bucketize(input, sorted_sequence, right=right or side == "right")


def _position_of(extreme: Callable[..., Any]) -> Callable[..., Any]:
    def position(input: Array, dim: Any = None, keepdim: bool = False) -> Any:
        only_if(not np.isnan(input).any())
        return extreme(input, dim)

    return position


FORMULAS: dict[str, Callable[..., Any]] = {
    "gather": lambda input, dim, index: input[_places(index, dim)],
    "index_select": lambda input, dim, index: np.take(input, index, dim),
    "take": lambda input, index: np.take(input, index),
    "take_along_dim": lambda input, indices, dim=None: np.take_along_axis(input, indices, dim),
    "masked_select": lambda input, mask: np.extract(*np.broadcast_arrays(mask, input)),
    **dict.fromkeys(("scatter", "scatter_reduce"), _scatter),
    "scatter_add": lambda input, dim, index, src: _scatter(input, dim, index, src, "sum"),
    "index_add": lambda input, dim, index, source, alpha=1: _along(input, dim, index, source * alpha, "sum"),
    **dict.fromkeys(("index_copy", "index_reduce"), _along),
    "pad": _pad,
    "roll": lambda input, shifts, dims=None: np.roll(input, shifts, dims),
    "flip": lambda input, dims: np.flip(input, dims),
    "rot90": lambda input, k=1, dims=(0, 1): np.rot90(input, k, dims),
    "tril": lambda input, diagonal=0: np.tril(input, diagonal),
    "triu": lambda input, diagonal=0: np.triu(input, diagonal),
    "repeat_interleave": lambda input, repeats, dim=None: np.repeat(input, repeats, dim),
    "bincount": lambda input, weights=None, minlength=0: np.bincount(input, weights, minlength),
    "bucketize": _bucketize,
    "searchsorted": _searchsorted,
    "argmax": _position_of(np.argmax),
    "argmin": _position_of(np.argmin),
}
