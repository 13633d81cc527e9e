"""Hands each PyTorch operator to the auditor. Its float64 twin runs on contiguous copies, so a layout fault shows."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from typing import Any, NamedTuple, Sequence

import numpy as np
import torch

from ...audit.auditor import MAX_ELEMENTS, Auditor
from ...audit.call import Call
from ...audit.derivatives import REVERSE, check_derivatives
from ...context import Context, script_lines
from ...formats import FORMATS, Array
from .derivatives import CALCULUS, active_modes, is_differentiated, mark_order, order_of, unwrapped
from .device import Placement
from .kinds import ATTENTION, COMPARISONS, GRIDS, NO_FLOAT64_TWIN, OWN_GRADIENT, RANDOM_FILLS, RNNS, STRUCTURED
from .operators import (
    HALF_TYPES,
    Op,
    Proceed,
    active_transforms,
    from_numpy,
    is_dense,
    is_float,
    map_values,
    overlaps_itself,
    tensors_in,
    to_numpy,
    type_name,
)
from .positions import faults_by_position
from .randomness import DRAWS, RANDOM_LAYERS, drops_out
from .references import reference
from .widening import WIDER, with_wide_types

# A Python number takes the tensor's type first, and these operators turn its last bit into a whole step.
STEPPED = ("remainder", "fmod", "floor_divide", "div", "threshold", "hardshrink", "bucketize", "searchsorted")
# float64 may pick other elements in these, but its gradient must still fit its own result.
SELF_CONSISTENT = ("interpolate",)
MAX_DIFFERENTIATED = 100_000  # elements
CALLS_DIFFERENTIATED = 3  # of one operator on one line
_differentiate = torch.autograd.grad


class Slot(NamedTuple):
    """Stands for a tensor among a call's arguments."""

    position: int
    dtype: Any
    strides: tuple[int, ...]
    device: Any  # a real one


class TorchCall(Call):
    exact_in_float64 = True

    def __init__(self, op: Op, placement: Placement | None) -> None:
        tensors = op.tensors
        super().__init__(op.name, list(map(to_numpy, tensors)), list(map(type_name, tensors)), _sum_length(op))
        self._slots = [Slot(index, each.dtype, each.stride(), _real_device(each)) for index, each in enumerate(tensors)]
        slots = iter(self._slots)
        self._function, self.is_structured = op.function, bool(STRUCTURED.search(op.name))
        self.is_count, self.may_differ = op.name == "histc", not _has_float64_twin(op)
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


def _has_float64_twin(op: Op) -> bool:
    if (
        op.name == "interpolate" and op.tensors[0].dtype != torch.float64
    ):  # which pixel is nearest is computed in the tensor's type
        return "nearest" not in op.argument(3, "mode", "nearest") or op.argument(2, "scale_factor") in (1, 2, 4, 8)
    if op.name == "histc" and op.tensors[0].dtype in HALF_TYPES:  # bins this full dwarf the values on their edges
        return bool(op.tensors[0].numel() > 2 / torch.finfo(op.tensors[0].dtype).eps)
    if op.name.startswith("floor_divide") or op.kwargs.get("rounding_mode"):  # a narrow quotient rounds past a step
        rounds_first = op.kwargs.get("rounding_mode") == "trunc" and op.tensors[0].dtype == torch.float32
        return op.tensors[0].dtype not in HALF_TYPES and not rounds_first
    return not NO_FLOAT64_TWIN.search(op.name) and "decimals" not in op.kwargs


def _has_own_gradient(op: Op) -> bool:
    if op.name.startswith("embedding"):
        return op.kwargs.get("padding_idx") is not None or bool(op.kwargs.get("max_norm"))
    return bool(OWN_GRADIENT.search(op.name))


class Audit:
    def __init__(self, context: Context, placement: Placement | None) -> None:
        self._context = context
        self.auditor = Auditor(context)
        self._placement = placement
        self._derivatives: dict[tuple[Any, ...], tuple[TorchCall, list[int]]] = {}
        self._odd_calls: Counter[tuple[str, int]] = Counter()
        self.order = 0  # of the highest derivative that the script takes through autograd

    def finish(self) -> None:
        self.auditor.finish()
        for (*_, modes), (call, moving) in self._derivatives.items():
            orders = self.order if self.order > 1 or call.operator in SELF_CONSISTENT else 0
            if modes or orders:
                checker = functools.partial(
                    TorchCall.check_derivatives, moving=moving, modes=modes or (REVERSE,) * orders
                )
                self.auditor.run(call, "backward", checker)

    def note_derivative(self, arguments: Any, derivatives: Any, keeps_graph: Any) -> None:
        order = 1 + (order_of(arguments) if self.order > 1 else 0)
        mark_order(derivatives, order)
        self.order = max(self.order, order, 2 if keeps_graph else 1)

    def _keep_for_derivatives(self, op: Op, modes: tuple[str, ...]) -> None:
        """They are checked at the end, outside the script's own transforms."""
        if not hasattr(torch._C._DisableFuncTorch, "__enter__"):  # before 2.1
            return
        moves = is_differentiated if modes else lambda tensor: tensor.requires_grad and torch.is_grad_enabled()
        moving = [index for index, each in enumerate(op.tensors) if each.is_floating_point() and moves(each)]
        key = (op.name, script_lines()[0], modes)
        if op.kwargs.get("scale_grad_by_freq"):
            return
        if not moving or _has_own_gradient(op) or not (_has_float64_twin(op) or op.name in SELF_CONSISTENT):
            return
        with torch._C._DisableFuncTorch(), contextlib.suppress(RuntimeError, TypeError):
            plain = op.mapped(unwrapped)
            if sum(each.numel() for each in plain.tensors) <= MAX_DIFFERENTIATED and all(map(is_dense, plain.tensors)):
                for nth in range(CALLS_DIFFERENTIATED):
                    if (nth, *key) not in self._derivatives:
                        self._derivatives[(nth, *key)] = (TorchCall(plain, self._placement), moving)
                        return

    def layer(self, op: Op, proceed: Proceed) -> Any:
        tensors = op.tensors if op.computes else []
        random = drops_out(op) or op.name in RANDOM_FILLS or DRAWS.match(op.name) or RANDOM_LAYERS.match(op.name)
        if (not tensors and op.name not in GRIDS) or random or COMPARISONS.match(op.name):
            return proceed(op)
        self._keep_for_derivatives(op, active_modes())
        if (
            not all(map(is_dense, tensors))
            or active_transforms()  # a copy made here would be transformed
            or sum(t.numel() for t in tensors) > MAX_ELEMENTS
            or any(map(overlaps_itself, op.destinations))
        ):
            return self._unchecked(op, proceed(op))
        call, state = TorchCall(op, self._placement), _generator_states()
        requests = [torch.is_grad_enabled() and each.requires_grad and is_float(each) for each in tensors]
        result = proceed(op)
        output = checked_output(op, result)
        if output is None or _generator_states() != state:
            return result
        if not is_dense(output) or output.numel() > MAX_ELEMENTS:
            return self._unchecked(op, result)
        call.outputs, call.output_dtypes = [to_numpy(output)], [type_name(output)]
        if output.grad_fn is not None and not _has_own_gradient(op):
            call.requests = ["write" if wanted else None for wanted in requests]
        if self.auditor.check(call):
            output.register_hook(lambda gradient: _keep_head(call, gradient))
        if not all(np.isfinite(call.inputs[index]).all() for index in call.float_inputs):
            self._check_positions(call)
        return result

    def _check_positions(self, call: TorchCall) -> None:
        self._odd_calls[call.operator, call.line] += 1
        if self._odd_calls[call.operator, call.line] <= CALLS_DIFFERENTIATED and not call.is_posed:
            with contextlib.suppress(Exception):
                for phase, fault in faults_by_position(call.tensors(), call.run, call.requests):
                    self.auditor.record(call, phase, fault)

    def _unchecked(self, op: Op, result: Any) -> Any:
        self.auditor.record(Call(op.name, [], list(map(type_name, op.tensors))), "forward", {"status": "unchecked"})
        return result


def _generator_states() -> list[bytes]:
    states = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]
    return [state.numpy().tobytes() for state in states]


def _keep_head(call: Call, gradient: Any) -> None:
    with torch._C.DisableTorchFunction():
        if gradient is not None and is_dense(gradient):
            call.head = to_numpy(gradient)
