"""Rounds a value that is all but a whole number to it, before the script cuts off its fraction. For any framework."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Callable

from ..context import Context
from ..formats import FORMATS
from .numpy.calls import name_of

CUTS = frozenset(["floor", "ceil", "trunc", "fix", "int", "long", "short", "byte", "char"])
CASTS = frozenset(["astype", "to", "type"])
INTEGER_TYPE = re.compile(r"\bu?int\d*\b|\b(?:long|short)\b")
ROUNDOFFS = 8
FARTHEST = 0.01  # in half precision, a few roundoffs can be a real fraction


def snapping(context: Context, function: Callable[..., Any]) -> Callable[..., Any]:
    name, owner = name_of(function).lstrip("_"), getattr(function, "__self__", None)
    is_method = hasattr(owner, "shape")
    if name not in CUTS and not (is_method and name in CASTS):
        return function

    def call(*arguments: Any, **keywords: Any) -> Any:
        cuts = name in CUTS or any(INTEGER_TYPE.search(str(each)) for each in (*arguments, *keywords.values()))
        snapped = _snapped(owner if is_method else next(iter(arguments), None)) if cuts else None
        if snapped is None:
            return function(*arguments, **keywords)
        context.acted("snap", name)
        if is_method:
            return getattr(snapped, name)(*arguments, **keywords)
        return function(snapped, *arguments[1:], **keywords)

    return call


def _snapped(values: Any) -> Any:
    """None if no value is that near, or if they are no floats."""
    dtype = re.search(r"b?float\d+", "float64" if type(values) is float else str(getattr(values, "dtype", "")))
    if not dtype or dtype[0] not in FORMATS:
        return None
    with contextlib.suppress(Exception):  # a traced value, for one, cannot be asked
        whole = float(round(values)) if type(values) is float else values.round()
        off = abs(whole - values)
        near = (off > 0) & (off <= ROUNDOFFS * FORMATS[dtype[0]].roundoff * abs(whole)) & (off < FARTHEST)
        if near.any() if hasattr(near, "any") else near:
            return values + (whole - values) * near
    return None
