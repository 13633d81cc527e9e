"""The fork server. It is confined already when it starts; it imports once and forks for each run."""

from __future__ import annotations

import array
import ctypes
import gc
import importlib
import json
import os
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress
from types import ModuleType
from typing import Any, NoReturn

from .bytecode import compile_ahead
from .semaphores import use_unnamed_semaphores

END_MARK = b"\nfinished\n"
MESSAGE_BYTES = 1 << 16
DESCRIPTORS = 5  # Landlock ruleset, task, stdout, stderr, records
LANDLOCK_RESTRICT_SELF = 446
PR_SET_PDEATHSIG = 1
UNCONFINED_STATUS = 125

_libc = ctypes.CDLL(None)


class _Narrower:
    """Shuts a new child into its own process group and folder, before it has a second thread.

    Landlock binds only the calling thread, and frameworks start threads in their fork handlers. Handlers run in
    the order of their registration, so this one is registered before the import.
    """

    def __init__(self) -> None:
        self.ruleset: int | None = None
        self._handler = ctypes.CFUNCTYPE(None)(self._narrow)
        self._owner = ctypes.cast(self._handler, ctypes.c_void_p)
        if _libc["__register_atfork"](None, None, self._handler, self._owner):
            raise OSError("could not register a fork handler")

    def _narrow(self) -> None:
        if self.ruleset is None:  # a fork that the import made
            return
        # The warden answers setsid, and meanwhile adds this process's own /proc entry to the ruleset.
        arguments = map(ctypes.c_long, (LANDLOCK_RESTRICT_SELF, self.ruleset, 0))
        if _libc.setsid() <= 0 or _libc.syscall(*arguments):
            os._exit(UNCONFINED_STATUS)
        self.ruleset = None

    def retire(self) -> None:
        """In the child: the script's own forks need no handler."""
        if self.ruleset is not None:
            os._exit(UNCONFINED_STATUS)
        _libc["__cxa_finalize"](self._owner)


class _Records:
    """Writes each record at once, so that it survives a kill."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._lock = threading.RLock()

    def emit(self, record: dict[str, Any]) -> None:
        self.write(json.dumps(record, separators=(",", ":")).encode() + b"\n")

    def write(self, data: bytes) -> None:
        with self._lock:
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._fd, rest) :]


def main(probe_folder: str, entry_name: str, names: str, control_fd: str) -> NoReturn:
    try:
        control = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET, 0, int(control_fd))
        control.set_inheritable(False)
        sys.argv[:] = ["script.py"]
        narrower = _Narrower()
        if entry_name != "canary":
            compile_ahead(probe_folder)
            use_unnamed_semaphores()
        entry = importlib.import_module("." + entry_name, __package__)
        entry.preload(names.split(",") if names else [])
        gc.freeze()  # a child's collections would otherwise copy every page of the import
        _flush()
        control.send(b'"ready"')
        _serve(control, entry, narrower)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _serve(control: socket.socket, entry: ModuleType, narrower: _Narrower) -> None:
    while True:
        descriptors = array.array("i")
        room = socket.CMSG_SPACE(DESCRIPTORS * descriptors.itemsize)
        data, attached, _, _ = control.recvmsg(MESSAGE_BYTES, room, socket.MSG_CMSG_CLOEXEC)
        if not data:
            return
        message = json.loads(data)
        if "reap" in message:
            pid, status, usage = os.wait4(message["reap"], 0)
            control.send(json.dumps([pid, status, usage.ru_maxrss]).encode())
            continue
        descriptors.frombytes(attached[0][2])
        narrower.ruleset = descriptors[0]
        if os.fork() == 0:
            narrower.retire()
            control.close()
            _run(entry, message["fork"], *descriptors)
        narrower.ruleset = None
        for fd in descriptors:
            os.close(fd)


def _run(entry: ModuleType, folder: str, ruleset: int, task_fd: int, stdout: int, stderr: int, out: int) -> NoReturn:
    status, pid = 1, os.getpid()
    try:
        _libc.prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        os.dup2(stdout, 1)
        os.dup2(stderr, 2)
        for fd in (ruleset, stdout, stderr):
            os.close(fd)
        with open(task_fd, "rb") as file:
            task = json.load(file)
        _move_home(folder)
        records = _Records(out)
        entry.execute(task, records.emit)
        if os.getpid() == pid:  # not a fork of the script's that ran off its end
            records.write(END_MARK)
        status = 0
    except SystemExit as leaving:
        status = leaving.code & 0xFF if isinstance(leaving.code, int) else int(leaving.code is not None)
    except BaseException:
        traceback.print_exc()
    finally:
        _flush()
        os._exit(status)  # a framework's exit hooks can hang in a fork


def _move_home(folder: str) -> None:
    """Also moves the cache folders that the import derived from the parent's home."""
    old_home = os.getcwd()
    os.chdir(folder)
    for name, value in list(os.environ.items()):
        if (value + "/").startswith(old_home + "/"):
            os.environ[name] = folder + value[len(old_home) :]
    os.environ["HOME"] = os.environ["TMPDIR"] = folder
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["tempdir"] = None


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(Exception):  # the script may have closed or replaced it
            if stream:
                stream.flush()
    _libc.fflush(None)
