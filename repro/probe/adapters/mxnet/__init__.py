"""MXNet 1.2 to 1.9.

Every switch acts on single imperative operators. Hybridized blocks and bound symbols reach the same hook because
`graphs` runs them node by node whenever a switch needs that.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from ..base import Adapter
from .loading import load_mxnet, restore_openmp, survives_fork

if TYPE_CHECKING:
    from ...formats import Array


class MXNetAdapter(Adapter):
    @staticmethod
    def preload() -> None:
        if survives_fork():
            load_mxnet()
            from . import hooks, state  # noqa: F401

    def install(self) -> None:
        if "mxnet" not in sys.modules:
            load_mxnet()
        from .hooks import Hooks

        restore_openmp()
        self._hooks = Hooks(self.context)

    def seed(self, seed: int) -> None:
        import mxnet as mx

        mx.random.seed(seed)

    def read(self, value: object) -> tuple[Array, str] | None:
        from .operators import NDArray, to_numpy, type_name

        return (to_numpy(value), type_name(value)) if isinstance(value, NDArray) else None

    def finish(self) -> dict[str, str]:
        from .state import measure_state

        self._hooks.finish()
        return measure_state(self.context.task.get("measure", ()))


ADAPTER = MXNetAdapter
