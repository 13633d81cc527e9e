"""Losses, for finite inputs."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ....audit.references import log_softmax
from ....formats import Array
from .arguments import by_channel, only_finite, only_if

REDUCTIONS: dict[str, Callable[[Any], Any]] = {"none": np.asarray, "sum": np.sum, "mean": np.mean}


def _loss(terms_of: Callable[..., Any]) -> Callable[..., Any]:
    """`terms_of` gives the unreduced loss; or that and what its mean divides by."""

    def loss(*args: Any, reduction: str = "mean", size_average: Any = None, reduce: Any = None, **kwargs: Any) -> Any:
        only_if(size_average is None and reduce is None and all(isinstance(each, np.ndarray) for each in args))
        only_finite(*args)
        terms = terms_of(*args, **{name: value for name, value in kwargs.items() if value is not None})
        terms, divisor = terms if isinstance(terms, tuple) else (terms, None)
        if reduction == "batchmean":
            return terms.sum() / (len(args[0]) if args[0].ndim else 1)
        return terms.sum() / divisor if reduction == "mean" and divisor is not None else REDUCTIONS[reduction](terms)

    return loss


def _class_terms(logs: Array, target: Array, weight: Any, ignore_index: int, smoothing: float) -> Any:
    if logs.ndim == 1:
        logs, target = logs[None], target.reshape(1, -1) if target.dtype.kind == "f" else target.reshape(1)
    weight = np.ones(logs.shape[1]) if weight is None else weight
    weighted = -logs * by_channel(weight, logs.ndim, 1)
    if target.dtype.kind == "f":
        return (weighted * (target * (1 - smoothing) + smoothing / len(weight))).sum(1)
    kept = target != ignore_index
    classes = np.where(kept, target, 0).astype(np.int64)
    picked = np.take_along_axis(weighted, classes[:, None], 1)[:, 0]
    return kept * ((1 - smoothing) * picked + smoothing * weighted.mean(1)), (weight[classes] * kept).sum()


def _nll(input: Array, target: Array, *, weight: Any = None, ignore_index: int = -100) -> Any:
    return _class_terms(input, target, weight, ignore_index, 0.0)


def _cross_entropy(
    input: Array, target: Array, *, weight: Any = None, ignore_index: int = -100, label_smoothing: float = 0.0
) -> Any:
    return _class_terms(log_softmax(input, min(1, input.ndim - 1)), target, weight, ignore_index, label_smoothing)


def _binary(input: Array, target: Array, *, weight: Any = 1) -> Any:
    logs = [np.maximum(each, -100) for each in (np.log(input), np.log1p(-input))]
    return -weight * (target * logs[0] + (1 - target) * logs[1])


def _binary_with_logits(input: Array, target: Array, *, weight: Any = 1, pos_weight: Any = 1) -> Any:
    return weight * (pos_weight * target * np.logaddexp(0, -input) + (1 - target) * np.logaddexp(0, input))


def _huber(input: Array, target: Array, *, delta: float = 1.0) -> Any:
    gap = np.abs(input - target)
    return np.where(gap < delta, gap**2 / 2, delta * (gap - delta / 2))


def _smooth_l1(input: Array, target: Array, *, beta: float = 1.0) -> Any:
    return _huber(input, target, delta=beta) / beta if beta else np.abs(input - target)


def _divergence(input: Array, target: Array, *, log_target: bool = False) -> Any:
    if log_target:
        return np.exp(target) * (target - input)
    only_if((target >= 0).all())
    return np.where(target == 0, 0, target * (np.log(target) - input))


def _poisson(input: Array, target: Array, *, log_input: bool = True, full: bool = False, eps: float = 1e-8) -> Any:
    terms = np.exp(input) - target * input if log_input else input - target * np.log(input + eps)
    stirling = target * np.log(target) - target + np.log(2 * np.pi * target) / 2
    return terms + np.where((target > 1) & full, stirling, 0)


def _hinge(input: Array, target: Array, *, margin: float = 1.0) -> Any:
    only_if((np.abs(target) == 1).all())
    return np.where(target == 1, input, np.maximum(0, margin - input))


def _multi_margin(input: Array, target: Array, *, p: int = 1, margin: float = 1.0, weight: Any = None) -> Any:
    scores, classes = np.atleast_2d(input), target.reshape(-1, 1)
    terms = np.maximum(0, margin - np.take_along_axis(scores, classes, 1) + scores) ** p
    np.put_along_axis(terms, classes, 0, 1)
    return terms.mean(1) * (1 if weight is None else weight[classes[:, 0]])


def _triplet(
    anchor: Array,
    positive: Array,
    negative: Array,
    *,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
) -> Any:
    def distance(one: Array, other: Array) -> Any:
        return np.linalg.norm(one - other + eps, p, -1)

    far = np.minimum(distance(anchor, negative), distance(positive, negative) if swap else np.inf)
    return np.maximum(0, distance(anchor, positive) - far + margin)


TERMS: dict[str, Callable[..., Any]] = {
    "l1_loss": lambda input, target: np.abs(input - target),
    "mse_loss": lambda input, target: (input - target) ** 2,
    "huber_loss": _huber,
    "smooth_l1_loss": _smooth_l1,
    "nll_loss": _nll,
    "cross_entropy": _cross_entropy,
    "binary_cross_entropy": _binary,
    "binary_cross_entropy_with_logits": _binary_with_logits,
    "multilabel_soft_margin_loss": lambda x, y, weight=1: _binary_with_logits(x, y, weight=weight).mean(-1),
    "soft_margin_loss": lambda input, target: np.logaddexp(0, -input * target),
    "kl_div": _divergence,
    "poisson_nll_loss": _poisson,
    "hinge_embedding_loss": _hinge,
    "margin_ranking_loss": lambda x, y, target, margin=0: np.maximum(0, margin - target * (x - y)),
    "multi_margin_loss": _multi_margin,
    "triplet_margin_loss": _triplet,
}
FORMULAS = {name: _loss(terms_of) for name, terms_of in TERMS.items()}
