"""MXNet's operators that only select or move values, in numpy."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ...formats import Array
from .operators import Op


def _whole(indices: Array) -> Array:
    return indices.astype(np.int64)


def _axes(op: Op, default: Any = None) -> Any:
    axis = op.attribute("axis", default)
    return tuple(axis) if isinstance(axis, list) else axis


def _slice(op: Op, values: Array) -> Any:
    begin, end, step = (np.atleast_1d(op.attribute(key, [None] * values.ndim)) for key in ("begin", "end", "step"))
    return values[tuple(slice(*bounds) for bounds in zip(begin, end, step))]


def _slice_axis(op: Op, values: Array) -> Any:
    axis = op.attribute("axis")
    return np.take(values, np.arange(values.shape[axis])[op.attribute("begin") : op.attribute("end")], axis)


def _sort(op: Op, values: Array) -> Any:
    axis = op.attribute("axis", None if "axis" in op.attributes else -1)
    ordered = np.sort(values, axis)
    in_order = ordered if op.attribute("is_ascend", True) else np.flip(ordered, axis or 0)
    return None if np.isnan(values).any() else in_order


def _top_values(op: Op, values: Array) -> Any:
    if op.attribute("ret_typ") not in ("value", "both") or op.attribute("k", 1) < 1 or np.isnan(values).any():
        return None
    axis = op.attribute("axis", None if "axis" in op.attributes else -1)
    sign = 1 if op.attribute("is_ascend") else -1
    return sign * np.take(np.sort(sign * values, axis), range(op.attribute("k", 1)), axis or 0)


def _pick(op: Op, values: Array, indices: Array) -> Any:
    if op.attribute("axis") is None:
        return None
    rows = np.moveaxis(values, op.attribute("axis"), -1)
    rows, places = rows.reshape(-1, rows.shape[-1]), _whole(indices).ravel()
    last = rows.shape[1] - 1
    places = places % (last + 1) if op.attribute("mode") == "wrap" else places.clip(0, last)
    return rows[np.arange(len(rows)), places]


def _where(op: Op, condition: Array, *choices: Array) -> Any:
    by_row = op.name == "where" and condition.ndim == 1
    shape = condition.shape + (1,) * (choices[0].ndim - 1) * by_row
    return np.where(condition.reshape(shape) != 0, *choices)


def _pad(op: Op, values: Array) -> Any:
    widths, mode = np.reshape(op.attribute("pad_width"), (-1, 2)), op.attribute("mode")
    fill = {"constant_values": op.attribute("constant_value", 0)} if mode == "constant" else {}
    return np.pad(values, widths, mode, **fill)


def _by_sequence(op: Op, values: Array, lengths: Array | None = None) -> Any:
    axis = op.attribute("axis", 0)
    steps = np.moveaxis(values, axis, 0).copy()
    ends = [len(steps)] * steps.shape[1] if lengths is None else _whole(lengths).tolist()
    if min(ends) < 1 or max(ends) > len(steps):
        return None
    if op.name == "SequenceLast":
        return np.stack([steps[end - 1, member] for member, end in enumerate(ends)])
    for member, end in enumerate(ends):
        if op.name == "SequenceMask":
            steps[end:, member] = op.attribute("value", 0)
        else:
            steps[:end, member] = steps[:end, member][::-1].copy()
    return np.moveaxis(steps, 0, axis)


def _take(op: Op, values: Array, indices: Array) -> Any:
    return np.take(values, _whole(indices), op.attribute("axis", 0), mode=op.attribute("mode", "clip"))


REARRANGING: dict[str, Callable[..., Any]] = {
    "take": _take,
    "transpose": lambda op, values: values.transpose(op.attribute("axes")),
    "SwapAxis": lambda op, values: values.swapaxes(op.attribute("dim1", 0), op.attribute("dim2", 0)),
    "Concat": lambda op, *parts: np.concatenate(parts, op.attribute("dim", 1)),
    "stack": lambda op, *parts: np.stack(parts, op.attribute("axis", 0)),
    "reverse": lambda op, values: np.flip(values, _axes(op)),
    "roll": lambda op, values: np.roll(values, op.attribute("shift"), _axes(op)),
    "tile": lambda op, values: np.tile(values, op.attribute("reps", 1)),
    "repeat": lambda op, values: np.repeat(values, op.attribute("repeats"), op.attribute("axis")),
    "slice": _slice,
    "slice_axis": _slice_axis,
    "sort": _sort,
    "topk": _top_values,
    "pick": _pick,
    "where": _where,
    "gather_nd": lambda op, values, indices: values[tuple(_whole(indices))],
    "Embedding": lambda op, indices, table: table[_whole(indices).clip(0, len(table) - 1)],
    "Pad": _pad,
    **dict.fromkeys(("SequenceMask", "SequenceLast", "SequenceReverse"), _by_sequence),
}
