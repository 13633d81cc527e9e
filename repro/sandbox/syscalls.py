"""The seccomp filter: a list of what is allowed. Anything else, new calls included, "is not implemented"."""

import errno
import fcntl
import os
import socket
import tempfile
import termios
from functools import cache
from types import ModuleType
from typing import Any

from repro.sandbox.protocol import SandboxUnavailableError
from repro.sandbox.warden.broker import FILE_CALLS, PROCESS_ARGUMENT

# Landlock judges the paths.
_FILES = """
    access chdir close close_range copy_file_range creat dup dup2 dup3 faccessat faccessat2 fadvise64 fchdir
    fdatasync fgetxattr flistxattr flock fstat fstatfs fsync ftruncate getcwd getdents getdents64 link linkat
    lseek lstat mkdir mkdirat mknod mknodat newfstatat pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2
    read readahead readlink readlinkat readv rename renameat renameat2 rmdir sendfile splice stat statfs statx
    symlink symlinkat umask unlink unlinkat write writev
"""
_MEMORY = """
    brk get_mempolicy madvise mbind membarrier memfd_create mincore mlock mlock2 mmap mprotect mremap msync munlock
    munmap pkey_alloc pkey_free pkey_mprotect set_mempolicy
"""
_PROCESS = """
    arch_prctl capget execve execveat exit exit_group fork futex futex_waitv getcpu getegid geteuid getgid getgroups
    getpgid getpgrp getpid getppid getpriority getrandom getresgid getresuid getrlimit getrusage getsid gettid getuid
    landlock_restrict_self pidfd_open restart_syscall rseq sched_get_priority_max sched_get_priority_min
    sched_getaffinity sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval sched_yield
    set_robust_list set_tid_address setgid setregid setresgid setresuid setreuid setrlimit setuid sysinfo times
    uname vfork wait4 waitid
"""
_WAITING = """
    alarm clock_getres clock_gettime clock_nanosleep epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2
    epoll_wait eventfd eventfd2 getitimer gettimeofday nanosleep pause poll ppoll pselect6 rt_sigaction
    rt_sigpending rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait select setitimer sigaltstack signalfd
    signalfd4 time timer_create timer_delete timer_getoverrun timer_gettime timer_settime timerfd_create
    timerfd_gettime timerfd_settime
"""
_SOCKET_PAIRS = "getpeername getsockname getsockopt recvfrom recvmsg sendmsg sendto shutdown"
_ALLOWED = (_FILES + _MEMORY + _PROCESS + _WAITING + _SOCKET_PAIRS).split()

# A clearer error than "not implemented", or the one that makes a library fall back.
_REFUSED = {
    errno.EPERM: """
        accept accept4 bind connect futimesat ioprio_set listen pidfd_send_signal process_vm_readv
        process_vm_writev ptrace setns socket unshare utime utimes
    """,
    errno.EOPNOTSUPP: """
        fallocate fremovexattr fsetxattr getxattr lgetxattr listxattr llistxattr lremovexattr lsetxattr
        removexattr setxattr
    """,
    0: "setpgid",  # reports success and does nothing: no process leaves its run's group
}

_ASK_THE_WARDEN = 0x7FC00000
_INT = 0xFFFFFFFF
_CLONE_NAMESPACES, _CLONE_PARENT = 0x7E020000, 0x8000
_CLONE_THREAD, _CLONE_FILES = 0x10000, 0x400
_TRUNCATE_ABI = 3
_SOCKET_TYPE = 0xF
# Not F_SETOWN or F_SETLEASE, which reach other processes.
_FCNTLS = (
    *(fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL),
    *(fcntl.F_GETLK, fcntl.F_SETLK, fcntl.F_SETLKW, 36, 37, 38),  # and the same locks by open file
    *(1031, 1032, 1033, 1034),  # pipe sizes and seals
)
# File systems have ioctls that change a file through a descriptor opened for reading.
_IOCTLS = (termios.TCGETS, termios.TIOCGWINSZ, termios.FIONREAD, termios.FIONBIO, termios.FIOCLEX, termios.FIONCLEX)
_IOCTL_FAMILY = 0xFF00
_NVIDIA_IOCTL_FAMILIES = (ord("F") << 8, 0)  # the driver and its unified memory
# Not PR_SET_DUMPABLE, which would hide a process from the meter.
_PRCTLS = (1, 2, 3, 15, 16, 21, 23, 29, 30, 38, 39, 41, 42, 50, 51, 55, 56, 63, 64, 0x53564D41, 0x41555856)


@cache
def _library() -> ModuleType:
    try:
        import pyseccomp
    except (ImportError, OSError, RuntimeError) as error:
        raise SandboxUnavailableError(
            f"This host lacks libseccomp ({error}). Install libseccomp2 (Debian, Ubuntu) or libseccomp."
        ) from error
    module: ModuleType = pyseccomp
    return module


def _number(name: str) -> int:
    """Negative if this architecture, or this libseccomp, has no such call."""
    library = _library()
    return int(library.resolve_syscall(library.Arch.NATIVE, name))


@cache
def numbers() -> dict[str, int]:
    """Of the calls that the warden makes or answers."""
    return {name: _number(name) for name in ("capset", "seccomp", "setsid", *PROCESS_ARGUMENT, *FILE_CALLS)}


class _Filter:
    def __init__(self) -> None:
        self.library = _library()
        self.rules = self.library.SyscallFilter(self.library.ERRNO(errno.ENOSYS))

    def add(self, action: int, name: str, *conditions: Any) -> None:
        if _number(name) >= 0:
            self.rules.add_rule(action, name, *conditions)

    def allow(self, name: str, *conditions: Any) -> None:
        self.add(self.library.ALLOW, name, *conditions)

    def where(self, position: int, value: int, mask: int = _INT) -> Any:
        return self.library.Arg(position, self.library.MASKED_EQ, mask, value)

    def export(self) -> bytes:
        with tempfile.TemporaryFile() as file:
            self.rules.export_bpf(file)
            file.seek(0)
            return file.read()


@cache
def program(abi: int, gpu: bool) -> bytes:
    """The filter that completes version `abi` of Landlock."""
    rules = _Filter()
    for name in _ALLOWED:
        rules.allow(name)
    for code, names in _REFUSED.items():
        for name in names.split():
            rules.add(rules.library.ERRNO(code), name)
    for name, position, values in (("fcntl", 1, _FCNTLS), ("ioctl", 1, _IOCTLS), ("prctl", 0, _PRCTLS)):
        for value in values:
            rules.allow(name, rules.where(position, value))
    for family in _NVIDIA_IOCTL_FAMILIES if gpu else ():
        rules.allow("ioctl", rules.where(1, family, _IOCTL_FAMILY))
    # A datagram pair could still send to a named socket.
    rules.allow("socketpair", rules.where(0, socket.AF_UNIX), rules.where(1, socket.SOCK_STREAM, _SOCKET_TYPE))
    _add_process_rules(rules)
    _add_file_rules(rules, abi)
    return rules.export()


def _add_process_rules(rules: _Filter) -> None:
    # clone3 hides its flags from seccomp, so it is left out and libc falls back to clone.
    # A thread shares its process's descriptors, where the meter looks for deleted files.
    forbidden, thread = _CLONE_NAMESPACES | _CLONE_PARENT, _CLONE_THREAD | _CLONE_FILES
    rules.allow("clone", rules.where(0, 0, forbidden | _CLONE_THREAD))
    rules.allow("clone", rules.where(0, thread, forbidden | thread))
    rules.add(_ASK_THE_WARDEN, "setsid")
    library = rules.library
    for name, position in PROCESS_ARGUMENT.items():
        of_a_process = [library.Arg(0, library.EQ, os.PRIO_PROCESS)] if name == "setpriority" else []
        rules.allow(name, *of_a_process, library.Arg(position, library.EQ, 0))
        rules.add(_ASK_THE_WARDEN, name, *of_a_process, library.Arg(position, library.NE, 0))


def _add_file_rules(rules: _Filter, abi: int) -> None:
    for name in FILE_CALLS:
        rules.add(_ASK_THE_WARDEN, name)
    if abi >= _TRUNCATE_ABI:
        for name in ("open", "openat", "truncate"):
            rules.allow(name)
        return
    # An older Landlock checks truncation only as part of opening for writing.
    refuse = rules.library.ERRNO(errno.EACCES)
    rules.add(refuse, "truncate")
    for name, flags in (("open", 1), ("openat", 2)):
        for access in range(os.O_ACCMODE + 1):
            mask = os.O_TRUNC | os.O_ACCMODE
            rules.allow(name, rules.where(flags, access, mask))
            writes = access in (os.O_WRONLY, os.O_RDWR)
            rules.add(rules.library.ALLOW if writes else refuse, name, rules.where(flags, os.O_TRUNC | access, mask))
