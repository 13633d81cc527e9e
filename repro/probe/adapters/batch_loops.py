"""Notes that a script uses `vmap`, and puts the loop that it stands for in its place."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable, NamedTuple

from ..context import Context

OPTION = "batch_loop"
MAX_MEMBERS = 256
Function = Callable[..., Any]


class Batching(NamedTuple):
    """A framework's means to take a batch apart and to put it together."""

    leaves: Callable[[Any], list[Any]]
    mapped: Function  # over the leaves of one or more trees
    member: Callable[[Any, int, int], Any]  # of an array, by axis and position
    stack: Callable[[Any, int], Any]
    keywords: tuple[str, str]  # for the axes of the inputs, and of the results


def as_loop(context: Context, batching: Batching, vmap: Function) -> Function:
    @functools.wraps(vmap)
    def transform(*arguments: Any, **keywords: Any) -> Any:
        batched = vmap(*arguments, **keywords)
        if sys._getframe(1).f_globals.get("__name__") != "__main__" or not arguments:
            return batched
        context.features.add("vmap")
        # Other options, such as a named axis or randomness, have no loop that means the same.
        if OPTION not in context.options or len(arguments) > 3 or set(keywords) - {*batching.keywords, "chunk_size"}:
            return batched
        axes = {**dict(zip(batching.keywords, arguments[1:])), **keywords}
        inward, outward = (axes.get(name, 0) for name in batching.keywords)

        def looped(*inputs: Any, **named: Any) -> Any:
            count = _count(batching, inputs, inward)
            if named or not isinstance(outward, int) or not 0 < count <= MAX_MEMBERS:
                return batched(*inputs, **named)
            results = [arguments[0](*_member(batching, inputs, inward, at)) for at in range(count)]
            context.acted(OPTION, "vmap")
            if not _are_equal(batching, results[0], arguments[0](*_member(batching, inputs, inward, 0))):
                context.features.add("state under vmap")
            return batching.mapped(lambda *members: batching.stack(members, outward), *results)

        return looped

    return transform


def _are_equal(batching: Batching, first: Any, second: Any) -> bool:
    try:
        pairs = zip(batching.leaves(first), batching.leaves(second))
        return all(bool(((one == other) | ((one != one) & (other != other))).all()) for one, other in pairs)
    except Exception:  # a traced value cannot be asked
        return False


def _count(batching: Batching, values: Any, axes: Any) -> int:
    if isinstance(axes, int):
        return max((int(each.shape[axes]) for each in batching.leaves(values)), default=0)
    return max((_count(batching, *pair) for pair in _pairs(values, axes)), default=0) if axes else 0


def _member(batching: Batching, values: Any, axes: Any, at: int) -> Any:
    if axes is None:
        return values
    if isinstance(axes, int):
        return batching.mapped(lambda each: batching.member(each, axes, at), values)
    members = [_member(batching, *pair, at) for pair in _pairs(values, axes)]
    return dict(zip(values, members)) if isinstance(values, dict) else type(values)(members)


def _pairs(values: Any, axes: Any) -> list[tuple[Any, Any]]:
    return [(values[key], axes[key]) for key in values] if isinstance(values, dict) else list(zip(values, axes))
