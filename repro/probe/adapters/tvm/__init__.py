"""TVM: TensorIR and Relax in the released packages, and the targets and passes of a build that still has Relay.

The script always gets the module that it built. A switch that changes the arithmetic builds a second one from the
same source, and calls that.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..base import Adapter

if TYPE_CHECKING:
    from ...formats import Array


class TvmAdapter(Adapter):
    @staticmethod
    def preload() -> None:
        from . import builds  # noqa: F401

    def install(self) -> None:
        from .builds import Builds

        Builds(self.context)

    def read(self, value: object) -> tuple[Array, str] | None:
        from .tensors import is_tensor

        values = value.numpy() if is_tensor(value) else None  # type: ignore[attr-defined]
        return None if values is None else (values, values.dtype.name)

    def finish(self) -> dict[str, str]:
        import tvm

        wanted = "TVM thread count" in self.context.task.get("measure", ())
        return {"TVM thread count": str(tvm.runtime.num_threads())} if wanted else {}


ADAPTER = TvmAdapter
