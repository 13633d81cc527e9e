"""Reductions, order statistics and running results."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ....formats import Array
from .arguments import axes_of, only_finite, only_if, unless

MAX_TERMS = 10_000_000


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(input: Array, dim: Any = None, keepdim: bool = False) -> Any:
        only_if(not isinstance(dim, np.ndarray))  # the form that takes two tensors
        return function(input, axis=axes_of(dim))

    return reduce


def _logsumexp(input: Array, axis: Any) -> Any:
    peak = input.max(axis, keepdims=True)
    peak = np.where(np.isfinite(peak), peak, 0)
    return np.log(np.exp(input - peak).sum(axis, keepdims=True)) + peak


def _lower_median(input: Array, axis: Any, skips_nan: bool) -> Any:
    ordered = np.sort(input.ravel() if axis is None else np.moveaxis(input, axis, -1))
    count = (~np.isnan(ordered)).sum(-1, keepdims=True)
    middle = np.take_along_axis(ordered, np.maximum(count - 1, 0) // 2, -1)
    return middle if skips_nan else np.where(count < ordered.shape[-1], np.nan, middle)


def _quantile(function: Callable[..., Any]) -> Callable[..., Any]:
    def quantile(input: Array, q: Any, dim: Any = None, keepdim: bool = False, interpolation: str = "linear") -> Any:
        only_if(interpolation == "linear" and not np.isinf(input).any())  # the others turn a last bit into a step
        return function(input, q, axis=dim)

    return quantile


def _vector_norm(x: Array, ord: float = 2, dim: Any = None, keepdim: bool = False) -> Any:
    sizes, axis = np.abs(x), axes_of(dim)
    only_finite(sizes)
    if np.isinf(ord):
        return sizes.max(axis) if ord > 0 else sizes.min(axis)
    total = (sizes**ord).sum(axis) if ord else (sizes != 0).sum(axis)
    return unless(~np.isfinite(total) | (total < 1e-290), total ** (1 / (ord or 1)))


def _norm(input: Array, p: Any = "fro", dim: Any = None, keepdim: bool = False) -> Any:
    return _vector_norm(input, 2 if p == "fro" else p, dim)


def _squared_distances(x1: Array, x2: Array, p: float = 2.0, compute_mode: str = "") -> Any:
    """Squared, as the audit takes this operator's result."""
    only_if(x1.size * x2.shape[-2] <= MAX_TERMS and 1 <= p <= 4)
    only_finite(x1, x2)
    return np.linalg.norm(x1[..., :, None, :] - x2[..., None, :, :], p, -1) ** 2


def _sort(input: Array, dim: int = -1, descending: bool = False, stable: bool = False) -> Any:
    return np.flip(np.sort(input, dim), dim) if descending else np.sort(input, dim)


def _topk(input: Array, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    only_if(sorted)
    return np.take(_sort(input, dim, largest), range(k), dim)


def _trapezoid(y: Array, x: Any = None, dx: float = 1.0, dim: int = -1) -> Any:
    only_finite(y, x)
    only_if(x is None or x.ndim == 1 or x.shape == y.shape)
    y = np.moveaxis(y, dim, -1)
    widths = dx if x is None else np.diff(x if x.ndim == 1 else np.moveaxis(x, dim, -1))
    return widths * (y[..., 1:] + y[..., :-1]) / 2


def _covariance(input: Array, correction: int = 1, fweights: Any = None, aweights: Any = None) -> Any:
    result = np.cov(input, ddof=correction, fweights=fweights, aweights=aweights)
    only_finite(result)
    only_if(input.shape[-1] > correction and (aweights is None or np.count_nonzero(aweights) > correction + 1))
    return result


FORMULAS: dict[str, Callable[..., Any]] = {
    **{name: _reduction(getattr(np, name)) for name in ("max", "min", "nansum", "nanmean", "count_nonzero")},
    **dict.fromkeys(("logsumexp", "special.logsumexp"), _reduction(_logsumexp)),
    "median": _reduction(lambda input, axis: _lower_median(input, axis, skips_nan=False)),
    "nanmedian": _reduction(lambda input, axis: _lower_median(input, axis, skips_nan=True)),
    "quantile": _quantile(np.quantile),
    "nanquantile": _quantile(np.nanquantile),
    "linalg.vector_norm": _vector_norm,
    "norm": _norm,
    "dist": lambda input, other, p=2: _vector_norm(input - other, p),
    "pairwise_distance": lambda x1, x2, p=2.0, eps=1e-6, keepdim=False: _vector_norm(x1 - x2 + eps, p, -1),
    "pdist": lambda input, p=2: _vector_norm(np.subtract(*input[np.array(np.triu_indices(len(input), 1))]), p, -1),
    "cdist": _squared_distances,
    "sort": _sort,
    "topk": _topk,
    "kthvalue": lambda input, k, dim=-1, keepdim=False: np.take(np.sort(input, dim), k - 1, dim),
    "cummax": lambda input, dim: np.maximum.accumulate(input, dim),
    "cummin": lambda input, dim: np.minimum.accumulate(input, dim),
    **dict.fromkeys(("trapezoid", "trapz"), lambda *args, **kwargs: _trapezoid(*args, **kwargs).sum(-1)),
    "cov": _covariance,
}
