"""ONNX's own NumPy implementation, as the independent reference for the frameworks that run its models."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

RANDOM = ("Random", "Multinomial", "Bernoulli", "Dropout")
# The reference departs from the specification for these, or loops over every element in Python.
UNTRUSTED = ("BatchNormalization", "LRN", "GRU", "LSTM", "RNN", "ConvTranspose", "Loop", "Scan", *RANDOM)
SLOW = re.compile(r"^(?!Global).*Pool|Resize|GridSample|RoiAlign|Col2Im|DeformConv")
MAX_SLOW_ELEMENTS = 20000


def reference_outputs(model: Any, feeds: dict[str, Any]) -> list[Any] | None:
    """None where there is no reference to rely on."""
    names = [node.op_type for node in model.graph.node]
    is_large = sum(np.size(values) for values in feeds.values()) > MAX_SLOW_ELEMENTS
    if any(name.startswith(UNTRUSTED) or (is_large and SLOW.search(name)) for name in names):
        return None
    opset = next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), 0)
    if any(_departs(node, opset, feeds) for node in model.graph.node):
        return None
    try:
        from onnx.reference import ReferenceEvaluator

        with np.errstate(all="ignore"):
            return [np.asarray(each) for each in ReferenceEvaluator(model).run(None, feeds)]
    except Exception:  # it lacks the operator or the type, or onnx is older than 1.13
        return None


def _departs(node: Any, opset: int, feeds: dict[str, Any]) -> bool:
    """Where the reference is wrong, follows a later opset, or settles what the specification leaves open."""
    name = node.op_type
    given = {each.name: each.s.decode() or each.i for each in node.attribute}
    if name in ("Softmax", "LogSoftmax", "Hardmax"):  # before 13 these take all later axes as one
        return opset < 13 and given.get("axis", 1) not in (-1, np.ndim(feeds.get(node.input[0], 0)) - 1)
    if name == "Resize":
        return _resize_departs(given, [feeds[each] for each in node.input[1:] if each in feeds])
    return bool(
        ("pads" in given and given.get("auto_pad", "NOTSET") != "NOTSET")
        or (name == "MaxPool" and given.get("auto_pad") == "SAME_LOWER")
        or (name == "LpPool" and given.get("ceil_mode"))
        or (name == "LpNormalization" and given.get("p") == 1)
        or (name == "GridSample" and "cubic" in given.get("mode", "") and given.get("padding_mode") == "border")
        or (name == "RoiAlign" and opset < 16)
    )


def _resize_departs(given: dict[str, Any], targets: list[Any]) -> bool:
    """With a fractional scale, the output's length may or may not be rounded first, and a tie falls either way."""
    mapping = given.get("coordinate_transformation_mode")
    if any(each.dtype.kind == "f" and (each % 0.5).any() for each in targets):
        return bool(mapping == "align_corners" or given.get("mode", "nearest") == "nearest")
    is_halved = any(each.dtype.kind == "f" and (each % 1).any() for each in targets)
    has_single = any(each.dtype.kind == "i" and (each[2:] == 1).any() for each in targets)
    return bool((is_halved and mapping == "align_corners") or (has_single and mapping == "pytorch_half_pixel"))
