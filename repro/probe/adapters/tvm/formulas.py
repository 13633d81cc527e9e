"""Relax's operators in numpy. Each takes the operator's attributes, then its inputs; it raises for an unknown form."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from ...audit import references as textbook
from ...formats import Array

Formula = Callable[..., Any]
SAME_IN_NUMPY = """maximum minimum sign where equal not_equal less less_equal greater greater_equal
    isnan isinf isfinite tril triu"""
COMBINE = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def _require(is_known: Any) -> None:
    if not is_known:
        raise ValueError("no formula for this form")


def _whole(values: Any) -> Any:
    """TVM's own integers, alone or in an array, as Python's."""
    return None if values is None else tuple(map(int, values)) if hasattr(values, "__len__") else int(values)


def _plain(function: Formula) -> Formula:
    return lambda _, *inputs: function(*inputs)


def _require_floats(dtype: Any) -> None:
    """With an integer type for its result, an operator truncates each of its terms."""
    _require("int" not in str(dtype) and "bool" not in str(dtype))


def _product(given: Any, left: Array, right: Array) -> Any:
    _require_floats(given.out_dtype)
    return np.matmul(left, right)


def _clip(_: Any, data: Array, low: float, high: float) -> Any:
    _require(low <= high)  # or either may win
    return np.clip(data, low, high)


def _floored(function: Formula) -> Formula:
    """TVM floors the rounded quotient and numpy the exact one. They part where it rounds to a whole number."""

    def floored(_: Any, left: Array, right: Array) -> Any:
        return np.ma.masked_where(np.floor(left / right) != np.floor_divide(left, right), function(left, right))

    return floored


def _reduction(function: Formula) -> Formula:
    return lambda given, data: function(data, axis=_whole(given.axis), keepdims=bool(given.keepdims))


def _position(function: Formula) -> Formula:
    def position(given: Any, data: Array) -> Any:
        _require(not np.isnan(data).any())
        return function(data, _whole(given.axis))

    return position


def _running(function: Formula, first: int) -> Formula:
    def running(given: Any, data: Array) -> Any:
        _require_floats(given.dtype)
        axis = _whole(given.axis)
        totals = np.moveaxis(function(data, axis), axis or 0, 0)
        if given.exclusive:
            totals = np.concatenate([np.full_like(totals[:1], first), totals[:-1]])
        return np.moveaxis(totals, 0, axis or 0)

    return running


def _places(indices: Array, axis: Any) -> tuple[Any, ...]:
    places: list[Any] = list(np.indices(indices.shape))
    places[int(axis)] = indices
    return tuple(places)


def _scatter(given: Any, data: Array, indices: Array, updates: Array) -> Any:
    places, result, counts = _places(indices, given.axis), data.copy(), np.zeros(data.shape)
    if given.reduction != "update":
        COMBINE[str(given.reduction)].at(result, places, updates)
        return result
    np.add.at(counts, places, 1)
    _require(counts.max() <= 1)  # or any of them may win
    result[places] = updates
    return result


def _take(given: Any, data: Array, indices: Array) -> Any:
    _require((indices >= 0).all())  # what the others mean depends on its mode
    return np.take(data, indices, _whole(given.axis))


def _sort(given: Any, data: Array) -> Any:
    _require(not np.isnan(data).any())
    return -np.sort(-data, int(given.axis)) if given.descending else np.sort(data, int(given.axis))


def _even_padding(given: Any, layout: Any) -> Any:
    padding = _whole(given.padding)
    half = padding[: len(padding) // 2]
    _require(padding == half * 2 and str(layout) == str(given.out_layout) and str(layout) in ("NCW", "NCHW", "NCDHW"))
    return half


def _convolution(given: Any, data: Array, weight: Array) -> Any:
    _require(str(given.kernel_layout) in ("OIW", "OIHW", "OIDHW"))
    _require_floats(given.out_dtype)
    padding = _even_padding(given, given.data_layout)
    return textbook.convolution(data, weight, _whole(given.strides), padding, _whole(given.dilation), int(given.groups))


def _pool(kind: str) -> Formula:
    def pool(given: Any, data: Array) -> Any:
        _require(not given.ceil_mode and set(_whole(given.dilation)) == {1})
        sizes = (_whole(given.pool_size), _whole(given.strides), _even_padding(given, given.layout))
        _require(all(pad < size for pad, size in zip(sizes[2], sizes[0])))  # or a window may hold no element
        return textbook.pooling(data, kind, *sizes, counts_padding=bool(given.count_include_pad))

    return pool


def _adaptive_pool(given: Any, data: Array) -> Any:
    _require(str(given.layout) == str(given.out_layout) and str(given.layout) in ("NCW", "NCHW", "NCDHW"))
    return textbook.adaptive_pooling(data, _whole(given.output_size), np.mean)


def _layer_norm(given: Any, data: Array, gamma: Array, beta: Array) -> Any:
    axes = _whole(given.axes)
    _require(given.center and given.scale and [at % data.ndim for at in axes] == list(range(data.ndim))[-len(axes) :])
    spread = np.sqrt(data.var(axes, keepdims=True) + given.epsilon)
    return (data - data.mean(axes, keepdims=True)) / spread * gamma + beta


FORMULAS: dict[str, Formula] = {
    **{name.replace("arc", "a"): _plain(each) for name, each in textbook.ELEMENTWISE.items() if name != "softplus"},
    **{name: _plain(getattr(np, name)) for name in SAME_IN_NUMPY.split()},
    **{name: _reduction(getattr(np, name)) for name in ("sum", "mean", "prod", "max", "min", "std")},
    "variance": _reduction(np.var),
    "argmax": _position(np.argmax),
    "argmin": _position(np.argmin),
    "cumsum": _running(np.cumsum, 0),
    "cumprod": _running(np.cumprod, 1),
    "matmul": _product,
    "clip": _clip,
    "power": _plain(np.float_power),  # `np.power` takes a square root for 0.5, which differs at -inf
    "floor_divide": _floored(np.floor_divide),
    "floor_mod": _floored(np.mod),
    "erf": _plain(np.vectorize(math.erf, otypes=[float])),
    "gather_elements": lambda given, data, indices: data[_places(indices, given.axis)],
    "scatter_elements": _scatter,
    "take": _take,
    "sort": _sort,
    "flip": lambda given, data: np.flip(data, _whole(given.axis)),
    "repeat": lambda given, data: np.repeat(data, int(given.repeats), _whole(given.axis)),
    "tile": lambda given, data: np.tile(data, _whole(given.repeats)),
    "permute_dims": lambda given, data: data.transpose(_whole(given.axes)),
    "nn.relu": _plain(lambda data: np.maximum(data, 0)),
    "nn.leakyrelu": lambda given, data: np.where(data > 0, data, data * given.alpha),
    "nn.softmax": lambda given, data: np.exp(textbook.log_softmax(data, int(given.axis))),
    "nn.log_softmax": lambda given, data: textbook.log_softmax(data, int(given.axis)),
    "nn.layer_norm": _layer_norm,
    **{f"nn.conv{axes}d": _convolution for axes in (1, 2, 3)},
    **{f"nn.{kind}_pool{axes}d": _pool(kind) for kind in ("max", "avg") for axes in (1, 2, 3)},
    **{f"nn.adaptive_avg_pool{axes}d": _adaptive_pool for axes in (1, 2, 3)},
}
