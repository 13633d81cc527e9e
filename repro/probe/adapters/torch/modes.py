"""The function mode through which the script's calls pass, and the ways around it."""

from __future__ import annotations

import contextlib
import types
from typing import Any, Callable, Iterator

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack, _pop_mode, _push_mode

from .operators import Op, Tensor
from .patches import Patches

_ATTENTION_LAYER = functional.multi_head_attention_forward
_has_torch_function = torch.overrides.has_torch_function


def _opened(function: Any) -> Any:
    """A copy that runs its body under the mode, so that each operator in it is seen by itself."""
    scope = dict(function.__globals__, has_torch_function=lambda _: False)
    return types.FunctionType(function.__code__, scope, function.__name__, function.__defaults__)


def has_overriding_subclass(values: Any) -> bool:
    return _has_torch_function(values) and any(
        isinstance(value, Tensor) and type(value) not in (Tensor, torch.nn.Parameter) for value in values
    )


class Modes(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, run: Callable[[Op], Any]) -> None:
        super().__init__()
        self.patches = Patches()
        self.kernels: Any = None  # the dispatch mode, on a posed GPU
        self.suspended = False
        self._run = run
        self._unhooked = False
        self._opened_attention = _opened(_ATTENTION_LAYER)

    def start(self) -> None:
        # Any mode makes attention layers leave their fast path, which would change what the script computes.
        self.patches.put(torch.overrides, has_torch_function=has_overriding_subclass)
        torch.jit._builtins._register_builtin(has_overriding_subclass, "aten::has_torch_function")
        _push_mode(self)
        if self.kernels:
            self.kernels.__enter__()

    def __torch_function__(self, function: Any, _: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        if self._unhooked:
            return function(*args, **(kwargs or {}))
        if function is _ATTENTION_LAYER:
            with self:
                return self._opened_attention(*args, **(kwargs or {}))
        return self._run(Op(function, args, kwargs or {}))

    @contextlib.contextmanager
    def unhooked(self) -> Iterator[None]:
        """For the probe's own calls."""
        before, self._unhooked = self._unhooked, True
        try:
            yield
        finally:
            self._unhooked = before

    @contextlib.contextmanager
    def suspend(self) -> Iterator[None]:
        """Plain PyTorch, as a compiler must see it."""
        if self.suspended:
            yield
            return
        stack = _get_current_function_mode_stack()
        if self not in stack:
            yield
            return
        self._switch(False, stack)
        try:
            with self.patches.lifted():
                yield
        finally:
            self._switch(True, stack)

    @contextlib.contextmanager
    def resume(self) -> Iterator[None]:
        """For a moment inside `suspend`."""
        if not self.suspended:
            yield
            return
        self._switch(True, [self])
        try:
            with self.patches.restored():
                yield
        finally:
            self._switch(False, [self])

    def _switch(self, on: bool, stack: list[Any]) -> None:
        self.suspended = not on
        for mode in stack:
            _push_mode(mode) if on else _pop_mode()
        if self.kernels:
            self.kernels.__enter__() if on else self.kernels.__exit__(None, None, None)
