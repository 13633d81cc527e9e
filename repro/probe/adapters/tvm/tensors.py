"""TVM's tensors, and the float64 values that stand behind them in a widened run."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
import tvm

from ...formats import Array

Tensor = getattr(tvm.runtime, "Tensor", None) or tvm.nd.NDArray
from_numpy = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
_own_values = Tensor.numpy
NARROW = ("float16", "float32")


def is_tensor(value: object) -> bool:
    return isinstance(value, Tensor)


def values_of(value: Any) -> Array:
    return np.array(_own_values(value) if is_tensor(value) else value)


def is_array(value: object) -> bool:
    return isinstance(value, (Tensor, np.ndarray))


def store(destination: Any, values: Array) -> None:
    with np.errstate(all="ignore"):
        narrow = values.astype(str(destination.dtype))
    if is_tensor(destination):
        destination.copyfrom(narrow)
    else:
        destination[...] = narrow


def leaves(result: Any) -> list[Any]:
    """The tensors in a function's result, which may be nested tuples."""
    if is_tensor(result):
        return [result]
    is_tuple = hasattr(result, "__len__") and not isinstance(result, (str, np.ndarray))
    return [leaf for each in result for leaf in leaves(each)] if is_tuple else []


class WideValues:
    """A tensor cannot change its type. So it holds the rounded result, and `numpy()` gives the float64 one."""

    def __init__(self) -> None:
        self._behind: dict[int, tuple[Any, bytes, Array]] = {}
        read: Callable[[Any], Array] = self.read
        Tensor.numpy = lambda tensor: read(tensor)

    def keep(self, tensor: Any, values: Array) -> None:
        store(tensor, values)
        if is_tensor(tensor):
            self._behind[_identity(tensor)] = (tensor, values_of(tensor).tobytes(), values)

    def read(self, tensor: Any) -> Array:
        own, kept = values_of(tensor), self._behind.get(_identity(tensor))
        return kept[2].copy() if kept and kept[1] == own.tobytes() else own


def _identity(tensor: Any) -> int:
    """Each read of a tuple's element makes a new Python object for the same tensor."""
    return int(tensor.__chandle__()) if hasattr(tensor, "__chandle__") else id(tensor)
