"""Activations, polynomials and other functions of each element."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable

import numpy as np

from ....audit.references import ELEMENTWISE
from ....formats import Array
from .arguments import by_channel, only_if, unless

MAX_DEGREE = 200
NEAR_A_STEP = 1e-6
NEAR_A_TIE = 0.05
SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
sigmoid = ELEMENTWISE["sigmoid"]


def _elu(input: Array, alpha: float = 1.0) -> Any:
    return np.where(input > 0, input, alpha * np.expm1(input))


def _gelu(input: Array, approximate: str = "none") -> Any:
    if approximate == "tanh":
        gate = sigmoid(2 * math.sqrt(2 / math.pi) * (input + 0.044715 * input**3))
    else:
        gate = np.vectorize(math.erfc, otypes=[float])(-input / math.sqrt(2)) / 2
    return _gated(input, gate)


def _gated(input: Array, gate: Any) -> Any:
    """At -inf the formula gives NaN, and its limit is zero."""
    return unless(input == -np.inf, input * gate)


def _softplus(input: Array, beta: float = 1.0, threshold: float = 20.0) -> Any:
    return _stepped(input * beta, threshold, input, np.logaddexp(0, beta * input) / beta)


def _stepped(values: Any, edge: float, above: Any, below: Any) -> Any:
    return unless(np.abs(values - edge) <= NEAR_A_STEP * abs(edge), np.where(values <= edge, below, above))


def _glu(input: Array, dim: int = -1) -> Any:
    values, gates = np.split(input, 2, dim)
    return values * sigmoid(gates)


def _clamp(input: Array, min: Any = None, max: Any = None) -> Any:
    return np.minimum(np.maximum(input, -np.inf if min is None else min), np.inf if max is None else max)


def _logit(input: Array, eps: float | None = None) -> Any:
    only_if(eps is None or 0 <= eps <= 0.5)
    share = input if eps is None else np.clip(input, eps, 1 - eps)
    return np.log(share) - np.log1p(-share)


def _times_log(logarithm: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda input, other: np.where((input == 0) & ~np.isnan(other), 0, input * logarithm(other))


def _lerp(input: Array, end: Array, weight: Any) -> Any:
    result = input + weight * (end - input)
    return unless(~np.isfinite(result), result)


def _entropy(input: Array) -> Any:
    return np.where(input < 0, -np.inf, np.where(input == 0, 0, -input * np.log(input)))


def _multivariate_log_gamma(input: Array, p: int) -> Any:
    only_if((input > (p - 1) / 2).all())
    log_gamma = np.vectorize(math.lgamma, otypes=[float])
    return p * (p - 1) / 4 * math.log(math.pi) + sum(log_gamma(input - nth / 2) for nth in range(p))


def _zeta(input: Any, other: Any) -> Any:
    """Only the empty tail, which mpmath does not give."""
    is_empty = np.asarray((other == np.inf) & (input > 1) & np.isfinite(input))
    return unless(~is_empty, np.zeros(is_empty.shape))


def _polygamma(n: int, input: Array) -> Any:
    """Only the poles that are inf from both sides, which mpmath refuses."""
    is_pole = (input <= 0) & (input == np.rint(input)) & np.isfinite(input) & (n % 2 == 1)
    return unless(~is_pole, np.full(input.shape, np.inf))


def _fake_quantised(input: Array, scale: Any, zero_point: Any, quant_min: int, quant_max: int) -> Any:
    """Which way a value near the middle of two steps goes depends on the type."""
    only_if(np.all(np.rint(zero_point) == zero_point))
    steps = np.clip(input / scale + zero_point, quant_min, quant_max)
    return unless(~(np.abs(steps % 1 - 0.5) > NEAR_A_TIE), (np.rint(steps) - zero_point) * scale)


def _fake_quantised_by_channel(
    input: Array, scale: Array, zero_point: Array, axis: int, *rest: Any, **named: Any
) -> Any:
    shape = (-1, *[1] * (input.ndim - 1 - axis % input.ndim))
    return _fake_quantised(input, scale.reshape(shape), zero_point.reshape(shape), *rest, **named)


def _polynomial(first: Callable[..., Any], step: Callable[..., Any], x: Any, n: Any) -> Any:
    """By its three-term recurrence: `step` takes x, a degree, and the values at that degree and the one before."""
    x, degrees = np.broadcast_arrays(np.asarray(x, dtype=float), n)
    only_if(((degrees >= 0) & (degrees <= MAX_DEGREE) & (degrees == np.rint(degrees))).all())
    before, here, result = np.ones(x.shape), first(x), np.ones(x.shape)
    for degree in range(1, int(degrees.max()) + 1):
        result = np.where(degrees == degree, here, result)
        before, here = here, step(x, degree, here, before)
    return unless(~np.isfinite(result) & ~np.isnan(x), result)


def _chebyshev(slope: int, offset: int, shifted: bool) -> Callable[..., Any]:
    def mapped(x: Any) -> Any:
        return 2 * x - 1 if shifted else x

    return functools.partial(
        _polynomial, lambda x: slope * mapped(x) + offset, lambda x, _, here, before: 2 * mapped(x) * here - before
    )


RECURRENCES = {
    "hermite_polynomial_h": (lambda x: 2 * x, lambda x, k, here, before: 2 * x * here - 2 * k * before),
    "hermite_polynomial_he": (lambda x: x, lambda x, k, here, before: x * here - k * before),
    "laguerre_polynomial_l": (
        lambda x: 1 - x,
        lambda x, k, here, before: ((2 * k + 1 - x) * here - k * before) / (k + 1),
    ),
    "legendre_polynomial_p": (lambda x: x, lambda x, k, here, before: ((2 * k + 1) * x * here - k * before) / (k + 1)),
}
CHEBYSHEV_KINDS = {"t": (1, 0), "u": (2, 0), "v": (2, -1), "w": (2, 1)}


def _where_finite(function: Callable[..., Any]) -> Callable[..., Any]:
    """For complex numbers, whose libraries treat inf and the two sides of a branch cut as they please."""

    def formula(input: Any) -> Any:
        only_if(np.iscomplexobj(input))
        result = function(input)
        return unless(~np.isfinite(input) | ~np.isfinite(result) | (input.real == 0) | (input.imag == 0), result)

    return formula


def _of_two(function: Callable[..., Any]) -> Callable[..., Any]:
    def formula(input: Any, other: Any) -> Any:
        only_if(np.iscomplexobj(input))
        result, is_on_cut = function(input, other), (input.real < 0) & (input.imag == 0)
        return unless(~np.isfinite(input) | ~np.isfinite(other) | ~np.isfinite(result) | is_on_cut, result)

    return formula


ON_COMPLEX = {
    **{
        name: _where_finite(getattr(np, name))
        for name in "abs angle cos cosh exp exp2 expm1 log log10 log1p log2 reciprocal sin sinh sqrt tan tanh".split()  # noqa: SIM905
    },
    **{f"a{name}": _where_finite(getattr(np, f"arc{name}")) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: _of_two(getattr(np, own)) for name, own in (("pow", "power"), ("div", "divide"), ("mul", "multiply"))},
    "rsqrt": _where_finite(ELEMENTWISE["rsqrt"]),
    "sgn": _where_finite(lambda z: z / np.abs(z)),
}
FORMULAS: dict[str, Callable[..., Any]] = {
    **ON_COMPLEX,
    "elu": _elu,
    "selu": lambda input: SELU_SCALE * _elu(input, SELU_ALPHA),
    "celu": lambda input, alpha=1.0: np.where(input > 0, input, alpha * np.expm1(input / alpha)),
    "gelu": _gelu,
    "silu": lambda input: _gated(input, sigmoid(input)),
    "mish": lambda input: _gated(input, np.tanh(np.logaddexp(0, input))),
    "hardswish": lambda input: _gated(input, np.clip(input + 3, 0, 6) / 6),
    "hardsigmoid": lambda input: np.clip(input + 3, 0, 6) / 6,
    "hardtanh": lambda input, min_val=-1.0, max_val=1.0: _clamp(input, min_val, max_val),
    "relu6": lambda input: _clamp(input, 0, 6),
    "leaky_relu": lambda input, negative_slope=0.01: np.where(input > 0, input, input * negative_slope),
    "prelu": lambda input, weight: np.where(input > 0, input, input * by_channel(weight, input.ndim, 0)),
    "softplus": _softplus,
    "softshrink": lambda input, lambd=0.5: np.sign(input) * np.maximum(np.abs(input) - lambd, 0),
    "hardshrink": lambda input, lambd=0.5: _stepped(np.abs(input), lambd, input, 0),
    "tanhshrink": lambda input: input - np.tanh(input),
    "glu": _glu,
    **dict.fromkeys(("clamp", "clip"), _clamp),
    "clamp_min": lambda input, min: _clamp(input, min=min),
    "clamp_max": lambda input, max: _clamp(input, max=max),
    **dict.fromkeys(("logit", "special.logit"), _logit),
    **dict.fromkeys(("xlogy", "special.xlogy"), _times_log(np.log)),
    "special.xlog1py": _times_log(np.log1p),
    "special.expit": lambda input: sigmoid(input),
    "special.entr": _entropy,
    "special.zeta": _zeta,
    **dict.fromkeys(("polygamma", "special.polygamma"), _polygamma),
    **dict.fromkeys(("mvlgamma", "special.multigammaln"), _multivariate_log_gamma),
    "fake_quantize_per_tensor_affine": _fake_quantised,
    "fake_quantize_per_channel_affine": _fake_quantised_by_channel,
    "lerp": _lerp,
    "addcmul": lambda input, tensor1, tensor2, value=1: input + value * (tensor1 * tensor2),
    "addcdiv": lambda input, tensor1, tensor2, value=1: input + value * (tensor1 / tensor2),
    "fmax": lambda input, other: np.fmax(input, other),
    "fmin": lambda input, other: np.fmin(input, other),
    "logaddexp2": lambda input, other: np.logaddexp2(input, other),
    "copysign": lambda input, other: np.copysign(input, other),
    "ldexp": lambda input, other: unless(np.abs(other) > 1000, input * np.exp2(other.astype(float))),
    "frac": lambda input: input - np.trunc(input),
    **{f"special.{name}": functools.partial(_polynomial, *parts) for name, parts in RECURRENCES.items()},
    **{
        f"special.{prefix}chebyshev_polynomial_{kind}": _chebyshev(*first, shifted=bool(prefix))
        for prefix in ("", "shifted_")
        for kind, first in CHEBYSHEV_KINDS.items()
    },
}
