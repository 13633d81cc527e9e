"""Answers the system calls that are harmless inside a run and harmful outside it.

seccomp sees only numbers, so it cannot tell whose process or file a call names, and Landlock does not
cover modes, times or scheduling (nor signals, before Linux 6.12).
"""

import ctypes
import errno
import fcntl
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

_RECEIVE, _SEND, _STILL_VALID = 0xC0502100, 0xC0182101, 0x40082102
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_PATH_MAX = 4096
_TIMES_BYTES = 32
_UNCHANGED_OWNER = _EVERY_PROCESS = -1

_libc = ctypes.CDLL(None, use_errno=True)

# Which argument holds the process that the call acts on.
PROCESS_ARGUMENT = {
    "kill": 0,
    "tkill": 0,
    "tgkill": 0,
    "rt_sigqueueinfo": 0,
    "rt_tgsigqueueinfo": 0,
    "prlimit64": 0,
    "sched_setaffinity": 0,
    "sched_setattr": 0,
    "sched_setparam": 0,
    "sched_setscheduler": 0,
    "setpriority": 1,
}


class FileCall(NamedTuple):
    """Positions of a call's arguments."""

    descriptor: int | None
    path: int | None
    value: int
    flags: int | None = None


FILE_CALLS = {
    "chmod": FileCall(None, 0, 1),
    "fchmod": FileCall(0, None, 1),
    "fchmodat": FileCall(0, 1, 2),
    "chown": FileCall(None, 0, 1),
    "lchown": FileCall(None, 0, 1),
    "fchown": FileCall(0, None, 1),
    "fchownat": FileCall(0, 1, 2, 4),
    "utimensat": FileCall(0, 1, 2, 3),
}


class Call(NamedTuple):
    id: int
    thread: int
    name: str
    arguments: tuple[int, ...]

    def integer(self, position: int) -> int:
        """As the kernel reads an int: the upper half of the register is ignored."""
        return ctypes.c_int(self.arguments[position]).value


class Broker:
    def __init__(
        self,
        listener: int,
        numbers: dict[str, int],
        folder_of: Callable[[int], str | None],
        claim: Callable[[int], bool],
    ) -> None:
        """`folder_of` maps a process group to its scratch folder. `claim` says if a process begins a run."""
        self._listener = listener
        self._names = {number: name for name, number in numbers.items()}
        self._folder_of = folder_of
        self._claim = claim

    def answer(self) -> None:
        received = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(self._listener, _RECEIVE, received)
        except OSError:  # the caller died or was interrupted
            return
        identifier, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(received)
        error, proceed = 0, False
        try:
            proceed = self._judge(Call(identifier, thread, self._names[number], tuple(arguments)))
        except OSError as refusal:
            error = refusal.errno or errno.EPERM
        except (OverflowError, ValueError):
            error = errno.EINVAL
        with suppress(OSError):
            fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", identifier, 0, -error, proceed))

    def _judge(self, call: Call) -> bool:
        """True lets the kernel make the call, False reports success without it, and an OSError refuses."""
        if call.name == "setsid":
            # Only a run's first process gets a group. The rest stay in it, so one signal ends them all.
            return self._claim(call.thread)
        if call.name in PROCESS_ARGUMENT:
            return _judge_process_call(call)
        self._change_file(call, FILE_CALLS[call.name])
        return False

    def _change_file(self, call: Call, layout: FileCall) -> None:
        """Acts on a descriptor of our own, because the caller could swap the path after a check."""
        folder = self._folder_of(os.getpgid(call.thread))
        with _opened(call, layout) as target:
            fcntl.ioctl(self._listener, _STILL_VALID, struct.pack("Q", call.id))
            if folder is None or not (os.readlink(target) + "/").startswith(folder + "/"):
                raise OSError(errno.EPERM, "outside scratch")
            if "chmod" in call.name:
                os.chmod(target, call.arguments[layout.value] & 0o777)
            elif "chown" in call.name:
                user, group = call.integer(layout.value), call.integer(layout.value + 1)
                if user not in (_UNCHANGED_OWNER, os.getuid()) or group not in (_UNCHANGED_OWNER, os.getgid()):
                    raise OSError(errno.EPERM, "another owner")
            else:
                address = call.arguments[layout.value]
                times = _read(call.thread, address, _TIMES_BYTES).ljust(_TIMES_BYTES, b"\0") if address else None
                if _libc.utimensat(_AT_FDCWD, target.encode(), times, 0):
                    raise OSError(ctypes.get_errno(), "utimensat")


def _judge_process_call(call: Call) -> bool:
    target, group = call.integer(PROCESS_ARGUMENT[call.name]), os.getpgid(call.thread)
    if target in (0, _EVERY_PROCESS) or os.getpgid(abs(target)) != group:
        raise OSError(errno.EPERM, "outside the run")
    if call.name == "kill" and target < 0 and target != -group:
        os.kill(-target, call.integer(1))  # it believes that it leads a group of its own
        return False
    return True


@contextmanager
def _opened(call: Call, layout: FileCall) -> Iterator[str]:
    """A path that stays bound to the file that the call names."""
    process = f"/proc/{call.thread}"
    descriptor = _AT_FDCWD if layout.descriptor is None else call.integer(layout.descriptor)
    path = f"{process}/cwd" if descriptor == _AT_FDCWD else f"{process}/fd/{descriptor}"
    flags = os.O_PATH
    if layout.path is not None and call.arguments[layout.path]:
        named = os.fsdecode(_read(call.thread, call.arguments[layout.path], _PATH_MAX).partition(b"\0")[0])
        if named.startswith("/proc/self/"):
            named = process + named.removeprefix("/proc/self")
        if named:
            path = os.path.join(path, named)
            if call.name == "lchown" or (layout.flags and call.arguments[layout.flags] & _AT_SYMLINK_NOFOLLOW):
                flags |= os.O_NOFOLLOW
    fd = os.open(path, flags)
    try:
        yield f"/proc/self/fd/{fd}"
    finally:
        os.close(fd)


def _read(thread: int, address: int, size: int) -> bytes:
    with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)
