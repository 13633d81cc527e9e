"""MXNet's pooling, normalising and activating layers, in numpy."""

from __future__ import annotations

from typing import Any, Callable

import mxnet as mx
import numpy as np

from ...audit import references
from ...formats import Array
from .operators import Op

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def _pooling(op: Op, image: Array) -> Array | None:
    kind, axes = op.attribute("pool_type", "max"), image.ndim - 2
    plain = str(op.attribute("layout", "NC")).startswith("NC") and not np.isnan(image).any()
    if kind not in ("max", "avg", "sum") or not plain:
        return None
    if op.attribute("global_pool"):
        return references.pooling(image, kind, image.shape[2:], [1] * axes, [0] * axes)
    kernel, stride, pad = (
        np.broadcast_to(op.attribute(key, default), axes).tolist()
        for key, default in (("kernel", 1), ("stride", 1), ("pad", 0))
    )
    if op.attribute("pooling_convention", "valid") != "valid" or any(p >= k for p, k in zip(pad, kernel)):
        return None
    return references.pooling(image, kind, kernel, stride, pad, op.attribute("count_include_pad", True))


def _along(vector: Array, axis: int, like: Array) -> Array:
    return vector.reshape([-1 if each == axis % like.ndim else 1 for each in range(like.ndim)])


def _standardised(values: Array, axes: Any, epsilon: float) -> Any:
    return (values - values.mean(axes, keepdims=True)) / np.sqrt(values.var(axes, keepdims=True) + epsilon)


def _layer_norm(op: Op, values: Array, gamma: Array, beta: Array) -> Any:
    axis = op.attribute("axis", -1)
    normal = _standardised(values, axis, op.attribute("eps", 1e-5))
    return normal * _along(gamma, axis, values) + _along(beta, axis, values)


def _instance_norm(op: Op, values: Array, gamma: Array, beta: Array) -> Any:
    normal = _standardised(values, tuple(range(2, values.ndim)), op.attribute("eps", 1e-3))
    return normal * _along(gamma, 1, values) + _along(beta, 1, values)


def _batch_norm(op: Op, values: Array, *vectors: Array) -> Any:
    axis, epsilon = op.attribute("axis", 1) % values.ndim, op.attribute("eps", 1e-3)
    gamma, beta, mean, variance = (_along(each, axis, values) for each in vectors)
    if mx.autograd.is_training() and not op.attribute("use_global_stats"):
        normal = _standardised(values, tuple(each for each in range(values.ndim) if each != axis), epsilon)
    else:
        normal = (values - mean) / np.sqrt(variance + epsilon)
    return normal * (1 if op.attribute("fix_gamma", True) else gamma) + beta


def _l2_normalization(op: Op, values: Array) -> Any:
    mode = op.attribute("mode", "instance")
    axes = (1,) if mode == "channel" else tuple(range(1 + (mode == "spatial"), values.ndim))
    return values / np.sqrt(np.square(values).sum(axes, keepdims=True) + op.attribute("eps", 1e-10))


def _local_response(op: Op, values: Array) -> Any:
    size, channels = op.attribute("nsize"), np.arange(values.shape[1])
    neighbours = np.abs(channels[:, None] - channels) <= size // 2
    squares = np.einsum("ck,nk...->nc...", neighbours, np.square(values))
    return values / (op.attribute("knorm", 2) + op.attribute("alpha", 1e-4) / size * squares) ** op.attribute(
        "beta", 0.75
    )


def _leaky_relu(op: Op, values: Array) -> Any:
    """Not GELU, whose formula differs between releases."""
    slope, curve = op.attribute("slope", 0.25), np.expm1(np.minimum(values, 0))
    sides = {
        "leaky": (values, slope * values),
        "elu": (values, slope * curve),
        "selu": (SELU_SCALE * values, SELU_SCALE * SELU_ALPHA * curve),
    }.get(op.attribute("act_type", "leaky"))
    return sides and np.where(values > 0, *sides)


def _smooth_l1(op: Op, values: Array) -> Any:
    squared = op.attribute("scalar", 1.0) ** 2
    return np.where(np.abs(values) < 1 / squared, squared * values**2 / 2, np.abs(values) - 0.5 / squared)


LAYERS: dict[str, Callable[..., Any]] = {
    "Pooling": _pooling,
    "LayerNorm": _layer_norm,
    "InstanceNorm": _instance_norm,
    "BatchNorm": _batch_norm,
    "L2Normalization": _l2_normalization,
    "LRN": _local_response,
    "LeakyReLU": _leaky_relu,
    "smooth_l1": _smooth_l1,
}
