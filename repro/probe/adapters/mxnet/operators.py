"""The one hook that every imperative operator passes, and plain calls that go around it."""

from __future__ import annotations

import ast
import contextlib
import ctypes
import threading
from typing import Any, Callable, Iterator, Sequence

import mxnet as mx
import numpy as np
from mxnet.base import _LIB, check_call
from mxnet.ndarray import register

from ...formats import FORMATS, Array
from .device import is_posed

NDArray = mx.nd.NDArray
ARRAY_CLASSES = [NDArray, *([mx.np.ndarray] if hasattr(mx, "np") else [])]  # the second overrides some methods
_invoke = register._imperative_invoke
# Later releases take flags that choose the array class and whether a lone output is a list.
_FLAGS = (False,) * (_invoke.__code__.co_argcount - 5)
_thread = threading.local()
WITHOUT_OUTPUT = ("reset_arrays",)  # it writes to its inputs


def _operator_handles() -> dict[str, int]:
    size, names = ctypes.c_uint(), ctypes.POINTER(ctypes.c_char_p)()
    check_call(_LIB.MXListAllOpNames(ctypes.byref(size), ctypes.byref(names)))
    handles = {}
    for name in names[: size.value]:
        handle = ctypes.c_void_p()
        check_call(_LIB.NNGetOpHandle(name, ctypes.byref(handle)))
        handles[name.decode()] = handle.value or 0
    return handles


HANDLES = _operator_handles()
_names: dict[int, str] = {}


def _operator_name(handle: int) -> str:
    """An operator's own name, whichever alias was called."""
    if handle not in _names:
        name, text, count = ctypes.c_char_p(), ctypes.c_char_p(), ctypes.c_uint()
        lists = [ctypes.POINTER(ctypes.c_char_p)() for _ in range(3)]
        fields = [name, text, count, *lists, ctypes.c_char_p(), ctypes.c_char_p()]
        check_call(_LIB.MXSymbolGetAtomicSymbolInfo(ctypes.c_void_p(handle), *map(ctypes.byref, fields)))
        _names[handle] = (name.value or b"").decode()
    return _names[handle]


@contextlib.contextmanager
def unhooked() -> Iterator[None]:
    before, _thread.inside = is_unhooked(), True
    try:
        yield
    finally:
        _thread.inside = before


def is_unhooked() -> bool:
    return getattr(_thread, "inside", False)


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def type_name(array: Any) -> str:
    dtype = np.dtype(array.dtype)
    return str(dtype.names[0] if dtype.names else dtype.name)


def is_float(array: Any) -> bool:
    return type_name(array) in FORMATS


def call(name: str, *inputs: Any, **attributes: Any) -> Any:
    """The first output of an operator, past the hook."""
    return Op(name, list(inputs), attributes).run()[0]


def plain_copy(array: Any) -> Any:
    """A copy that is no view, and that MKLDNN, which has no such kernel, cannot leave in a blocked layout."""
    return call("_mul_scalar", array, scalar=1) if type_name(array) != "bfloat16" else call("_copy", array)


def cast(array: Any, dtype: str) -> Any:
    current = type_name(array)
    if current == dtype:
        return array
    if "bfloat16" in (current, dtype):
        array = call("amp_cast" if current == "bfloat16" else "Cast", array, dtype="float32")
        return call("amp_cast" if dtype == "bfloat16" else "Cast", array, dtype=dtype)
    return call("Cast", array, dtype=dtype)


def to_numpy(array: Any) -> Array:
    with unhooked():
        if type_name(array) == "bfloat16":
            with mx.autograd.pause():
                array = cast(array, "float32")
        return np.asarray(array.asnumpy())


def from_numpy(values: Array, dtype: str, context: Any) -> Any:
    stored = np.dtype("float32" if dtype == "bfloat16" else dtype)
    array = NDArray(mx.nd.ndarray._new_alloc_handle(values.shape, context, False, stored.type))
    overwrite(array, values)
    return cast(array, dtype)


def overwrite(array: Any, values: Array) -> None:
    """Change the numbers without autograd's knowledge, so that gradients pass straight through."""
    values = np.require(values, array.dtype, "C")
    pointer = values.ctypes.data_as(ctypes.c_void_p)
    check_call(_LIB.MXNDArraySyncCopyFromCPU(array.handle, pointer, ctypes.c_size_t(values.size)))


class Op:
    def __init__(self, name: str, inputs: list[Any], attributes: dict[str, Any], out: Any = None) -> None:
        self.name = name
        self.inputs = inputs
        self.attributes = attributes
        self.out = out

    def changed(self, inputs: Sequence[Any], **attributes: Any) -> Op:
        """The same operator on other inputs, into fresh outputs."""
        return Op(self.name, list(inputs), {**self.attributes, **attributes})

    def attribute(self, name: str, default: Any = None) -> Any:
        text = str(self.attributes.get(name, "None"))
        try:
            value = ast.literal_eval(text.capitalize() if text in ("true", "false") else text)
        except (ValueError, SyntaxError):
            return text
        return default if value is None or value in ((), []) else value

    @property
    def posed(self) -> bool:
        return bool(self.inputs) and is_posed(self.inputs[0].context)

    @property
    def dense(self) -> bool:
        return all(array.stype == "default" for array in self.inputs)

    def run(self) -> list[Any]:
        keys, values = list(self.attributes), list(self.attributes.values())
        return as_list(_invoke(HANDLES[self.name], self.inputs, keys, values, self.out, *_FLAGS))


def as_numpy_class(array: Any) -> Any:
    with unhooked():
        return array.as_np_ndarray()


def hook_operators(handler: Callable[[Op], list[Any]]) -> None:
    def invoke(handle: int, inputs: Any, keys: Any, values: Any, out: Any, *flags: bool) -> Any:
        if is_unhooked() or _operator_name(handle) in WITHOUT_OUTPUT:
            return _invoke(handle, inputs, keys, values, out, *flags)
        with unhooked():
            outputs = handler(Op(_operator_name(handle), list(inputs), dict(zip(keys, values)), out))
        if out is not None:
            return out
        if flags and flags[0]:
            outputs = [as_numpy_class(output) for output in outputs]
        return outputs[0] if len(outputs) == 1 and not any(flags[1:]) else outputs

    register._imperative_invoke = invoke


class GradientTap(mx.autograd.Function):  # type: ignore[misc]
    """The identity, whose backward pass hands the gradient to `handle` and passes on what that returns."""

    def __init__(self, handle: Callable[[Array], Array]) -> None:
        super().__init__()
        self._handle = handle

    def forward(self, array: Any) -> Any:
        return call("_copy", array)

    def backward(self, gradient: Any) -> Any:
        _thread.inside = True  # this thread is MXNet's own, and runs nothing of the script
        return from_numpy(self._handle(to_numpy(gradient)), type_name(gradient), gradient.context)
