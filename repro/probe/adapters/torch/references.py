"""PyTorch's operators in numpy, for the common forms of their arguments."""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np

from ...audit import references as textbook
from ...audit.special import special_function
from ...formats import Array
from .formulas.arguments import axes_of, per_axis

NUMPY_NAMES = {
    **{name: f"arc{name[1:]}" for name in ("acos", "acosh", "asin", "asinh", "atan", "atanh")},
    "mul": "multiply",
    "div": "divide",
    "neg": "negative",
    "pow": "power",
    "sub": "subtract",
}
MORE_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "remainder": np.remainder,
    "fmod": np.fmod,
    "atan2": np.arctan2,
    "logaddexp": np.logaddexp,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "exp2": np.exp2,
    "relu": lambda x: np.maximum(x, 0),
    "log_sigmoid": lambda x: -np.logaddexp(0, -x),
    "matmul": np.matmul,
    "mm": np.matmul,
    "bmm": np.matmul,
    "mv": np.matmul,
    "dot": np.matmul,
}


def _linear(input: Array, weight: Array, bias: Any = None) -> Any:
    return input @ weight.T + (0 if bias is None else bias)


def _with_bias(result: Array, bias: Any) -> Any:
    return result if bias is None else result + bias.reshape(-1, *[1] * (result.ndim - 2))


def _convolution(
    input: Array, weight: Array, bias: Any = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1
) -> Any:
    stride, padding, dilation = (per_axis(each, weight.ndim - 2) for each in (stride, padding, dilation))
    image = input if input.ndim == weight.ndim else input[None]
    return _with_bias(textbook.convolution(image, weight, stride, padding, dilation, groups), bias)


def _transposed_convolution(
    input: Array,
    weight: Array,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Any:
    stride, padding, dilation, extra = (
        per_axis(each, weight.ndim - 2) for each in (stride, padding, dilation, output_padding)
    )
    image = input if input.ndim == weight.ndim else input[None]
    return _with_bias(textbook.transposed_convolution(image, weight, stride, padding, dilation, groups, extra), bias)


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(input: Array, dim: Any = None, keepdim: bool = False) -> Any:
        return function(input, axis=axes_of(dim))

    return reduce


def _log_softmax(input: Array, dim: int, _stacklevel: int = 0) -> Any:
    return textbook.log_softmax(input, int(dim))


def _layer_norm(input: Array, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5) -> Any:
    axes = tuple(range(-len(normalized_shape), 0))
    normal = (input - input.mean(axes, keepdims=True)) / np.sqrt(input.var(axes, keepdims=True) + eps)
    return normal * (1 if weight is None else weight) + (0 if bias is None else bias)


def _average_pool(
    axes: int,
    input: Array,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Any = None,
) -> Any:
    if ceil_mode or divisor_override:
        raise ValueError("no reference for this form")
    kernel, stride, padding = (per_axis(each, axes) for each in (kernel_size, stride or kernel_size, padding))
    return textbook.pooling(input, "avg", kernel, stride, padding, count_include_pad)


def _spread(function: Callable[..., Any]) -> Callable[..., Any]:
    def spread(
        input: Array, dim: Any = None, unbiased: bool = True, keepdim: bool = False, correction: Any = None
    ) -> Any:
        if isinstance(dim, bool):  # the old form, with no axis
            dim, unbiased = None, dim
        return function(input, axis=axes_of(dim), ddof=int(unbiased) if correction is None else correction)

    return spread


WITH_ARGUMENTS: dict[str, Callable[..., Any]] = {
    "linear": _linear,
    **{f"conv{axes}d": _convolution for axes in (1, 2, 3)},
    **{f"conv_transpose{axes}d": _transposed_convolution for axes in (1, 2, 3)},
    **{name: _reduction(getattr(np, name)) for name in ("sum", "mean", "prod", "amax", "amin")},
    "cumsum": lambda input, dim: np.cumsum(input, dim),
    "cumprod": lambda input, dim: np.cumprod(input, dim),
    "log_softmax": _log_softmax,
    "softmax": lambda *args, **kwargs: np.exp(_log_softmax(*args, **kwargs)),
    "layer_norm": _layer_norm,
    **{f"avg_pool{axes}d": functools.partial(_average_pool, axes) for axes in (1, 2, 3)},
    **dict.fromkeys(("matrix_exp", "linalg.matrix_exp"), textbook.matrix_exponential),
    **dict.fromkeys(("det", "linalg.det"), np.linalg.det),
    **dict.fromkeys(("inverse", "linalg.inv"), np.linalg.inv),
    "var": _spread(np.var),
    "std": _spread(np.std),
    "logcumsumexp": lambda input, dim: np.logaddexp.accumulate(input, dim),
}


def reference(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Array | None:
    """Raises TypeError or ValueError for a form of the arguments that it does not know."""
    kwargs = {key: value for key, value in kwargs.items() if key not in ("dtype", "out", "inplace")}
    if name in WITH_ARGUMENTS:
        return np.asarray(WITH_ARGUMENTS[name](*args, **kwargs), dtype=np.float64)
    function = MORE_ELEMENTWISE.get(name) or textbook.ELEMENTWISE.get(NUMPY_NAMES.get(name, name))
    if function is None and not kwargs:
        as_method = name == "polygamma" and isinstance(args[0], np.ndarray)  # the order then comes second
        return special_function(name.replace("special.", ""), *(args[::-1] if as_method else args))
    # PyTorch's softplus is the identity past a threshold, by design.
    if function is None or name == "softplus" or kwargs or len(args) != getattr(function, "nin", 1):
        return None
    return np.asarray(function(*(np.asarray(each, dtype=np.float64) for each in args)))
