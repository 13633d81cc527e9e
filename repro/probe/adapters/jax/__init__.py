"""JAX 0.4.18 and later.

Whatever a script computes, JAX runs as a compiled program of primitives. `hooks` sees each such run, with its
inputs, and can run the program again primitive by primitive.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Callable

from ..base import Adapter

if TYPE_CHECKING:
    from ...formats import Array


class JaxAdapter(Adapter):
    @staticmethod
    def preload() -> None:
        os.environ["JAX_PLATFORMS"] = os.environ["JAX_PLATFORM_NAME"] = "cpu"
        from . import hooks  # noqa: F401

    def install(self) -> None:
        from .hooks import Hooks

        self._hooks = Hooks(self.context)
        self.intercepts_script = self._hooks.intercepts_script

    def intercept(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return self._hooks.intercept(function)

    def read(self, value: object) -> tuple[Array, str] | None:
        from .programs import is_concrete, to_numpy, type_name

        return (to_numpy(value), type_name(value)) if is_concrete(value) else None

    def finish(self) -> dict[str, str]:
        self._hooks.finish()
        if "algebraic simplifier" not in self.context.task.get("measure", ()):
            return {}
        import jax

        # exp overflows here, unless the simplifier has cancelled it against log.
        return {"algebraic simplifier": str(jax.jit(lambda x: jax.lax.log(jax.lax.exp(x)))(1000.0))}


ADAPTER = JaxAdapter
