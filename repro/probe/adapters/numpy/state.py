"""Measures which kernels NumPy and its BLAS have chosen, so that a variable is known to have acted."""

from __future__ import annotations

import ctypes
import sys
import zlib
from typing import Any, Iterable

OPENBLAS_SPELLINGS = ("scipy_openblas_{}64_", "scipy_openblas_{}", "openblas_{}64_", "openblas_{}")


def measure_state(names: Iterable[str]) -> dict[str, str]:
    measures = {
        "BLAS thread count": lambda: _ask_openblas("get_num_threads", ctypes.c_int),
        "BLAS kernel": lambda: _ask_openblas("get_corename", ctypes.c_char_p),
        "SIMD kernel": _dispatched_features,
    }
    found = {name: measures[name]() for name in names if name in measures}
    return {name: value for name, value in found.items() if value}


def _core() -> Any:
    return sys.modules.get("numpy._core._multiarray_umath") or sys.modules.get("numpy.core._multiarray_umath")


def _ask_openblas(question: str, answer_type: Any) -> str | None:
    library = ctypes.CDLL(getattr(_core(), "__file__", None))
    for spelling in OPENBLAS_SPELLINGS:
        function = getattr(library, spelling.format(question), None)
        if function is not None:
            function.restype = answer_type
            return str(function())
    return None


def _dispatched_features() -> str:
    enabled = getattr(_core(), "__cpu_features__", {})
    return str(
        zlib.crc32(repr([name for name in getattr(_core(), "__cpu_dispatch__", ()) if enabled.get(name)]).encode())
    )
