"""ONNX Runtime 1.8 and later.

Optimisers and threads are set on the script's own sessions. Other arithmetic comes from running the model node by
node, each in a session of its own.
"""

from __future__ import annotations

from ..base import Adapter


class OnnxRuntimeAdapter(Adapter):
    @staticmethod
    def preload() -> None:
        from . import sessions  # noqa: F401

    def install(self) -> None:
        from .sessions import Sessions

        Sessions(self.context)

    def seed(self, seed: int) -> None:
        import onnxruntime

        onnxruntime.set_seed(seed)


ADAPTER = OnnxRuntimeAdapter
