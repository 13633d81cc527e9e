"""Imports MXNet in the parent, and notes which engine it says that it started."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import re
import sys

announced = {"engine": "default"}
MAX_LOG_BYTES = 60000
OPENMP_SETTINGS_BYTES = 8  # its first two fields: whether it is enabled, and the most threads
_saved_openmp: dict[int, bytes] = {}


def survives_fork() -> bool:
    """Before 1.5, the thread that runs Python operators and gradients is started at import and lost in a fork.

    A CUDA build may open the driver at import, which no fork survives.
    """
    spec = importlib.util.find_spec("mxnet")
    if spec is None or spec.origin is None:
        return True  # so that the parent's import says what is wrong
    package = os.path.dirname(spec.origin)
    if any(name.startswith("mxnet_cu") for name in os.listdir(os.path.dirname(package))):
        return False
    with open(os.path.join(package, "libinfo.py"), encoding="utf-8") as file:
        return not re.search(r"__version__ = .(0|1\.[0-4])\.", file.read())


def _openmp_settings() -> int | None:
    """The address of the engine's OpenMP object, in the releases that export it."""
    from mxnet.base import _LIB

    getter = getattr(_LIB, "_ZN5mxnet6engine6OpenMP3GetEv", None)
    if getter is None:
        return None
    getter.restype = ctypes.c_void_p
    return int(getter())


def restore_openmp() -> None:
    """MXNet takes a fork for a data-loading worker, and holds it to one thread. A run must behave as a new process."""
    for address, settings in _saved_openmp.items():
        ctypes.memmove(address, settings, len(settings))


def load_mxnet() -> None:
    os.environ["MXNET_MP_WORKER_NTHREADS"] = os.environ.get("MXNET_CPU_WORKER_NTHREADS", "1")
    os.environ["MXNET_ENABLE_CYTHON"] = "0"  # compiled bindings cannot be hooked
    reader, writer = os.pipe()
    stderr = os.dup(2)
    os.dup2(writer, 2)
    try:
        import mxnet as mx

        mx.nd.waitall()
    finally:
        os.dup2(stderr, 2)
        for descriptor in (writer, stderr):
            os.close(descriptor)
        log = os.read(reader, MAX_LOG_BYTES).decode(errors="replace")
        os.close(reader)
        sys.stderr.write(log)
    announced.update(("engine", name) for name in re.findall(r"using engine: (\w+)", log))
    address = _openmp_settings()
    if address:
        _saved_openmp[address] = ctypes.string_at(address, OPENMP_SETTINGS_BYTES)
