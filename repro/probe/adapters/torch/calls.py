"""One PyTorch call, kept to be made again. Its float64 twin runs on contiguous copies, so a layout fault shows."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple, Sequence

import numpy as np
import torch

from ...audit.call import Call
from ...audit.derivatives import check_derivatives
from ...formats import FORMATS, Array
from .derivatives import CALCULUS
from .device import Placement
from .formulas import COMPLEX_FORMULAS, FORMULAS, WHOLE_NUMBER_FORMULAS
from .kinds import ATTENTION, GRIDS, NO_FLOAT64_TWIN, RNNS, STRUCTURED
from .operators import (
    HALF_TYPES,
    Op,
    from_numpy,
    map_values,
    tensors_in,
    to_numpy,
    type_name,
)
from .references import reference
from .widening import WIDER, with_wide_types

# A Python number takes the tensor's type first, and these operators turn its last bit into a whole step.
STEPPED = ("remainder", "fmod", "floor_divide", "div", "threshold", "hardshrink", "bucketize", "searchsorted")
_differentiate = torch.autograd.grad


class Slot(NamedTuple):
    """Stands for a tensor among a call's arguments."""

    position: int
    dtype: Any
    strides: tuple[int, ...]
    device: Any  # a real one


class TorchCall(Call):
    exact_in_float64 = can_mend = True

    def __init__(self, op: Op, placement: Placement | None) -> None:
        tensors = op.tensors
        super().__init__(op.name, list(map(to_numpy, tensors)), list(map(type_name, tensors)), _sum_length(op))
        self._slots = [Slot(index, each.dtype, each.stride(), _real_device(each)) for index, each in enumerate(tensors)]
        slots = iter(self._slots)
        self._function, self.is_structured = op.function, bool(STRUCTURED.search(op.name))
        self.is_count, self.may_differ = op.name == "histc", not has_float64_twin(op)
        orders = (op.kwargs.get(name) for name in ("p", "ord"))
        self.degree = max([2.0, *(each for each in orders if isinstance(each, (int, float)) and each < np.inf)])
        self._arguments = map_values((op.args, op.kwargs), lambda _: next(slots))
        self._placement, self._device = placement, placement and placement.device_of(tensors)

    def _tensor(self, slot: Slot, values: Array, wide: bool) -> Any:
        tensor = from_numpy(values, WIDER.get(slot.dtype, slot.dtype) if wide else slot.dtype)
        if wide:
            return tensor
        with contextlib.suppress(RuntimeError):  # an expanded tensor's elements overlap
            tensor = torch.empty_strided(tensor.shape, slot.strides, dtype=slot.dtype).copy_(tensor)
        if slot.device:  # only the float64 twin stays on the CPU
            return tensor.to(slot.device)
        return self._placement.place(tensor, self._device) if self._placement else tensor

    def _replay(self, tensors: Sequence[Any], wide: bool) -> Any:
        op = Op(self._function, *map_values(self._arguments, lambda slot: tensors[slot.position], Slot))
        if wide:
            op = with_wide_types(self._as_the_kernel_reads(op))
        return checked_output(op, op.run())

    @property
    def is_posed(self) -> bool:
        return bool(self._device or any(slot.device for slot in self._slots))

    def tensors(self) -> list[Any]:
        return [from_numpy(values, slot.dtype) for slot, values in zip(self._slots, self.inputs)]

    def run(self, tensors: Sequence[Any]) -> Any:
        return self._replay(tensors, wide=False)

    def _as_the_kernel_reads(self, op: Op) -> Op:
        if op.name in GRIDS and self.output_dtypes[0] in FORMATS:
            return Op(op.function, op.args, {**op.kwargs, "dtype": torch.float64, "device": "cpu"})
        if op.name.startswith("fake_quantize") and len(op.tensors) > 1:  # its scale must stay in float32
            return op.with_argument(1, "scale", op.tensors[1].float())
        if op.name == "rms_norm" and op.argument(3, "eps") is None:
            return op.with_argument(3, "eps", torch.finfo(self._slots[0].dtype).eps)
        return op.mapped(self._own_number, float) if op.name.rstrip("_") in STEPPED else op

    def _own_number(self, number: float) -> float:
        first = self._slots[0].dtype
        exact = first == torch.float64 or (self.operator.startswith("div") and not self._arguments[1])
        return number if exact else float(torch.tensor(number, dtype=first if first in WIDER else torch.float32))

    def compute(self, inputs: Sequence[Array], wide: bool) -> list[Array]:
        with torch.no_grad():
            return [to_numpy(self._replay([self._tensor(*pair, wide) for pair in zip(self._slots, inputs)], wide))]

    def compute_in_bfloat16(self) -> Array:
        dtypes = [torch.bfloat16 if slot.dtype == torch.float16 else slot.dtype for slot in self._slots]
        with torch.no_grad():
            return to_numpy(self._replay(list(map(from_numpy, self.inputs, dtypes)), wide=False))

    def reference(self, inputs: Sequence[Array]) -> Array | None:
        reflected = getattr(self._function, "__name__", "").startswith("__r")
        if any(slot.dtype.is_complex for slot in self._slots) or self.output_dtypes[0] not in FORMATS:
            return None
        name = self.operator.rstrip("_")
        args, kwargs = map_values(self._arguments, lambda slot: inputs[slot.position], Slot)
        args = map_values(args, self._own_number, float) if name in STEPPED else args
        with contextlib.suppress(TypeError, ValueError, IndexError):
            return reference(name, args[::-1] if reflected else args, kwargs)
        return None

    def formula(self, inputs: Sequence[Array]) -> Array | None:
        name = self.operator.rstrip("_")
        is_complex = any(slot.dtype.is_complex for slot in self._slots)
        known = COMPLEX_FORMULAS if is_complex else FORMULAS if self.float_inputs else WHOLE_NUMBER_FORMULAS
        if name not in known or getattr(self._function, "__name__", "").startswith("__r"):
            return None

        def array(slot: Slot) -> Array:
            values = inputs[slot.position]
            return values.view(np.complex128)[..., 0] if slot.dtype.is_complex else values

        given = map_values(self._arguments, self._own_number, float) if name in STEPPED else self._arguments
        args, kwargs = map_values(given, array, Slot)
        ignored = ("out", "inplace") if kwargs.get("dtype") else ("out", "inplace", "dtype")
        return _as_reals(FORMULAS[name](*args, **{key: each for key, each in kwargs.items() if key not in ignored}))

    def gradients(self, head: Array, requests: Sequence[str | None], start: Sequence[Array], wide: bool) -> list[Array]:
        leaves = [self._tensor(*pair, wide) for pair in zip(self._slots, self.inputs)]
        wanted = [index for index, request in enumerate(requests) if request]
        with torch.enable_grad():
            for index in wanted:
                leaves[index].requires_grad_()
            # A leaf may not be written in place.
            output = self._replay([leaf.clone() if leaf.requires_grad else leaf for leaf in leaves], wide)
            incoming = from_numpy(head, output.dtype).to(_real_device(output) or "cpu")
            found = _differentiate(output, [leaves[index] for index in wanted], incoming, allow_unused=True)
        by_input = {index: to_numpy(each) for index, each in zip(wanted, found) if each is not None}
        if self._arguments[1].get("scale_grad_by_freq"):  # undone, it leaves the slope
            counts = np.bincount(self.inputs[0].ravel(), minlength=len(self.inputs[1]))
            by_input = {index: each * counts[:, None] if index == 1 else each for index, each in by_input.items()}
        return [by_input.get(index, np.zeros(values.shape)) for index, values in enumerate(self.inputs)]

    def check_derivatives(self, moving: Sequence[int], modes: Sequence[str]) -> dict[str, Any]:
        tensors = [self._tensor(*pair, True) for pair in zip(self._slots, self.inputs)]

        def function(*moved: Any) -> Any:
            given = dict(zip(moving, moved))
            return self._replay([given.get(index, each).clone() for index, each in enumerate(tensors)], wide=True)

        point = [tensors[index] for index in moving]
        return check_derivatives(CALCULUS, function, point, modes, lambda nth, way: self.along(moving[nth], way))


def _as_reals(values: Any) -> Array:
    values = np.ma.asarray(values)
    reals: Array = np.ma.stack([values.real, values.imag], -1) if np.iscomplexobj(values) else values
    return reals


def _real_device(tensor: Any) -> Any:
    """None on the CPU, whatever it poses as."""
    with torch._C.DisableTorchFunction():
        return tensor.device if tensor.is_cuda else None


def checked_output(op: Op, result: Any) -> Any:
    """The part of a result that rounding moves only a little; None if there is no tensor."""
    outputs = list(tensors_in(result)) or op.destinations
    if op.name in ("svd", "linalg.svd", "slogdet", "linalg.slogdet"):  # signs come first, and those of vectors are free
        return outputs[1]
    if op.name == "cdist":  # it comes from a matrix product, so the root of a zero distance is all noise
        return outputs[0].square()
    return outputs[0] if outputs else None


def _sum_length(op: Op) -> int:
    tensors = op.tensors
    if op.name.startswith("conv") and len(tensors) > 1 and tensors[1].numel():
        return int(tensors[1].numel() // min(tensors[1].shape[:2]))
    if op.name in RNNS or op.name == ATTENTION:  # sums of sums
        return int(sum(max(tensor.shape, default=1) for tensor in tensors))
    return 0


def has_float64_twin(op: Op) -> bool:
    if (
        op.name == "interpolate" and op.tensors[0].dtype != torch.float64
    ):  # which pixel is nearest is computed in the tensor's type
        return "nearest" not in op.argument(3, "mode", "nearest") or op.argument(2, "scale_factor") in (1, 2, 4, 8)
    if op.name == "histc":  # bins this full dwarf the values on their edges
        return bool(op.tensors[0].numel() > 2 / torch.finfo(op.tensors[0].dtype).eps)
    if op.name.startswith("floor_divide") or op.kwargs.get("rounding_mode"):  # a narrow quotient rounds past a step
        rounds_first = op.kwargs.get("rounding_mode") == "trunc" and op.tensors[0].dtype == torch.float32
        return op.tensors[0].dtype not in HALF_TYPES and not rounds_first
    return not NO_FLOAT64_TWIN.search(op.name) and "decimals" not in op.kwargs
