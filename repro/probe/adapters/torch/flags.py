"""What the script's flags allow a GPU's GEMM at this moment. A CPU build keeps them, and merely never reads them."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any, Callable, Iterator

import torch

TF32_MATMUL_BY_DEFAULT = ((1, 7), (1, 12))  # from, and until


def apply_defaults_of(version: str | None) -> None:
    """Those of the reporter's release, where another stands in for it."""
    release = tuple(int(part) for part in re.findall(r"\d+", version or "")[:2])
    if TF32_MATMUL_BY_DEFAULT[0] <= release < TF32_MATMUL_BY_DEFAULT[1]:
        torch.backends.cuda.matmul.allow_tf32 = True


def allows_tf32(kind: str) -> bool:
    """`kind` is "matmul", "conv" or "rnn". Without cuDNN, all three are cuBLAS's."""
    if os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
        return False
    if kind == "matmul" or not torch._C._get_cudnn_enabled():
        backend, kind, legacy = "cuda", "matmul", torch._C._get_cublas_allow_tf32
    else:
        backend, legacy = "cuda", torch._C._get_cudnn_allow_tf32
    # The old setters write the new flags too, while the old getters raise once the two kinds have been mixed.
    if hasattr(torch._C, "_get_fp32_precision_getter"):
        return bool(torch._C._get_fp32_precision_getter(backend, kind) == "tf32")
    return bool(legacy())


def allows_narrow_reduction(dtype: str) -> bool:
    name = f"allow_{'fp16' if dtype == 'float16' else 'bf16'}_reduced_precision_reduction"
    return _matmul_flag(name)


def allows_narrow_accumulator(dtype: str) -> bool:
    return dtype == "float16" and _matmul_flag("allow_fp16_accumulation")


def forbid_narrow_sums() -> None:
    for name in ("fp16_reduced_precision_reduction", "bf16_reduced_precision_reduction", "fp16_accumulation"):
        if _matmul_flag(f"allow_{name}"):
            setattr(torch.backends.cuda.matmul, f"allow_{name}", False)


def _matmul_flag(name: str) -> bool:
    try:
        return bool(getattr(torch.backends.cuda.matmul, name))
    except (AttributeError, AssertionError):  # an older release
        return False


@contextlib.contextmanager
def _held(get: Callable[[], Any], put: Callable[[Any], None], value: Any) -> Iterator[None]:
    before = get()
    put(value)
    try:
        yield
    finally:
        put(before)


def without_mkldnn() -> Any:
    return _held(torch._C._get_mkldnn_enabled, torch._C._set_mkldnn_enabled, False)


@contextlib.contextmanager
def math_attention(only: bool) -> Iterator[None]:
    """Allow the textbook form of attention, and if `only`, no other."""
    with _held(torch._C._get_math_sdp_enabled, torch._C._set_sdp_use_math, True):  # noqa: SIM117
        with _held(
            torch._C._get_flash_sdp_enabled, torch._C._set_sdp_use_flash, torch._C._get_flash_sdp_enabled() and not only
        ):
            yield
