"""Starts the parent, confined before its interpreter runs a single instruction."""

import os
import resource
import signal
import socket
from contextlib import suppress
from typing import NamedTuple, NoReturn

from repro.sandbox.warden import kernel

OPEN_FILES = 4096
KILL_FIRST = b"1000"  # the kernel's out-of-memory killer takes a script before a worker


class Bounds(NamedTuple):
    seconds: float
    memory_mb: int
    processes: int
    disk_mb: int


class Plan(NamedTuple):
    """All that the warden is told, as plain JSON values."""

    command: list[str]  # the parent's control descriptor is appended
    variables: dict[str, str]
    scratch: str
    home: str
    readable: list[str]
    devices: list[str]
    abi: int
    program: str  # the seccomp filter, in hex
    numbers: dict[str, int]  # of system calls, by name
    import_bounds: list[float]


class Launched(NamedTuple):
    pid: int
    control: socket.socket
    log: int
    listener: int | None  # None if it could not be confined; the log says why


def ruleset_for(plan: Plan, writable: str) -> kernel.Ruleset:
    ruleset = kernel.Ruleset(plan.abi)
    ruleset.allow(plan.readable, kernel.READ)
    ruleset.allow(plan.devices, kernel.DEVICE)
    ruleset.allow([writable], kernel.WRITE)
    return ruleset


def launch(plan: Plan) -> Launched:
    control, far_control = socket.socketpair(type=socket.SOCK_SEQPACKET)
    log, far_log = os.pipe()
    pid = os.fork()
    if pid == 0:
        _become_parent(plan, far_control, far_log)
    far_control.close()
    os.close(far_log)
    _, listeners, _, _ = socket.recv_fds(control, 1, 1)
    control.setblocking(False)
    os.set_blocking(log, False)
    return Launched(pid, control, log, listeners[0] if listeners else None)


def _become_parent(plan: Plan, control: socket.socket, log: int) -> NoReturn:
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.setsid()
        os.chdir(plan.home)
        _set_limits()
        kernel.drop_privileges(plan.numbers["capset"])
        kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
        ruleset = ruleset_for(plan, plan.scratch)
        # A run's /proc/self does not exist yet, and a later layer can only take away. Each run narrows this.
        ruleset.allow(["/proc"], kernel.READ)
        ruleset.enforce()
        listener = kernel.load_filter(plan.numbers["seccomp"], bytes.fromhex(plan.program))
        socket.send_fds(control, [b"L"], [listener])
        os.close(listener)
        control.set_inheritable(True)
        os.execve(plan.command[0], [*plan.command, str(control.fileno())], plan.variables)
    except Exception as error:
        os.write(2, f"{error}\n".encode(errors="replace"))
    finally:
        os._exit(1)


def _set_limits() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    open_files = min(OPEN_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))
    with suppress(OSError), open("/proc/self/oom_score_adj", "wb", buffering=0) as score:
        score.write(KILL_FIRST)
