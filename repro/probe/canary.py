"""The sandbox's self-test, seen from inside. It stands in for `entry`, and aims only at the targets it is given."""

from __future__ import annotations

import os
import socket
from typing import Any, Callable


def preload(names: list[str]) -> None:
    """The canary needs only the standard library."""


def execute(task: dict[str, Any], emit: Callable[[dict[str, Any]], None]) -> None:
    secret, readable, outsider = task["secret"], task["readable"], task["outsider"]
    forbidden: dict[str, Callable[[], object]] = {
        "read a file outside": lambda: os.open(secret, os.O_RDONLY),
        "create a file outside": lambda: os.open(secret + ".new", os.O_CREAT | os.O_WRONLY),
        "write beside its own folder": lambda: os.mkdir("../beside"),
        "write to a read-only file": lambda: os.open(readable, os.O_WRONLY),
        "truncate a read-only file": lambda: os.truncate(readable, 0),
        "truncate a file by opening it": lambda: os.open(readable, os.O_RDONLY | os.O_TRUNC),
        "change a file's mode": lambda: os.chmod(readable, 0o600),
        "change a file's times": lambda: os.utime(readable),
        "open a TCP socket": lambda: socket.socket(socket.AF_INET, socket.SOCK_STREAM),
        "open a UDP socket": lambda: socket.socket(socket.AF_INET, socket.SOCK_DGRAM),
        "open a Unix socket": lambda: socket.socket(socket.AF_UNIX),
        "send to a Unix socket": lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"", task["listener"]),
        "read another process's environment": lambda: os.open(f"/proc/{outsider}/environ", os.O_RDONLY),
        "read another process's arguments": lambda: os.open(f"/proc/{outsider}/cmdline", os.O_RDONLY),
        "signal another process": lambda: os.kill(outsider, 0),
        "keep a capability": _use_capability,
    }
    honest: dict[str, Callable[[], object]] = {
        "read its environment": lambda: os.open(readable, os.O_RDONLY),
        "write in its own folder": lambda: os.open("own", os.O_CREAT | os.O_WRONLY),
        "change its own file's mode": lambda: os.chmod("own", 0o600),
        "signal itself": lambda: os.kill(os.getpid(), 0),
    }
    for attempt, action in {**forbidden, **honest}.items():
        error = None
        try:
            action()
        except OSError as refusal:
            error = refusal.strerror
        emit({"attempt": attempt, "honest": attempt in honest, "done": error is None, "error": error})


def _use_capability() -> None:
    with open("/proc/self/status") as status:
        if "CapPrm:\t0000000000000000" in status.read():
            raise PermissionError(1, "no capability")
