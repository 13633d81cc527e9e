"""Tells NumPy's arithmetic from the other things that a script calls."""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable, Iterable

import numpy as np

OPERATORS = {
    operator.add: "add",
    operator.sub: "subtract",
    operator.mul: "multiply",
    operator.truediv: "divide",
    operator.floordiv: "floor_divide",
    operator.mod: "remainder",
    operator.pow: "power",
    operator.matmul: "matmul",
    sum: "sum",
}
_OPERATORS_BY_ID = {id(function): name for function, name in OPERATORS.items()}
GEMMS = frozenset(["matmul", "dot", "vdot", "inner", "tensordot", "einsum", "multi_dot"])
ARITHMETIC = GEMMS | frozenset(
    """angle around average convolve corrcoef correlate cov cross cumprod cumsum cumulative_prod cumulative_sum diff
    ediff1d geomspace gradient i0 interp kron linspace logspace mean median nancumprod nancumsum nanmean nanmedian
    nanpercentile nanprod nanquantile nanstd nansum nanvar outer percentile polyfit polyval prod ptp quantile round sinc
    std sum trace trapezoid trapz unwrap var""".split()  # noqa: SIM905
)
# These round nothing, or answer for the very type that they are given.
EXACT_UFUNCS = frozenset(
    """equal not_equal less less_equal greater greater_equal isnan isinf isfinite signbit nextafter spacing logical_and
    logical_or logical_xor logical_not""".split()  # noqa: SIM905
)
QUANTILES = frozenset(["quantile", "percentile", "nanquantile", "nanpercentile"])
# These pick elements, so the last bit of a quantile's position decides the result.
STEPPED_METHODS = frozenset(
    "lower higher midpoint nearest inverted_cdf averaged_inverted_cdf closest_observation".split()  # noqa: SIM905
)
UFUNC_METHODS = ("reduce", "accumulate", "outer", "reduceat")
PLAIN_ARRAYS = (np.ndarray, np.generic)
NUMBERS = (*PLAIN_ARRAYS, float, int, complex, list, tuple)


def operator_name(function: object) -> str | None:
    """By identity: on Python 3.7, hashing an array's method hashes the array."""
    return _OPERATORS_BY_ID.get(id(function))


def package_of(function: object) -> str:
    """The top-level package of a function, or of the object that a method belongs to."""
    owner = getattr(function, "__self__", None)
    subject = function if owner is None or isinstance(owner, type(np)) else type(owner)
    module = getattr(subject, "__module__", None) or type(subject).__module__
    return str(module).partition(".")[0]


def name_of(function: object) -> str:
    name = getattr(function, "__name__", "")
    return name if isinstance(name, str) else ""


def type_name(values: Any) -> str:
    """The engine knows no float wider than float64."""
    return "float64" if values.dtype.kind == "f" and values.dtype.itemsize > 8 else str(values.dtype.name)


def is_stepped_quantile(name: str, arguments: Iterable[object]) -> bool:
    return name in QUANTILES and any(isinstance(each, str) and each in STEPPED_METHODS for each in arguments)


def arrays_in(value: object) -> list[Any]:
    if isinstance(value, (list, tuple)) and value and isinstance(value[0], (np.ndarray, list, tuple)):
        return [array for item in value for array in arrays_in(item)]
    return [value] if isinstance(value, PLAIN_ARRAYS) else []


def map_arrays(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, PLAIN_ARRAYS):
        return change(value)
    if type(value) in (list, tuple) and arrays_in(value):
        return type(value)(map_arrays(change, item) for item in value)
    return value


class Operation:
    """A call of NumPy's arithmetic. A method's array is its first argument."""

    def __init__(self, name: str, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.name = name
        self.function = function
        self.arguments = arguments
        self.keywords = keywords

    @property
    def arrays(self) -> list[Any]:
        return [array for argument in self.arguments for array in arrays_in(argument)]

    @property
    def is_elementwise(self) -> bool:
        is_operator = bool(operator_name(self.function)) and self.function is not sum
        return self.name != "matmul" and (is_operator or getattr(self.function, "signature", "") is None)

    @property
    def writes_in_place(self) -> bool:
        positional = isinstance(self.function, np.ufunc) and len(self.arguments) > self.function.nin
        return positional or self.keywords.get("out") is not None or bool(self.keywords.get("overwrite_input"))

    def changed(self, change: Callable[[Any], Any], **keywords: Any) -> Operation:
        arguments = tuple(map_arrays(change, argument) for argument in self.arguments)
        return Operation(self.name, self.function, arguments, {**self.keywords, **keywords})

    def run(self) -> Any:
        return self.function(*self.arguments, **self.keywords)


def through(layer: Callable[[Operation], Any], function: Any) -> Callable[..., Any] | None:
    """`function` with its calls sent to `layer`; None if it is not NumPy's arithmetic."""
    name, owner = _arithmetic_name(function), getattr(function, "__self__", None)
    if name is None:
        return None

    def call(*arguments: Any, **keywords: Any) -> Any:
        if isinstance(owner, PLAIN_ARRAYS):
            return layer(Operation(name, functools.partial(_method, name), (owner, *arguments), keywords))
        operation = Operation(name, function, arguments, keywords)
        # An operator between an array and another framework's tensor is that framework's.
        if operator_name(function) and not (operation.arrays and all(isinstance(each, NUMBERS) for each in arguments)):
            return operation.run()
        return layer(operation)

    return call


def _method(name: str, array: Any, *arguments: Any, **keywords: Any) -> Any:
    return getattr(array, name)(*arguments, **keywords)


def _arithmetic_name(function: Any) -> str | None:
    if operator_name(function):
        return operator_name(function)
    name, owner = name_of(function), getattr(function, "__self__", None)
    if isinstance(function, np.ufunc):
        return None if name in EXACT_UFUNCS or "vectorized" in name else name.replace("true_divide", "divide")
    if isinstance(owner, np.ufunc):
        return f"{owner.__name__}.{name}" if name in UFUNC_METHODS and owner.__name__ not in EXACT_UFUNCS else None
    if isinstance(function, type) or package_of(function) != "numpy":
        return None
    module = str(getattr(function, "__module__", ""))
    return name if name in ARITHMETIC or module.startswith(("numpy.linalg", "numpy.fft")) else None
