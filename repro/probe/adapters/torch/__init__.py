"""PyTorch 1.13 and later.

A function mode sees each call by the name that the script used, above autograd, and carries most switches. Only the
posed GPU also needs a dispatch mode, which sees the kernels inside a call and those of the backward pass.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

from ..base import Adapter

if TYPE_CHECKING:
    from ...formats import Array


class TorchAdapter(Adapter):
    @staticmethod
    def preload() -> None:
        from . import hooks  # noqa: F401

    def install(self) -> None:
        from .hooks import Hooks

        self._hooks = Hooks(self.context)
        self.intercepts_script = bool(self.context.options.get("widen_inputs"))

    def intercept(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return self._hooks.widener.intercept(function)

    def seed(self, seed: int) -> None:
        self._hooks.seed(seed)

    def read(self, value: object) -> tuple[Array, str] | None:
        from .operators import Tensor, to_numpy, type_name

        if not isinstance(value, Tensor):
            return None
        with self._hooks.modes.unhooked():
            return to_numpy(value), type_name(value)

    def finish(self) -> dict[str, str]:
        from .paths import measure_state

        self._hooks.finish()
        return measure_state(self.context.task.get("measure", ()))


ADAPTER = TorchAdapter
