"""Gives a cast to an integer type the room that its values need. For any framework."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Callable

import numpy as np

from ..context import Context
from .numpy.calls import name_of

CASTS = frozenset(["astype", "to", "type", "type_as", "int", "long", "short", "byte", "char"])
INTEGER_TYPE = re.compile(r"\bu?int\d+\b")
OPTION = "unfit_casts"


def with_room(context: Context, function: Callable[..., Any]) -> Callable[..., Any]:
    name, values = name_of(function).lstrip("_"), getattr(function, "__self__", None)
    if name not in CASTS or not hasattr(values, "shape"):
        return function

    def call(*arguments: Any, **keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        roomy = cast_with_room(context, values, result)
        if roomy is None:
            return result
        context.acted(OPTION, name)
        return roomy

    return call


def cast_with_room(context: Context, values: Any, result: Any) -> Any:
    """None if every value fitted. No type has room for a NaN or an inf. The control widens the wrapped values."""
    dtype = INTEGER_TYPE.search(str(getattr(result, "dtype", "")))
    with contextlib.suppress(Exception):  # a traced value, for one, cannot be asked
        floats = _as(values, "float64")
        least, most = float(floats.min()), float(floats.max())
        if not dtype or not np.isfinite([least, most]).all() or _holds(dtype[0], least, most):
            return None
        # Beyond int64, every float is a whole number.
        wide = "int64" if _holds("int64", least, most) else "float64"
        return _as(result if context.options[OPTION] == "control" else values, wide)
    return None


def _holds(dtype: str, least: float, most: float) -> bool:
    limits = np.iinfo(dtype)
    return bool(limits.min <= int(least) and int(most) <= limits.max)


def _as(values: Any, dtype: str) -> Any:
    if hasattr(values, "astype"):
        return values.astype(dtype)
    return values.double() if dtype == "float64" else values.long()
