"""What `torch.cuda` and its neighbours answer on the posed GPU."""

from __future__ import annotations

import contextlib
import time
from types import SimpleNamespace
from typing import Any, Callable

import torch
import torch.utils.checkpoint
from torch.overrides import _pop_mode, _push_mode

from .device import FIRST_GPU, Placement, posed_device
from .patches import Patches

USUAL_CAPABILITY = (8, 0)
MEMORY_BYTES = 16 * 2**30
CUDNN_VERSION = 90100
LEGACY_TYPES = ("Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool")
SERIALIZER_PRIORITY = 1  # before PyTorch's own


def _answer(value: Any = None) -> Callable[..., Any]:
    return lambda *_, **__: value


class Stream(contextlib.nullcontext):  # type: ignore[type-arg]
    """The CPU computes in order, so a stream or an event has nothing to wait for."""

    device = FIRST_GPU
    synchronize = wait = wait_stream = wait_event = _answer()
    query, is_capturing = _answer(True), _answer(False)

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__(self)
        self.recorded = time.monotonic()

    def record(self, *_: Any) -> None:
        self.recorded = time.monotonic()

    def record_event(self, event: Any = None) -> Any:
        return event or Stream()

    def elapsed_time(self, end: Stream) -> float:
        return max(1e-3, (end.recorded - self.recorded) * 1000)


def pose_api(patches: Patches, placement: Placement, reported: dict[str, Any]) -> None:
    name, capability = reported.get("gpu") or "posed GPU", tuple(reported.get("capability") or USUAL_CAPABILITY)
    card = SimpleNamespace(
        name=name, major=capability[0], minor=capability[1], total_memory=MEMORY_BYTES, multi_processor_count=64
    )
    idle = "synchronize empty_cache init set_device reset_peak_memory_stats reset_max_memory_allocated ipc_collect"
    counters = "current_device memory_allocated max_memory_allocated memory_reserved max_memory_reserved"
    common = {
        **dict.fromkeys(idle.split(), _answer()),
        **dict.fromkeys(counters.split(), _answer(0)),
        **dict.fromkeys(("current_stream", "default_stream", "stream", "device", "Stream", "Event"), Stream),
        "is_available": _answer(True),
        "device_count": _answer(1),
    }
    patches.put(
        torch.cuda,
        **common,
        _initialized=True,  # or checkpointing would not save the generator's state
        is_current_stream_capturing=_answer(False),
        is_bf16_supported=_answer(True),
        is_tf32_supported=_answer(capability >= USUAL_CAPABILITY),
        get_device_name=_answer(name),
        get_device_capability=_answer(capability),
        get_device_properties=_answer(card),
        mem_get_info=_answer((MEMORY_BYTES, MEMORY_BYTES)),
        **{f"{kind}Tensor": _legacy_type(f"{kind}Tensor", placement) for kind in LEGACY_TYPES},
    )
    patches.put(torch.backends.cudnn, version=_answer(CUDNN_VERSION), is_acceptable=_answer(False))
    patches.put(getattr(torch, "mps", None), synchronize=_answer(), empty_cache=_answer())
    patches.put(
        getattr(torch, "accelerator", None),
        **common,
        current_accelerator=_answer(torch.device("cuda")),
        current_device_index=_answer(0),
    )
    # Checkpointing compares devices that it noted inside a call, below the pose, with those it sees outside one.
    getattr(torch.utils.checkpoint, "_allowed_determinism_checks_to_fns", {})["default"] = _answer()
    _pose_default_device(patches)
    _pose_files(placement)


def _legacy_type(name: str, placement: Placement) -> type:
    def make(_: Any, *arguments: Any, **__: Any) -> Any:
        return getattr(torch, name)(*arguments).cuda()

    return type(name, (), {"__new__": make, "__module__": "torch.cuda", "dtype": getattr(torch, name).dtype})


def _pose_default_device(patches: Patches) -> None:
    """PyTorch puts the default device's mode below all others, where the pose would not see the device."""
    try:
        from torch.utils._device import DeviceContext
    except ImportError:
        return
    patches.put(DeviceContext, __enter__=_push_mode, __exit__=lambda *_: _pop_mode() and None)
    set_type = torch.set_default_tensor_type

    def set_default_tensor_type(wanted: Any) -> None:
        name = wanted if isinstance(wanted, str) else f"{wanted.__module__}.{wanted.__name__}"
        set_type(name.replace(".cuda.", "."))
        torch.set_default_device("cuda" if ".cuda." in name else None)

    patches.put(torch, set_default_tensor_type=set_default_tensor_type)


def _pose_files(placement: Placement) -> None:
    def location_of(storage: Any) -> str | None:
        device = placement.tags.of_storage(storage)
        return device and str(device)

    def restore(storage: Any, location: str) -> Any:
        device = posed_device(location)
        placement.tags.set_storage(storage, device)
        return storage if device else None

    torch.serialization.register_package(SERIALIZER_PRIORITY, location_of, restore)
