"""Checks a long sum, mean or variance without copying its input, and replays the output that errs most."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...audit.bounds import allowed_error, errors
from ...formats import FORMATS, Array
from .calls import Operation, type_name

REDUCTIONS: dict[str, Any] = {"sum": np.sum, "mean": np.mean, "var": np.var, "std": np.std}
MIN_TERMS = 256
# A replay explains a result if it leaves no more than this share of the error.
UNEXPLAINED = 0.05


def check_long_sum(operation: Operation, result: Any) -> dict[str, Any] | None:
    """None where the auditor's general check should judge."""
    values, plain = operation.arguments[0], not set(operation.keywords) - {"axis", "keepdims", "ddof"}
    if operation.name not in REDUCTIONS or operation.function is sum or type(values) is not np.ndarray or not plain:
        return None
    dtype, got = type_name(values), np.asarray(result)
    if dtype not in ("float16", "float32") or len(operation.arguments) > 2 or values.size < MIN_TERMS * got.size:
        return None
    if not got.size or not np.isfinite(got).all():
        return None
    axis = operation.arguments[1] if len(operation.arguments) > 1 else operation.keywords.get("axis")
    keywords = {"ddof": operation.keywords["ddof"]} if "ddof" in operation.keywords else {}
    with np.errstate(all="ignore"):
        truth = np.asarray(REDUCTIONS[operation.name](values, axis, np.float64, **keywords))
        found = errors(got, truth, _scale(operation.name, values, axis, truth) + FORMATS[dtype].smallest_normal)
        allowed = allowed_error(dtype, values.size // got.size)
        check = {"error": float(found.max()), "allowed": allowed, "against": "float64"}
        if found.max() <= allowed:
            return dict(check, status="ok")
        worst = int(found.argmax())
        replayed = _replay(operation.name, _terms(values, axis, worst), keywords.get("ddof", 0))
    mine, wanted = float(got.flat[worst]), float(truth.flat[worst])
    return dict(check, status="stalled") if abs(replayed - mine) <= UNEXPLAINED * abs(mine - wanted) else None


def _scale(name: str, values: Array, axis: Any, truth: Array) -> float:
    """A sum that cancels is as exact as its terms."""
    sizes = np.abs(truth) if name in ("var", "std") else REDUCTIONS[name](np.abs(values), axis, np.float64)
    return float(np.max(sizes))


def _terms(values: Array, axis: Any, output: int) -> Array:
    summed = range(values.ndim) if axis is None else [each % values.ndim for each in np.atleast_1d(axis)]
    kept = [each for each in range(values.ndim) if each not in summed]
    place = dict(zip(kept, np.unravel_index(output, [values.shape[each] for each in kept]))) if kept else {}
    return np.asarray(values[tuple(place.get(each, slice(None)) for each in range(values.ndim))]).ravel()


def _replay(name: str, terms: Array, ddof: int) -> float:
    """Adding one by one, as NumPy does along any axis but the innermost."""
    total = float(np.add.accumulate(terms)[-1])
    if name in ("sum", "mean"):
        return total if name == "sum" else total / terms.size
    squares = np.square(terms - terms.dtype.type(total / terms.size))
    variance = float(np.add.accumulate(squares)[-1]) / (terms.size - ddof)
    return variance if name == "var" else float(np.sqrt(variance))
