"""Lets multiprocessing's locks, queues and pools work without /dev/shm, which the whole host shares."""

from __future__ import annotations

import ctypes
import importlib
import mmap
from typing import Any

_libc = ctypes.CDLL(None)
_SHARED_WITH_FORKS = 1


def use_unnamed_semaphores() -> None:
    """Call it before multiprocessing is imported. The semaphores reach forks, but not spawned interpreters."""
    try:
        module = importlib.import_module("_multiprocessing")
        named = module.SemLock
    except (ImportError, AttributeError):
        return
    pages = []  # never freed: nothing tells us when the last fork is done with one

    class SemLock:
        SEM_VALUE_MAX = named.SEM_VALUE_MAX
        _rebuild = named._rebuild

        def __new__(cls, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> Any:
            if not unlink:  # another interpreter would open it by name
                return named(kind, value, maxvalue, name, unlink)
            page = mmap.mmap(-1, mmap.PAGESIZE)
            pages.append(page)
            address = ctypes.addressof(ctypes.c_char.from_buffer(page))
            if _libc.sem_init(ctypes.c_void_p(address), _SHARED_WITH_FORKS, value):
                raise ValueError("a semaphore's value is out of range")
            return named._rebuild(address, kind, maxvalue, None)

    vars(module)["SemLock"] = SemLock
