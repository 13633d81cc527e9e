"""Rounds each inexact result up or down by chance. What that does to a script, any sound kernel may do to it."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ...context import Context
from .kernels import describe
from .modes import Modes
from .operators import HALF_TYPES, is_dense, map_values, tensors_in

NARROW = (torch.float32, *HALF_TYPES)
BITS = {torch.float32: torch.int32, **dict.fromkeys(HALF_TYPES, torch.int16)}
MAX_ELEMENTS = 4_000_000
# float64 is further off than this only where it computes something else, such as another sign or another pixel.
SAME_VALUE_ROUNDOFFS = 1000


class EitherWay(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __init__(self, context: Context, modes: Modes) -> None:
        super().__init__()
        self._context, self._modes = context, modes
        self._coin = np.random.RandomState(context.options["either_way"])

    def __torch_dispatch__(self, kernel: Any, _: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        with self._modes.unhooked():
            exact = self._in_float64(kernel, args, kwargs or {})
            result = kernel(*args, **(kwargs or {}))
            got = next(tensors_in(result), None)
            if exact is not None and got is not None and got.dtype in NARROW and got.shape == exact.shape:
                with contextlib.suppress(RuntimeError):  # its elements may share memory
                    self._toss(got, exact, describe(kernel).name)
            return result

    def _in_float64(self, kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        about, tensors = describe(kernel), list(tensors_in((args, kwargs)))
        computes = (about.fresh or about.name.endswith("_")) and torch.Tag.inplace_view not in kernel.tags
        if not computes or about.random or "empty" in about.name or not tensors or not all(map(is_dense, tensors)):
            return None
        if not any(each.dtype in NARROW for each in tensors) or sum(t.numel() for t in tensors) > MAX_ELEMENTS:
            return None
        wide = map_values((args, kwargs), lambda each: each.to(_wide(each.dtype), copy=True))
        wide_args, wide_kwargs = map_values(wide, _wide, torch.dtype)
        with contextlib.suppress(Exception):
            return next(tensors_in(kernel(*wide_args, **wide_kwargs)), None)
        return None

    def _toss(self, got: Any, exact: Any, name: str) -> None:
        """Zero, inf and what is next to them stay as they are: those are matters of range."""
        limits, size = torch.finfo(got.dtype), got.abs().double()
        is_inexact = (got != exact) & (size > limits.tiny) & (size < limits.max)
        is_near = (got - exact).abs() <= SAME_VALUE_ROUNDOFFS * limits.eps * size
        moves = is_inexact & is_near & torch.from_numpy(np.asarray(self._coin.rand(*got.shape) < 0.5))
        if moves.any():
            step = torch.where(exact.abs() > size, 1, -1) * moves
            got.copy_((got.clone().view(BITS[got.dtype]) + step.to(BITS[got.dtype])).view(got.dtype))
            self._context.acted("either_way", name)


def _wide(dtype: Any) -> Any:
    return torch.float64 if dtype in NARROW else dtype
