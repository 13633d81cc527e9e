"""Compiles for the CPU what the script compiles for a GPU, and sets LLVM's own options."""

from __future__ import annotations

from typing import Any

import tvm

GPU_KINDS = ("cuda", "nvptx", "rocm", "opencl", "vulkan", "metal", "webgpu")


def as_target(target: Any) -> Any:
    return tvm.target.Target(target or tvm.target.Target.current() or "llvm")


def is_gpu(target: Any) -> bool:
    return target.kind.name in GPU_KINDS


def has_fast_math(target: Any) -> bool:
    return any(str(key).startswith("fast-math") and value for key, value in dict(target.export()).items())


def changed(target: Any, *, exact_math: bool, plain_llvm: bool) -> Any:
    if target.kind.name != "llvm" or not (exact_math or plain_llvm):
        return target
    settings = {str(key): value for key, value in dict(target.export()).items() if key not in ("host", "tag")}
    kept = {key: value for key, value in settings.items() if not (exact_math and key.startswith("fast-math"))}
    return tvm.target.Target({**kept, **({"opt-level": 0} if plain_llvm else {})})


def pose_devices() -> None:
    """Every GPU device is the CPU."""
    for module in (tvm, tvm.runtime):
        module.device = lambda *arguments, **keywords: tvm.cpu()
        for kind in (*GPU_KINDS, "gpu"):
            if callable(getattr(module, kind, None)):
                setattr(module, kind, lambda dev_id=0: tvm.cpu())
