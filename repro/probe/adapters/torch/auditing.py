"""Hands each PyTorch operator to the auditor."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from typing import Any

import numpy as np
import torch

from ...audit.auditor import MAX_ELEMENTS, Auditor
from ...audit.call import Call
from ...audit.derivatives import REVERSE
from ...context import Context, script_lines
from .calls import TorchCall, checked_output, has_float64_twin
from .derivatives import active_modes, is_differentiated, mark_order, order_of, unwrapped
from .device import Placement
from .distributions import Distributions
from .kinds import COMPARISONS, GRIDS, OWN_GRADIENT, RANDOM_FILLS
from .modes import Modes
from .operators import (
    Op,
    Proceed,
    active_transforms,
    from_numpy,
    is_dense,
    is_float,
    overlaps_itself,
    to_numpy,
    type_name,
)
from .positions import faults_by_position
from .randomness import DRAWS, RANDOM_LAYERS, drops_out
from .sparse import sparse_fault

# float64 may pick other elements in these, but its gradient must still fit its own result.
SELF_CONSISTENT = ("interpolate",)
POINTWISE = ("add", "sub", "mul", "div", "pow", "square", "sqrt", "abs", "neg", "exp", "log", "relu", "sigmoid", "tanh")
SAMPLED = 100_000  # elements of a pointwise call that is too large to check whole
MAX_DIFFERENTIATED = 100_000  # elements
CALLS_DIFFERENTIATED = 3  # of one operator on one line


def _has_own_gradient(op: Op) -> bool:
    if op.name.startswith("embedding"):
        return op.kwargs.get("padding_idx") is not None or bool(op.kwargs.get("max_norm"))
    return bool(OWN_GRADIENT.search(op.name))


class Audit:
    def __init__(self, context: Context, placement: Placement | None, modes: Modes) -> None:
        self._context = context
        self.auditor = Auditor(context)
        self._placement = placement
        Distributions(self.auditor, modes)
        self._derivatives: dict[tuple[Any, ...], tuple[TorchCall, list[int]]] = {}
        self._odd_calls: Counter[tuple[str, int]] = Counter()
        self._tests_of_inf: set[int] = set()  # lines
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
        if not moving or _has_own_gradient(op) or not (has_float64_twin(op) or op.name in SELF_CONSISTENT):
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
        if COMPARISONS.match(op.name) and any(
            is_dense(each) and not each.isfinite().all() for each in tensors if each.is_floating_point()
        ):
            self._tests_of_inf.add(script_lines()[0])
        if (not tensors and op.name not in GRIDS) or random or COMPARISONS.match(op.name):
            return proceed(op)
        self._keep_for_derivatives(op, active_modes())
        if _is_large_and_pointwise(op) and not active_transforms():
            return self._check_a_sample(op, proceed)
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
        if not call.has_finite_inputs:
            self._check_positions(call)
            # Going back, the branch that was not taken still makes a NaN.
            if op.name == "where" and np.isfinite(call.outputs[0]).all() and not any(requests):
                self._excuse_other_branch(call)
        if call.mended is not None and self._context.options.get("mend"):
            output.data.copy_(from_numpy(call.mended.reshape(call.outputs[0].shape), output.dtype))
            self._context.acted("mend", op.name)
        return result

    def _excuse_other_branch(self, where: Call) -> None:
        """Not if the branch is chosen by a test for inf, or by an inf that was compared."""
        if where.line not in self._tests_of_inf:
            self.auditor.excuse_range(where.line)

    def _check_a_sample(self, op: Op, proceed: Proceed) -> Any:
        call, result = TorchCall(op.mapped(_sampled), self._placement), proceed(op)
        call.outputs, call.output_dtypes = [to_numpy(_sampled(result))], [type_name(result)]
        self.auditor.check(call)
        if result.requires_grad:
            self.auditor.record(call, "backward", {"status": "unchecked"})
        return result

    def _check_positions(self, call: TorchCall) -> None:
        self._odd_calls[call.operator, call.line] += 1
        if self._odd_calls[call.operator, call.line] <= CALLS_DIFFERENTIATED and not call.is_posed:
            with contextlib.suppress(Exception):
                for phase, fault in faults_by_position(call.tensors(), call.run, call.requests):
                    self.auditor.record(call, phase, fault)

    def _unchecked(self, op: Op, result: Any) -> Any:
        unchecked = Call(op.name, [], list(map(type_name, op.tensors))), {"status": "unchecked"}
        call, check = sparse_fault(op, result) or unchecked
        self.auditor.record(call, "forward", check)
        if call.mended is not None and self._context.options.get("mend") and not result.requires_grad:
            with contextlib.suppress(RuntimeError, TypeError):
                mended = from_numpy(call.mended.reshape(call.outputs[0].shape), result.dtype)
                result = mended if is_dense(result) else mended.to_sparse(layout=result.layout)
                self._context.acted("mend", op.name)
        return result


def _is_large_and_pointwise(op: Op) -> bool:
    if op.name not in POINTWISE or not all(map(is_dense, op.tensors)):
        return False
    shapes = {each.shape for each in op.tensors if each.dim()}
    return len(shapes) == 1 and sum(each.numel() for each in op.tensors) > MAX_ELEMENTS


def _sampled(tensor: Any) -> Any:
    return tensor.detach().reshape(-1)[:: tensor.numel() // SAMPLED | 1].clone() if tensor.dim() else tensor


def _generator_states() -> list[bytes]:
    states = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]
    return [state.numpy().tobytes() for state in states]


def _keep_head(call: Call, gradient: Any) -> None:
    with torch._C.DisableTorchFunction():
        if gradient is not None and is_dense(gradient):
            call.head = to_numpy(gradient)
