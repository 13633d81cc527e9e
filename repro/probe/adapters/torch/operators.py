"""One call of a PyTorch function, under the name that users know, and its tensors as numpy arrays."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable, Iterator

import numpy as np
import torch

from ...formats import Array
from .kinds import CASTS, MOVES_NO_VALUE

Tensor: Any = torch.Tensor
HALF_TYPES = (torch.float16, torch.bfloat16)
SPELLINGS = {"mod": "remainder", "floordiv": "floor_divide", "truediv": "div", "true_divide": "div", "invert": "not"}
ARITHMETIC_METHOD = re.compile(r"__([ri]?)(add|sub|mul|div|truediv|floordiv|mod|pow|matmul|and|or|xor|[lr]shift)__")
FUSED_OPTIMISER = re.compile(r"_fused_(?:adamw?|sgd|adagrad)_")
Proceed = Callable[["Op"], Any]


class Op:
    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function = function
        self.args = args
        self.kwargs = kwargs
        self.name = name_of(function)
        if self.name in ("getitem", "setitem") and _has_index_list(args[1]):
            self.name = "index" if self.name == "getitem" else "index_put_"

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    @property
    def tensors(self) -> list[Any]:
        return list(tensors_in((self.args, self.kwargs)))

    @property
    def computes(self) -> bool:
        """False for views, copies, casts and questions about a tensor."""
        return self.name not in MOVES_NO_VALUE and self.name not in CASTS and not self.name.startswith("is_")

    @property
    def destinations(self) -> list[Any]:
        if self.kwargs.get("out") is not None:
            return list(tensors_in(self.kwargs["out"]))
        if FUSED_OPTIMISER.fullmatch(self.name):  # it updates its state beside the parameters
            return self.tensors
        writes = self.name.endswith("_") or self.name == "setitem" or self.kwargs.get("inplace") is True
        return list(tensors_in(self.args[:1] or self.kwargs.get("tensor"))) if writes else []

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)

    def with_argument(self, position: int, name: str, value: Any) -> Op:
        if position < len(self.args):
            return Op(self.function, (*self.args[:position], value, *self.args[position + 1 :]), self.kwargs)
        return Op(self.function, self.args, {**self.kwargs, name: value})

    def mapped(self, change: Callable[[Any], Any], kind: Any = Tensor) -> Op:
        """The same call, with each argument of this kind changed."""
        return Op(self.function, *map_values((self.args, self.kwargs), change, kind))


@functools.lru_cache(maxsize=4096)
def name_of(function: Any) -> str:
    name = str(getattr(function, "__name__", "call")).split(".")[0]  # an ATen overload is "name.overload"
    method = ARITHMETIC_METHOD.fullmatch(name)
    if method:
        return SPELLINGS.get(method.group(2), method.group(2)) + ("_" if method.group(1) == "i" else "")
    name = name[2:-2] if name.startswith("__") else name
    name = re.sub(r"^(linalg|fft|special)_", r"\1.", re.sub(r"_with_indices$", "", name))
    return SPELLINGS.get(name, name)


def _has_index_list(index: Any) -> bool:
    parts = index if isinstance(index, tuple) else (index,)
    return any(isinstance(part, (list, np.ndarray)) or (isinstance(part, Tensor) and part.dim()) for part in parts)


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple, dict)):
        for each in value.values() if isinstance(value, dict) else value:
            if not isinstance(each, (int, float)):
                yield from tensors_in(each)


def map_values(value: Any, change: Callable[[Any], Any], kind: Any = Tensor) -> Any:
    if isinstance(value, kind):
        return change(value)
    if type(value) is dict:
        return {key: map_values(each, change, kind) for key, each in value.items()}
    if not isinstance(value, (list, tuple)):
        return value
    changed = [map_values(each, change, kind) for each in value]
    if all(new is old for new, old in zip(changed, value)):
        return value
    return type(value)(*changed) if hasattr(value, "_make") else type(value)(changed)


def is_float(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating_point or tensor.dtype.is_complex)


def is_dense(tensor: Any) -> bool:
    """Plain memory that numpy can read."""
    special = tensor.is_nested or tensor.is_quantized or tensor.is_meta
    plain_class = type(tensor) in (Tensor, torch.nn.Parameter)
    return plain_class and tensor.layout == torch.strided and not special and not is_transformed(tensor)


def overlaps_itself(tensor: Any) -> bool:
    """Two of its elements may share an address, so that writing to it has no one right result."""
    reach = 1
    for stride, size in sorted(pair for pair in zip(tensor.stride(), tensor.shape) if pair[1] > 1):
        if stride < reach:
            return True
        reach += stride * (size - 1)
    return False


def is_transformed(tensor: Any) -> bool:
    """Inside `vmap` or `torch.func.grad`."""
    return bool(torch._C._functorch.is_functorch_wrapped_tensor(tensor))


def active_transforms() -> list[str]:
    """Those of `torch.func`, outermost first. Older releases tell only the innermost, and 1.13 none."""
    functorch = torch._C._functorch
    if hasattr(functorch, "get_interpreter_stack"):
        stack = functorch.get_interpreter_stack() or ()
    else:
        stack = [functorch.peek_interpreter_stack()] if hasattr(functorch, "peek_interpreter_stack") else []
    return [str(each.key()).rpartition(".")[2] for each in stack if each is not None]


def type_name(tensor: Any) -> str:
    """A complex tensor counts as pairs of reals."""
    name = str(tensor.dtype)[len("torch.") :]
    return {"complex32": "float16", "complex64": "float32", "complex128": "float64"}.get(name, name)


def to_numpy(tensor: Any) -> Array:
    """A copy in the plain layout. A float type that numpy lacks is held in float32."""
    values = tensor.detach()
    if values.layout != torch.strided:
        values = values.to_dense()
    values = values.resolve_conj().resolve_neg()
    if values.is_complex():
        values = torch.view_as_real(values)
    if values.is_floating_point() and values.dtype not in (torch.float16, torch.float32, torch.float64):
        values = values.float()
    return np.array(values.numpy(force=True), order="C")


def from_numpy(values: Array, dtype: Any) -> Any:
    tensor = torch.from_numpy(np.array(values, order="C"))
    return (torch.view_as_complex(tensor.double()) if dtype.is_complex else tensor).to(dtype)


def run_on_copies(op: Op, copy: Callable[[Any], Any], proceed: Proceed) -> Any:
    """Give the call changed copies of its tensors, and carry whatever it writes back to the originals."""
    written = op.destinations + _running_statistics(op)
    pairs: dict[int, tuple[Any, Any]] = {}

    def copied(tensor: Any) -> Any:
        if id(tensor) not in pairs:
            pairs[id(tensor)] = (tensor, copy(tensor))
        return pairs[id(tensor)][1]

    result = proceed(op.mapped(copied))
    originals = {}
    for tensor in written:
        stand_in = pairs[id(tensor)][1]
        if stand_in is not tensor:
            with torch.set_grad_enabled(torch.is_grad_enabled() and not (tensor.is_leaf and tensor.requires_grad)):
                (tensor if tensor.shape == stand_in.shape else tensor.resize_(stand_in.shape)).copy_(stand_in)
            originals[id(stand_in)] = tensor
    return map_values(result, lambda tensor: originals.get(id(tensor), tensor))


def _running_statistics(op: Op) -> list[Any]:
    if op.name not in ("batch_norm", "instance_norm"):
        return []
    position = 3 if op.function is getattr(torch, op.name) else 1
    return list(tensors_in([op.argument(position, "running_mean"), op.argument(position + 1, "running_var")]))
