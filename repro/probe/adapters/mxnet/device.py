"""Poses as a GPU: `gpu(i)` is a CPU context with a high id, which arrays and their results keep."""

from __future__ import annotations

from typing import Any

import mxnet as mx

CPU = 1
FIRST_POSED_ID = 64


def is_posed(context: Any) -> bool:
    return bool(context.device_typeid == CPU and context.device_id >= FIRST_POSED_ID)


def pose_as_gpu() -> None:
    context_class = mx.context.Context
    initialise = context_class.__init__

    def initialise_posed(self: Any, device_type: Any, device_id: int = 0) -> None:
        if device_type == "gpu":
            device_type, device_id = "cpu", device_id % FIRST_POSED_ID + FIRST_POSED_ID
        initialise(self, device_type, device_id)

    def name(context: Any) -> str:
        return str(context_class.devtype2str[context.device_typeid])

    context_class.__init__ = initialise_posed
    # Python branches on `device_type` (AMP does), while the backend parses the string form.
    context_class.device_type = property(lambda self: "gpu" if is_posed(self) else name(self))
    context_class.__str__ = lambda self: f"{name(self)}({self.device_id})"
    mx.test_utils.list_gpus = lambda: range(1)
    mx.base._LIB.MXGetGPUCount = _count_one_gpu


def _count_one_gpu(count: Any) -> int:
    count._obj.value = 1
    return 0
