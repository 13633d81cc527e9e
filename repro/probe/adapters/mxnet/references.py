"""Maps MXNet's operators to numpy. An argument that is not understood means no reference, never a guess."""

from __future__ import annotations

import re
from typing import Any, Callable, Sequence

import numpy as np

from ...audit import references
from ...audit.special import IN_STANDARD_LIBRARY, special_function
from ...formats import Array
from .layers import LAYERS
from .operators import Op
from .rearranging import REARRANGING

ALIASES = {"mul": "multiply", "div": "divide", "sub": "subtract", "absolute": "abs", "softrelu": "softplus"}
REDUCTIONS = {name: getattr(np, name) for name in ("sum", "mean", "prod", "max", "min", "nansum", "nanprod")}
MORE_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("maximum", "minimum", "degrees", "radians", "arctan2", "copysign", "fix")},
    "relu": lambda x: np.maximum(x, 0),
    "rcbrt": lambda x: 1 / np.cbrt(x),
}
MAX_CONVOLUTION_PRODUCTS = 5e8


def reference(op: Op, inputs: Sequence[Array], output: int = 0) -> Array | None:
    if output:
        return SECOND_OUTPUTS[op.name](op, *inputs) if op.name in SECOND_OUTPUTS else None
    name = re.sub(r"^(_npi?_|broadcast_|elemwise_|_(?=maximum$|minimum$))", "", op.name)
    name = op.attribute("act_type") if name == "Activation" else name
    name = ALIASES.get(name, name)
    if any(values.dtype.kind != "f" for values in inputs[:1]) or "int" in str(op.attribute("dtype")):
        return None
    function = references.ELEMENTWISE.get(name) or MORE_ELEMENTWISE.get(name)
    function = function or _numpy_namesake(op.name, len(inputs))
    if function:
        return np.asarray(function(*inputs))
    if name in IN_STANDARD_LIBRARY:
        return special_function(name, *inputs)
    if name in REDUCTIONS:
        return _reduction(REDUCTIONS[name], op, inputs[0])
    result = BY_NAME[name](op, *inputs) if name in BY_NAME else None
    return None if result is None else np.asarray(result)


def _numpy_namesake(operator: str, inputs: int) -> Callable[..., Any] | None:
    """`mx.np` promises NumPy's results, where `nd` has rules of its own for ties and signs."""
    function = getattr(np, operator[len("_npi_") :], None) if operator.startswith("_npi_") else None
    if not isinstance(function, np.ufunc) or function.signature:
        return None
    return function if (function.nin, function.nout) == (inputs, 1) else None


def _reduction(function: Callable[..., Any], op: Op, values: Array) -> Array | None:
    if op.attribute("exclude") or op.attribute("initial") is not None or op.attributes.get("axis") == ():
        return None
    axis = op.attribute("axis")
    return np.asarray(function(values, axis=tuple(axis) if isinstance(axis, list) else axis))


def _convolution(op: Op, image: Array, weight: Array, bias: Array | None = None) -> Array | None:
    too_slow = image.size / image.shape[1] * weight.size > MAX_CONVOLUTION_PRODUCTS
    if too_slow or not str(op.attribute("layout", "NC")).startswith("NC") or op.attribute("target_shape"):
        return None
    stride, pad, dilation, extra = (
        np.broadcast_to(op.attribute(key, default), image.ndim - 2).tolist()
        for key, default in (("stride", 1), ("pad", 0), ("dilate", 1), ("adj", 0))
    )
    groups = op.attribute("num_group", 1)
    if op.name == "Convolution":
        result = references.convolution(image, weight, stride, pad, dilation, groups)
    else:
        result = references.transposed_convolution(image, weight, stride, pad, dilation, groups, extra)
    return result if bias is None else result + bias.reshape((-1,) + (1,) * (image.ndim - 2))


def _fully_connected(op: Op, data: Array, weight: Array, bias: Any = 0.0) -> Any:
    rows = data.reshape(len(data), -1) if op.attribute("flatten", True) else data
    return rows.dot(weight.T) + np.ravel(bias)


def _matrix_product(op: Op, left: Array, right: Array) -> Any:
    if min(left.ndim, right.ndim) < 2 or (op.name == "dot" and max(left.ndim, right.ndim) > 2):
        return None
    left = left.swapaxes(-1, -2) if op.attribute("transpose_a") else left
    return np.matmul(left, right.swapaxes(-1, -2) if op.attribute("transpose_b") else right)


def _softmax(op: Op, values: Array, lengths: Array | None = None) -> Array | None:
    if lengths is not None:
        return None
    logarithms = references.log_softmax(values / op.attribute("temperature", 1.0), op.attribute("axis", -1))
    return logarithms if op.name == "log_softmax" else np.exp(logarithms)


def _norm(op: Op, values: Array) -> Array | None:
    order = op.attribute("ord", 2)
    total = _reduction(np.sum, op, np.abs(values) ** order) if op.name == "norm" else None
    return None if total is None else total ** (1 / order)


def _recurrent(op: Op, sequence: Array, flat: Array, hidden: Array, cell: Array | None = None) -> Array | None:
    """MXNet packs all of the weights, layer by layer and direction by direction, before all of the biases."""
    if any(op.attribute(key) for key in ("projection_size", "use_sequence_length", "lstm_state_clip_max")):
        return None
    mode, size, directions = op.attribute("mode"), op.attribute("state_size"), 1 + bool(op.attribute("bidirectional"))
    rows, passes = size * references.GATES[mode], op.attribute("num_layers") * directions
    widths = [sequence.shape[2] if index < directions else size * directions for index in range(passes)]
    lengths = [rows * each for width in widths for each in (width, size)] + [rows] * 2 * passes
    parts = np.split(flat, np.cumsum(lengths)[:-1])
    for first in range(0, passes, directions):
        outputs = []
        for index in range(first, first + directions):
            weights = [part.reshape(rows, -1) for part in parts[2 * index : 2 * index + 2]]
            biases = parts[2 * (passes + index) : 2 * (passes + index) + 2]
            order = slice(None, None, -1 if index > first else 1)
            state = (hidden[index], hidden[index] if cell is None else cell[index])
            outputs.append(references.recurrence(mode, sequence[order], weights, biases, *state)[order])
        sequence = np.concatenate(outputs, axis=2)
    return sequence


def _moment(function: Callable[..., Any]) -> Callable[[Op, Array], Array]:
    return lambda op, values: np.asarray(function(values, tuple(np.ravel(op.attribute("axes", range(values.ndim))))))


SECOND_OUTPUTS = {"moments": _moment(np.var)}
BY_NAME: dict[str, Callable[..., Any]] = {
    "moments": _moment(np.mean),
    "Convolution": _convolution,
    "Deconvolution": _convolution,
    "FullyConnected": _fully_connected,
    "dot": _matrix_product,
    "batch_dot": _matrix_product,
    "matmul": _matrix_product,
    "softmax": _softmax,
    "log_softmax": _softmax,
    "norm": _norm,
    "RNN": _recurrent,
    "add_n": lambda op, *terms: sum(terms),
    "clip": lambda op, values: np.clip(values, op.attribute("a_min"), op.attribute("a_max")),
    "cumsum": lambda op, values: np.cumsum(values, op.attribute("axis")),
    **REARRANGING,
    **LAYERS,
}
