"""The hooks that an adapter may fill."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

from ..context import Context

if TYPE_CHECKING:
    from ..formats import Array


class Adapter:
    # Set where the framework has no dispatcher to hook, so that the script's own calls and operators come here.
    intercepts_script = False

    def __init__(self, context: Context) -> None:
        self.context = context

    @staticmethod
    def preload() -> None:
        """Import the framework, in the parent."""

    def install(self) -> None:
        """Apply `context.options`, before the script starts."""

    def seed(self, seed: int) -> None:
        """Seed the framework's generators, so that every cell has the same inputs."""

    def read(self, value: object) -> tuple[Array, str] | None:
        """The numbers and type name of one of this framework's tensors; None for anything else."""
        return None

    def intercept(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """What the script should call in place of `function`; its operators arrive as the `operator` module's."""
        return function

    def finish(self) -> dict[str, str]:
        """After the script: measured facts, such as the engine in use, that prove which switches acted."""
        return {}
