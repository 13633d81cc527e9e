"""Layers that scale their input by its own statistics."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ....formats import Array
from .arguments import axes_of, by_channel, only_finite, only_if, unless

# Of the mean square. With less spread than this, the result is the rounding of the mean over the epsilon.
LEAST_VARIANCE = 1e-12


def _standardised(input: Array, axes: tuple[int, ...], eps: float) -> Any:
    only_finite(input)
    variance = input.var(axes, keepdims=True)
    result = (input - input.mean(axes, keepdims=True)) / np.sqrt(variance + eps)
    return unless(~(variance + eps > LEAST_VARIANCE * (input**2).mean(axes, keepdims=True)), result)


def _affine(values: Any, weight: Any, bias: Any) -> Any:
    return values * by_channel(weight, values.ndim, 1) + by_channel(bias, values.ndim, 0)


def _by_running_statistics(input: Array, mean: Array, variance: Array, eps: float) -> Any:
    only_finite(input, mean, variance)
    return (input - by_channel(mean, input.ndim, 0)) / np.sqrt(by_channel(variance, input.ndim, 1) + eps)


def _batch_norm(
    input: Array,
    running_mean: Any,
    running_var: Any,
    *,
    weight: Any,
    bias: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    if training:
        return _affine(_standardised(input, (0, *range(2, input.ndim)), eps), weight, bias)
    return _affine(_by_running_statistics(input, running_mean, running_var, eps), weight, bias)


def _instance_norm(
    input: Array,
    *,
    running_mean: Any,
    running_var: Any,
    weight: Any,
    bias: Any,
    use_input_stats: bool,
    momentum: float,
    eps: float,
) -> Any:
    if use_input_stats:
        return _affine(_standardised(input, tuple(range(2, input.ndim)), eps), weight, bias)
    return _affine(_by_running_statistics(input, running_mean, running_var, eps), weight, bias)


def _group_norm(input: Array, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5) -> Any:
    groups = input.reshape(len(input), num_groups, -1)
    return _affine(_standardised(groups, (2,), eps).reshape(input.shape), weight, bias)


def _local_response_norm(input: Array, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Any:
    squares = np.pad(input**2, [(0, 0), (size // 2, (size - 1) // 2)] + [(0, 0)] * (input.ndim - 2), "constant")
    return input / (k + alpha / size * sum(squares[:, at : at + input.shape[1]] for at in range(size))) ** beta


def _normalize(input: Array, p: float = 2.0, dim: Any = 1, eps: float = 1e-12) -> Any:
    only_if(0 < p < np.inf)
    norm = (np.abs(input) ** p).sum(axes_of(dim), keepdims=True) ** (1 / p)
    only_finite(norm)
    return input / np.maximum(norm, eps)


def _cosine_similarity(x1: Array, x2: Array, dim: int = 1, eps: float = 1e-8) -> Any:
    """Releases differ in where the epsilon goes."""
    x1, x2 = np.broadcast_arrays(x1, x2)
    norms = [np.sqrt((each**2).sum(dim)) for each in (x1, x2)]
    only_finite(*norms)
    return unless(np.minimum(*norms) ** 2 <= eps, (x1 * x2).sum(dim) / norms[0] / norms[1])


FORMULAS: dict[str, Callable[..., Any]] = {
    "batch_norm": _batch_norm,
    "instance_norm": _instance_norm,
    "group_norm": _group_norm,
    "local_response_norm": _local_response_norm,
    "normalize": _normalize,
    "cosine_similarity": _cosine_similarity,
}
