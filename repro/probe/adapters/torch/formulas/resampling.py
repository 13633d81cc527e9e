"""Pooling and interpolation, one axis at a time."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable

import numpy as np

from ....audit.references import adaptive_pooling, pooled
from ....formats import Array
from .arguments import only_finite, only_if, per_axis, unless

NEAR_A_PIXEL_EDGE = 1e-3
CUBIC = -0.75


def _sliding(length: int, kernel: int, stride: int, pad: int, dilation: int, ceil_mode: bool) -> list[range]:
    """They reach into the padding, and in ceil mode past it, but none starts to the right of the input."""
    span = dilation * (kernel - 1) + 1
    count = (math.ceil if ceil_mode else math.floor)((length + 2 * pad - span) / stride) + 1
    starts = [at * stride - pad for at in range(count) if at * stride - pad < length]
    return [range(start, min(start + span, length + pad), dilation) for start in starts]


def _windows(input: Array, axes: int, kernel: Any, stride: Any, pad: Any, dilation: Any, ceil_mode: bool) -> Any:
    """Each axis's windows with their padding, and without."""
    lengths = input.shape[-axes:]
    given = zip(lengths, *(per_axis(each, axes) for each in (kernel, stride or kernel, pad, dilation)))
    padded = [_sliding(n, size, step, edge, gap, ceil_mode) for n, size, step, edge, gap in given]
    return padded, [[[at for at in each if 0 <= at < n] for each in axis] for axis, n in zip(padded, lengths)]


def _max_pool(
    axes: int,
    input: Array,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    return pooled(input, _windows(input, axes, kernel_size, stride, padding, dilation, ceil_mode)[1], np.max)


def _average_pool(
    axes: int,
    input: Array,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Any = None,
) -> Any:
    padded, inside = _windows(input, axes, kernel_size, stride, padding, 1, ceil_mode)
    counts = [np.array(list(map(len, axis))) for axis in (padded if count_include_pad else inside)]
    return pooled(input, inside, np.sum) / (divisor_override or functools.reduce(np.multiply.outer, counts))


def _power_pool(
    axes: int, input: Array, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False
) -> Any:
    only_if(0 < norm_type < np.inf and (norm_type % 2 == 0 or (input >= 0).all()))
    inside = _windows(input, axes, kernel_size, stride, 0, 1, ceil_mode)[1]
    return pooled(input**norm_type, inside, np.sum) ** (1 / norm_type)


def _adaptive_pool(
    axes: int, combine: Callable[..., Any], input: Array, output_size: Any, return_indices: bool = False
) -> Any:
    return adaptive_pooling(input, per_axis(output_size, axes), combine)


def _taps(mode: str, source: Array) -> list[tuple[Any, Any]]:
    """The positions that are read for each source coordinate, with their weights."""
    if mode != "bicubic":
        source = np.maximum(source, 0)
        return [(np.floor(source), 1 - source % 1), (np.floor(source) + 1, source % 1)]
    taps = []
    for offset in range(-1, 3):
        far = np.abs(source % 1 - offset)
        near = ((CUBIC + 2) * far - CUBIC - 3) * far**2 + 1
        taps.append((np.floor(source) + offset, np.where(far <= 1, near, CUBIC * (((far - 5) * far + 8) * far - 4))))
    return taps


def _resized(input: Any, axis: int, count: int, step: float, mode: str, align_corners: bool) -> Any:
    length, at = input.shape[axis], np.arange(count)

    def spread(values: Any) -> Any:
        return values.reshape(-1, *[1] * (input.ndim - axis - 1))

    def read(places: Any) -> Any:
        return np.ma.take(input, np.clip(places, 0, length - 1).astype(int), axis)

    if mode.startswith("nearest"):
        source = (at + 0.5 * (mode == "nearest-exact")) * step
        on_edge = np.abs(source - np.rint(source)) < NEAR_A_PIXEL_EDGE
        return unless(spread(on_edge & (step != float(np.float32(step)))), read(np.floor(source)))
    source = at * (length - 1) / max(count - 1, 1) if align_corners else (at + 0.5) * step - 0.5
    return sum(read(places) * spread(weights) for places, weights in _taps(mode, source))


def _interpolate(
    input: Array,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: Any = None,
    recompute_scale_factor: Any = None,
    antialias: bool = False,
) -> Any:
    only_if(
        not antialias and mode in ("nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic", "area")
    )
    only_finite(input)
    lengths = input.shape[2:]
    factors = np.broadcast_to(scale_factor or np.nan, len(lengths))
    counts = per_axis(size, len(lengths)) if size is not None else [int(n * by) for n, by in zip(lengths, factors)]
    if mode == "area":
        return _adaptive_pool(len(lengths), np.mean, input, counts)
    for axis, (length, count, factor) in enumerate(zip(lengths, counts, factors), 2):
        step = length / count if size is not None or recompute_scale_factor else 1 / factor
        only_if(count != length or step == 1)  # some kernels then copy the axis, and others do not
        input = _resized(input, axis, count, step, mode, bool(align_corners))
    return input


POOLS: dict[str, Callable[..., Any]] = {
    "max_pool": _max_pool,
    "avg_pool": _average_pool,
    "lp_pool": _power_pool,
    "adaptive_avg_pool": lambda axes, *args, **kwargs: _adaptive_pool(axes, np.mean, *args, **kwargs),
    "adaptive_max_pool": lambda axes, *args, **kwargs: _adaptive_pool(axes, np.max, *args, **kwargs),
}
FORMULAS: dict[str, Callable[..., Any]] = {
    **{f"{name}{axes}d": functools.partial(pool, axes) for name, pool in POOLS.items() for axes in (1, 2, 3)},
    "interpolate": _interpolate,
}
