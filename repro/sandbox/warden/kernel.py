"""Landlock, seccomp and capabilities, as the kernel offers them."""

import ctypes
import os
import stat
import struct
from collections.abc import Iterable

_libc = ctypes.CDLL(None, use_errno=True)

_PIDFD_OPEN, _CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 434, 444, 445, 446  # the same on every architecture
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_CHAR, _MAKE_BLOCK, _TRUNCATE, _IOCTL_DEV = 1 << 6, 1 << 11, 1 << 14, 1 << 15
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV
_RIGHTS_BY_ABI = {1: 13, 2: 14, 3: 15, 4: 15}
_NEWEST_RIGHTS = 16
_TCP_ABI, _SCOPE_ABI = 4, 6

READ = _EXECUTE | _READ_FILE | _READ_DIR
DEVICE = _READ_FILE | _READ_DIR | _WRITE_FILE | _TRUNCATE | _IOCTL_DEV
WRITE = (1 << _NEWEST_RIGHTS) - 1 & ~(_MAKE_CHAR | _MAKE_BLOCK | _IOCTL_DEV)

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
_PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS = 24, 38
_CAPABILITY_VERSION = 0x20080522
_SET_MODE_FILTER, _NEW_LISTENER = 1, 8
_INSTRUCTION_BYTES = 8


def _checked(result: int, name: str) -> int:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


def _syscall(name: str, *arguments: int | bytes | None) -> int:
    return _checked(_libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)), name)


def prctl(option: int, value: int) -> None:
    _checked(_libc.prctl(*map(ctypes.c_ulong, (option, value, 0, 0, 0))), "prctl")


def pidfd_open(pid: int) -> int:
    """A descriptor that becomes readable when the process ends. Portable builds of Python lack os.pidfd_open."""
    return _syscall("pidfd_open", _PIDFD_OPEN, pid, 0)


def landlock_abi() -> int:
    """The kernel's Landlock version, or 0 if it has none."""
    try:
        return _syscall("Landlock", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


class Ruleset:
    """A Landlock layer that denies all that `abi` can deny, except what `allow` adds."""

    def __init__(self, abi: int) -> None:
        self._handled = (1 << _RIGHTS_BY_ABI.get(abi, _NEWEST_RIGHTS)) - 1
        attributes = struct.pack("QQQ", self._handled, 3 if abi >= _TCP_ABI else 0, 3 if abi >= _SCOPE_ABI else 0)
        self.fd = _syscall("Landlock", _CREATE_RULESET, attributes, len(attributes), 0)
        self._pinned: list[int] = []

    def allow(self, paths: Iterable[str], rights: int) -> None:
        """Paths that this host lacks are skipped."""
        for path in paths:
            try:
                fd = os.open(path, os.O_PATH)
            except OSError:
                continue
            # Rules follow inodes, and /proc and /sys make a new inode for a path that nobody holds open.
            self._pinned.append(fd)
            possible = self._handled if stat.S_ISDIR(os.fstat(fd).st_mode) else self._handled & _FILE_RIGHTS
            _syscall(f"Landlock rule for {path}", _ADD_RULE, self.fd, 1, struct.pack("=Qi", rights & possible, fd), 0)

    def enforce(self) -> None:
        _syscall("Landlock", _RESTRICT_SELF, self.fd, 0)

    def close(self) -> None:
        for fd in (self.fd, *self._pinned):
            os.close(fd)


def drop_privileges(capset_number: int) -> None:
    """Leaves no capability, and no way to gain one through exec, even for root."""
    prctl(_PR_SET_NO_NEW_PRIVS, 1)
    for capability in range(64):
        try:
            prctl(_PR_CAPBSET_DROP, capability)
        except OSError:  # past the last capability, or an ordinary user, who has none
            break
    _syscall("capset", capset_number, struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))


def load_filter(seccomp_number: int, program: bytes) -> int:
    """Returns the descriptor on which the filter asks about the calls that it cannot judge alone."""
    instructions = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // _INSTRUCTION_BYTES, ctypes.addressof(instructions))
    return _syscall("seccomp with user notification", seccomp_number, _SET_MODE_FILTER, _NEW_LISTENER, header)
