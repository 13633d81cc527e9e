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
    try:
        from onnx.reference import ReferenceEvaluator

        with np.errstate(all="ignore"):
            return [np.asarray(each) for each in ReferenceEvaluator(model).run(None, feeds)]
    except Exception:  # it lacks the operator or the type, or onnx is older than 1.13
        return None
