"""PyTorch's side of `either_way`. A dispatch mode also sees the steps of the backward pass."""

from __future__ import annotations

import contextlib
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ...context import Context
from ..either_way import MAX_ELEMENTS, Coin
from .kernels import describe
from .modes import Modes
from .operators import HALF_TYPES, from_numpy, is_dense, map_values, tensors_in, to_numpy, type_name

NARROW = (torch.float32, *HALF_TYPES)


class EitherWay(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __init__(self, context: Context, modes: Modes) -> None:
        super().__init__()
        self._coin, self._modes = Coin(context), modes

    def __torch_dispatch__(self, kernel: Any, _: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        with self._modes.unhooked():
            exact = _in_float64(kernel, args, kwargs or {})
            result = kernel(*args, **(kwargs or {}))
            got = next(tensors_in(result), None)
            if exact is not None and got is not None and got.dtype in NARROW:
                with contextlib.suppress(RuntimeError, TypeError):  # it may be sparse, or overlap itself
                    moved = self._coin.tossed(describe(kernel).name, to_numpy(got), to_numpy(exact), type_name(got))
                    if moved is not None:
                        got.copy_(from_numpy(moved, got.dtype))
            return result


def _in_float64(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    about, tensors = describe(kernel), list(tensors_in((args, kwargs)))
    computes = (about.fresh or about.name.endswith("_")) and torch.Tag.inplace_view not in kernel.tags
    if not computes or about.random or "empty" in about.name or not all(map(is_dense, tensors)):
        return None
    if not any(each.dtype in NARROW for each in tensors) or sum(each.numel() for each in tensors) > MAX_ELEMENTS:
        return None
    wide = map_values((args, kwargs), lambda each: each.to(_wide(each.dtype), copy=True))
    wide_args, wide_kwargs = map_values(wide, _wide, torch.dtype)
    with contextlib.suppress(Exception):
        return next(tensors_in(kernel(*wide_args, **wide_kwargs)), None)
    return None


def _wide(dtype: Any) -> Any:
    return torch.float64 if dtype in NARROW else dtype
