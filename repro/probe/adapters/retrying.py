"""Makes a library call that raises again, with its integers as floats, its floats as integers or as complex."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Callable, Iterator

from ..context import Context
from .numpy.calls import name_of, package_of

Function = Callable[..., Any]


def retrying(context: Context, function: Function) -> Function:
    if isinstance(function, type) or package_of(function) in ("builtins", "__main__"):
        return function

    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except Exception:
            for cast in _casts(arguments):
                with contextlib.suppress(Exception):
                    result = function(*cast, **keywords)
                    context.acted("retry_cast", name_of(function) or type(function).__name__)
                    return result
            raise

    return call


def _kind(value: Any) -> str:
    found = re.search(r"float|int|bool|complex", str(getattr(value, "dtype", ""))) if hasattr(value, "shape") else None
    return found[0] if found else ""


def _has_eight_bits(value: Any) -> bool:
    return _kind(value) == "float" and "float8" in str(value.dtype)


def _cast(value: Any, name: str, like: Any = None) -> Any:
    if hasattr(value, "astype"):
        return value.astype(name if like is None else like.dtype)
    return value.type_as(like) if like is not None else value.float() if name == "float32" else value.long()


def _casts(arguments: tuple[Any, ...]) -> Iterator[list[Any]]:
    """Only floats that are whole numbers become integers, so that no fraction is cut off to make a call pass."""
    floats = [each for each in arguments if _kind(each) == "float"]
    with contextlib.suppress(Exception):
        if any(_kind(each) in ("int", "bool") for each in arguments):
            like = floats[0] if floats else None
            yield [_cast(each, "float32", like) if _kind(each) in ("int", "bool") else each for each in arguments]
    for like in [each for each in arguments if _kind(each) == "complex"][:1] if floats else ():
        with contextlib.suppress(Exception):
            yield [_cast(each, "complex64", like) if _kind(each) == "float" else each for each in arguments]
    if any(map(_has_eight_bits, floats)):  # such a type is only for storage, and joins no promotion
        like = next((each for each in floats if not _has_eight_bits(each)), None)
        with contextlib.suppress(Exception):
            yield [_cast(each, "float32", like) if _has_eight_bits(each) else each for each in arguments]
    for whole in floats:
        with contextlib.suppress(Exception):
            if (whole == whole.round()).all():
                yield [_cast(each, "int64") if each is whole else each for each in arguments]
