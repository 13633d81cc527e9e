"""Runs the script in a wider type than it asked for."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
import torch

from ...context import Context
from .kinds import CASTS, FROM_DATA, INITIALISERS, LIKES, RANDOM_FILLS, names
from .operators import HALF_TYPES, Op, Proceed, is_float, map_values, run_on_copies, tensors_in
from .tags import StorageTags

WIDER = {**dict.fromkeys((torch.float32, *HALF_TYPES), torch.float64), torch.complex64: torch.complex128}
NARROW_INTEGERS = (torch.int8, torch.uint8, torch.int16, torch.int32)
LEGACY_CONSTRUCTORS = (
    (torch.Tensor, torch.float32),
    (torch.FloatTensor, torch.float32),
    (torch.HalfTensor, torch.float16),
)
RANDOM_FACTORIES = ("rand", "randn", "randint", "normal", "randperm")
# Here an integer tensor is a mask or an index, which a cast would turn into something else.
KEEP_INTEGERS = ("index", "index_put_", "masked_fill", "masked_fill_", "masked_select", "where", "_amp_update_scale_")
PROMOTING = names("add sub rsub mul div true_divide pow remainder fmod reciprocal sqrt rsqrt exp log log2 sin cos tan")


def widened(tensor: Any) -> Any:
    return tensor.to(WIDER[tensor.dtype]) if tensor.dtype in WIDER else tensor


def with_wide_types(op: Op) -> Op:
    return op.mapped(lambda dtype: WIDER.get(dtype, dtype), torch.dtype)


def disable_gradient_scalers() -> None:
    """float64 needs none, and their kernels take only float32."""
    scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
    initialise = scaler.__init__

    def initialise_disabled(self: Any, *arguments: Any, **keywords: Any) -> None:
        initialise(self, *arguments, **keywords)
        self._enabled = False

    scaler.__init__ = initialise_disabled


class Widener:
    """A tensor is made in the script's own type and widened at once, so that inputs and random draws stay the same.

    Being wide from the start, it can be written in place, viewed and given a gradient like any other.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._keeps_inputs = not context.options.get("widen_inputs")
        self._own_types = StorageTags()  # the type that a widened tensor would have had
        self.narrowest = torch.float64

    def layer(self, op: Op, proceed: Proceed) -> Any:
        if {"operator", "line"} & set(self._context.options):
            return self._one_site(op, proceed)
        if op.name in ("get", "set", "view"):
            return proceed(self._as_own_type(op) if op.name == "view" and _names_type(op) else op)
        if op.name in RANDOM_FILLS or op.name in INITIALISERS:
            own = self._own_types.get(op.destinations[0])
            return run_on_copies(op, lambda each: each.to(own) if own and is_float(each) else each, proceed)
        if op.name in LIKES and op.name.startswith("rand"):
            return self._adopted(op, proceed(self._as_own_type(op)))
        if op.name in CASTS or op.name in LIKES or op.name in FROM_DATA or not op.tensors:
            return self._made(op, proceed)
        return self._computed(op, proceed) if op.computes else proceed(op)

    def intercept(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`torch.Tensor(data)` and its typed kin round the data before any mode sees it."""
        dtype = next((dtype for made, dtype in LEGACY_CONSTRUCTORS if function is made), None)

        def construct(*arguments: Any, **keywords: Any) -> Any:
            is_data = len(arguments) == 1 and type(arguments[0]) in (list, tuple, np.ndarray) and not keywords
            if not is_data:
                return function(*arguments, **keywords)
            return torch.tensor(arguments[0], dtype=dtype)

        return function if self._keeps_inputs or dtype is None else construct

    def _as_own_type(self, op: Op) -> Op:
        return op.mapped(lambda tensor: tensor.to(self._own_types.get(tensor) or tensor.dtype))

    def _made(self, op: Op, proceed: Proceed) -> Any:
        result = proceed(op)
        narrow = isinstance(result, torch.Tensor) and result.dtype in WIDER
        if not narrow or op.kwargs.get("out") is not None:
            return self._inherit(op, result) if op.name not in CASTS or "double" not in op.name else result
        if self._keeps_inputs or op.name.startswith(RANDOM_FACTORIES):
            return self._adopted(op, result)
        if op.name in CASTS:
            return self._adopted(op, result, op.args[0].to(WIDER[result.dtype], copy=True))
        try:
            exact = proceed(Op(op.function, op.args, dict(op.kwargs, dtype=WIDER[result.dtype])))
        except TypeError:  # it takes no type
            return self._adopted(op, result)
        return self._adopted(op, result, exact)

    def _adopted(self, op: Op, made: Any, wide: Any = None) -> Any:
        if made.dtype not in WIDER:
            return made
        if wide is None:
            leaf = made.is_leaf and made.requires_grad
            wide = widened(made.detach()).requires_grad_() if leaf else widened(made)
        self._own_types.set(wide, made.dtype)
        self.narrowest = max(self.narrowest, made.dtype, key=lambda dtype: torch.finfo(dtype).eps)
        return wide

    def _inherit(self, op: Op, result: Any) -> Any:
        if torch.float64 not in (op.kwargs.get("dtype"), *(each for each in op.args if isinstance(each, torch.dtype))):
            own = next(filter(None, map(self._own_types.get, op.tensors)), None)
            for tensor in tensors_in(result) if own else ():
                if tensor.dtype == WIDER[own] and not self._own_types.get(tensor):
                    self._own_types.set(tensor, own)
        return result

    def _computed(self, op: Op, proceed: Proceed) -> Any:
        dtype = self._context.kept_narrow(op.name)
        if dtype and dtype != "float64":  # the script's `.double()` of a widened tensor keeps that tensor's record
            return self._as_written(op, getattr(torch, dtype), proceed)
        if (
            op.name in PROMOTING
            and not op.kwargs
            and not any(each.is_floating_point() or each.is_complex() for each in op.tensors)
        ):
            return self._from_integers(op, proceed)
        try:
            result = run_on_copies(with_wide_types(op), widened, proceed)
        except RuntimeError:
            if not any(map(self._own_types.get, op.tensors)) or op.destinations:
                raise
            self._context.missed(op.name)  # it may have no float64 kernel
            result = proceed(op.mapped(lambda each: each.float() if each.dtype == torch.float64 else each))
        else:
            # A widened tensor that went through numpy comes back with no record of its own type.
            if any(each.dtype in WIDER or (is_float(each) and self.narrowest in WIDER) for each in op.tensors):
                self._context.acted("widen", op.name)
        if op.destinations:
            return result
        # Integers may have given a float.
        return self._inherit(op, map_values(result, lambda each: self._adopted(op, each)))

    def _from_integers(self, op: Op, proceed: Proceed) -> Any:
        """Integers with a Python float, or in a division, give float32."""
        result = proceed(op)
        if not isinstance(result, torch.Tensor) or result.dtype != torch.float32:
            return map_values(result, lambda each: self._adopted(op, each))
        self._context.acted("widen", op.name)
        return self._adopted(op, result, proceed(op.mapped(lambda each: each.double())))

    def _as_written(self, op: Op, dtype: Any, proceed: Proceed) -> Any:
        def narrowed(tensor: Any) -> Any:
            return tensor.to(self._own_types.get(tensor) or (dtype if tensor.dtype == torch.float64 else tensor.dtype))

        result = run_on_copies(op, narrowed, proceed)
        return result if op.destinations else map_values(result, lambda each: self._adopted(op, each))

    def _one_site(self, op: Op, proceed: Proceed) -> Any:
        """The rest of the script keeps its types."""
        narrow = {WIDER[each.dtype]: each.dtype for each in op.tensors if each.dtype in WIDER} if op.computes else {}
        if not narrow or not self._context.selects(op.name):
            return proceed(op)
        self._context.acted("widen", op.name)
        result = run_on_copies(with_wide_types(op), widened, proceed)
        return map_values(result, lambda each: each.to(narrow.get(each.dtype, each.dtype)))

    def integer_layer(self, op: Op, proceed: Proceed) -> Any:
        narrow = op.computes and op.name not in KEEP_INTEGERS and any(t.dtype in NARROW_INTEGERS for t in op.tensors)
        if not narrow or not self._context.selects(op.name):
            return proceed(op)
        self._context.acted("integers", op.name)
        dtype = getattr(torch, self._context.options["integers"])
        return run_on_copies(op, lambda each: each.to(dtype) if each.dtype in NARROW_INTEGERS else each, proceed)


def _names_type(op: Op) -> bool:
    """`view(dtype)` reads the bits, which only the script's own type has."""
    return isinstance(op.argument(1, "dtype"), torch.dtype)
