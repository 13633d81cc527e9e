"""Textbook forms of operators in numpy: the reference when a framework's own float64 kernel is in doubt."""

from __future__ import annotations

import functools
import itertools
from typing import Any, Callable, Sequence

import numpy as np

from ..formats import Array

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in """abs add arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil cos cosh divide exp expm1 floor hypot
    log log10 log1p log2 multiply negative power reciprocal sin sinh sqrt square subtract tan tanh trunc""".split()  # noqa: SIM905
}
ELEMENTWISE.update(
    rsqrt=lambda x: 1 / np.sqrt(x),
    sigmoid=lambda x: np.exp(-np.logaddexp(0, -x)),
    softplus=lambda x: np.logaddexp(0, x),
    softsign=lambda x: x / (1 + np.abs(x)),
)


def log_softmax(values: Array, axis: int) -> Array:
    shifted = values - values.max(axis, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis, keepdims=True)))


def _taps(kernel: Sequence[int], counts: Sequence[int], stride: Sequence[int], dilation: Sequence[int]) -> Any:
    """Each kernel position, with the strided window of the padded image that it meets."""
    for tap in itertools.product(*map(range, kernel)):
        window = tuple(slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in zip(tap, counts, stride, dilation))
        yield (Ellipsis, *tap), (Ellipsis, *window)


def _mix_channels(image: Array, weights: Array, groups: int) -> Array:
    """`weights` is (groups, out, in); the image is (batch, groups * in, ...)."""
    batch, spatial = image.shape[0], image.shape[2:]
    mixed = np.matmul(weights, image.reshape(batch, groups, weights.shape[2], -1))
    return np.asarray(mixed.reshape((batch, -1, *spatial)))


def convolution(
    image: Array, weight: Array, stride: Sequence[int], pad: Sequence[int], dilation: Sequence[int], groups: int
) -> Array:
    padded = np.pad(image, [(0, 0), (0, 0), *((p, p) for p in pad)], "constant")
    kernel = weight.shape[2:]
    counts = [(n - d * (k - 1) - 1) // s + 1 for n, k, s, d in zip(padded.shape[2:], kernel, stride, dilation)]
    result = np.zeros((image.shape[0], weight.shape[0], *counts))
    for tap, window in _taps(kernel, counts, stride, dilation):
        result += _mix_channels(padded[window], weight[tap].reshape(groups, -1, weight.shape[1]).copy(), groups)
    return result


def transposed_convolution(
    image: Array,
    weight: Array,
    stride: Sequence[int],
    pad: Sequence[int],
    dilation: Sequence[int],
    groups: int,
    extra: Sequence[int],
) -> Array:
    kernel, counts = weight.shape[2:], image.shape[2:]
    full = [(n - 1) * s + d * (k - 1) + 1 + e for n, k, s, d, e in zip(counts, kernel, stride, dilation, extra)]
    result = np.zeros((image.shape[0], weight.shape[1] * groups, *full))
    for tap, window in _taps(kernel, counts, stride, dilation):
        weights = weight[tap].reshape(groups, -1, weight.shape[1]).transpose(0, 2, 1).copy()
        result[window] += _mix_channels(image, weights, groups)
    inside: Any = (Ellipsis, *(slice(p, n - p) for p, n in zip(pad, full)))
    return np.asarray(result[inside])


def pooling(
    image: Array,
    kind: str,
    kernel: Sequence[int],
    stride: Sequence[int],
    pad: Sequence[int],
    counts_padding: bool = True,
) -> Array:
    """`kind` is max, sum or avg. Windows that do not fit are dropped."""
    widths = [(0, 0)] * (image.ndim - len(kernel)) + [(p, p) for p in pad]
    padded = np.pad(image, widths, "constant", constant_values=-np.inf if kind == "max" else 0)
    counts = [(n - k) // s + 1 for n, k, s in zip(padded.shape[-len(kernel) :], kernel, stride)]
    windows = (padded[window] for _, window in _taps(kernel, counts, stride, [1] * len(kernel)))
    total = np.asarray(functools.reduce(np.maximum if kind == "max" else np.add, windows))
    if kind != "avg":
        return total
    terms = np.prod(kernel) if counts_padding else pooling(np.ones(image.shape), "sum", kernel, stride, pad)
    return np.asarray(total / terms)


def pooled(image: Array, windows: Sequence[Sequence[Sequence[int]]], combine: Callable[..., Any]) -> Array:
    """`windows` has, for each of the last axes, the positions that each output takes in."""
    for axis, each in enumerate(windows, image.ndim - len(windows)):
        image = np.stack([combine(np.take(image, list(window), axis), axis) for window in each], axis)
    return image


def adaptive_pooling(image: Array, counts: Sequence[int], combine: Callable[..., Any]) -> Array:
    windows = [
        [range(at * length // count, -(-(at + 1) * length // count)) for at in range(count)]
        for length, count in zip(image.shape[-len(counts) :], counts)
    ]
    return pooled(image, windows, combine)


def matrix_exponential(matrices: Array) -> Array:
    """By a Taylor series, after halving the matrices until it converges fast."""
    halvings = max(0, int(np.frexp(np.abs(matrices).sum(-1).max())[1]) + 1)
    small = matrices.astype(np.longdouble) / 2.0**halvings
    term = total = np.broadcast_to(np.eye(small.shape[-1]), small.shape)
    for order in range(1, 22):
        term = np.matmul(term, small) / order
        total = total + term
    for _ in range(halvings):
        total = np.matmul(total, total)
    return total.astype(np.float64)


GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}


def recurrence(
    mode: str, sequence: Array, weights: Sequence[Array], biases: Sequence[Array], hidden: Array, cell: Array
) -> Array:
    """One direction of one layer, with gates in cuDNN's order. Weights and biases: the input's, then the state's."""
    sigmoid, outputs = ELEMENTWISE["sigmoid"], []
    for step in sequence:
        new, old = (np.split(x.dot(w.T) + b, GATES[mode], axis=1) for x, w, b in zip((step, hidden), weights, biases))
        gates = [a + b for a, b in zip(new, old)]
        if mode == "lstm":
            cell = sigmoid(gates[1]) * cell + sigmoid(gates[0]) * np.tanh(gates[2])
            hidden = sigmoid(gates[3]) * np.tanh(cell)
        elif mode == "gru":
            keep = sigmoid(gates[1])
            hidden = keep * hidden + (1 - keep) * np.tanh(new[2] + sigmoid(gates[0]) * old[2])
        else:
            hidden = np.tanh(gates[0]) if mode == "rnn_tanh" else np.maximum(gates[0], 0)
        outputs.append(hidden)
    return np.stack(outputs)
