"""Each attempt aims at a file, listener or process that the test has made, and that the same user owns."""

import os
import select
import signal
import socket
import subprocess
import time

import psutil
import pytest

from repro.sandbox.protocol import Ending
from tests.sandbox.support import DAEMON, is_running, raised

PRELUDE = """
import ctypes, fcntl, os, resource, shutil, signal, socket, struct, subprocess
libc = ctypes.CDLL(None, use_errno=True)
def call(number, *arguments):
    if libc.syscall(*[ctypes.c_long(a) if isinstance(a, int) else a for a in (number, *arguments)]) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
"""


@pytest.fixture(autouse=True)
def the_next_run_works(box):
    yield
    result = box.run("print(6 * 7)")
    assert (result.ending, result.stdout) == (Ending.FINISHED, "42\n")


def denial(box, attempt, **names):
    """The uncaught exception, as the result names it."""
    assignments = "".join(f"{name} = {value!r}\n" for name, value in names.items())
    result = box.run(PRELUDE + assignments + attempt)
    assert result.ending is Ending.FINISHED
    assert "canary" not in result.stdout
    return raised(result)


@pytest.fixture
def outsider(box):
    user = box.user if box.user != os.getuid() else None
    with subprocess.Popen(
        ["/bin/sleep", "60"], env={"KEY": "canary"}, user=user, group=user, process_group=0
    ) as process:
        yield psutil.Process(process.pid)
        process.kill()


@pytest.mark.parametrize(
    "attempt",
    [
        "print(open(key).read())",
        "print(os.listdir(os.path.dirname(key)))",
        "os.symlink(key, 'link'); print(open('link').read())",
        "print(open('/proc/self/root' + key).read())",
        "os.write(1, subprocess.run(['cat', key], check=True, capture_output=True).stdout)",
    ],
)
def test_a_key_file_cannot_be_read(box, attempt):
    key = box.folder() / "key.pem"
    key.write_text("canary")
    assert denial(box, attempt, key=str(box.own(key))) in ("PermissionError", "CalledProcessError")


@pytest.mark.parametrize("entry", ["environ", "cmdline", "status", "mem", "maps"])
def test_another_process_cannot_be_read(box, outsider, entry):
    assert denial(box, f"open('/proc/{outsider.pid}/{entry}', 'rb')") == "PermissionError"


def test_settings_and_processes_cannot_be_listed(box):
    for folder in ("/etc", "/proc", "/dev", ".."):
        assert denial(box, f"os.listdir({folder!r})") == "PermissionError"


@pytest.mark.parametrize(
    ("family", "kind", "address"),
    [
        (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        (socket.AF_UNIX, socket.SOCK_STREAM, "{}/listener"),
        (socket.AF_UNIX, socket.SOCK_DGRAM, "{}/listener"),
        (socket.AF_UNIX, socket.SOCK_STREAM, "\0{}"),
        (socket.AF_UNIX, socket.SOCK_DGRAM, "\0{}"),
    ],
    ids=["tcp", "udp", "unix", "unix datagram", "abstract", "abstract datagram"],
)
def test_a_listener_cannot_be_reached(box, family, kind, address):
    with socket.socket(family, kind) as listener:
        listener.bind(address.format(box.folder()) if family == socket.AF_UNIX else address)
        address = listener.getsockname()
        if isinstance(address, str):
            box.own(address)
        if kind == socket.SOCK_STREAM:
            listener.listen()
        direct = f"s = socket.socket({family}, {kind}); s.connect(address); s.send(b'x')"
        assert denial(box, direct, address=address) == "PermissionError"
        if family == socket.AF_UNIX:
            assert denial(box, f"socket.socketpair(type={kind})[0].sendto(b'x', address)", address=address) == "OSError"
        assert not select.select([listener], [], [], 0)[0]


CHANGES = [
    "open(file, 'a').write('x')",
    "open(folder + '/new', 'w')",
    "os.mkdir(folder + '/new')",
    "os.unlink(file)",
    "os.rename(file, 'taken')",
    "os.link(file, 'twin'); open('twin', 'w')",
    "open('mine', 'w'); os.rename('mine', file)",
    "os.truncate(file, 0)",
    "os.open(file, os.O_RDONLY | os.O_TRUNC)",
    "os.open(file, os.O_ACCMODE | os.O_TRUNC)",
    "call(437, -100, file.encode(), struct.pack('QQQ', os.O_TRUNC, 0, 0), 24)",  # openat2
    "open(f'/proc/self/fd/{os.open(file, os.O_PATH)}', 'w')",
    "os.chmod(file, 0o777)",
    "os.chmod(folder, 0o777)",
    "os.chmod(os.path.relpath(file), 0o777)",
    "os.symlink(file, 'link'); os.chmod('link', 0o777)",
    "os.fchmod(os.open(file, os.O_RDONLY), 0o777)",
    "os.chmod('file', 0o777, dir_fd=os.open(folder, os.O_PATH))",
    "call(452, -100, file.encode(), 0o777, 0)",  # fchmodat2
    "os.chown(file, os.getuid(), os.getgid())",
    "os.utime(file, (0, 0))",
    "os.utime(os.open(file, os.O_RDONLY))",
    "os.setxattr(file, 'user.mark', b'x')",
    "fcntl.ioctl(os.open(file, os.O_RDONLY), 0x40086602, struct.pack('l', 0x80040))",  # chattr +d
]


@pytest.mark.parametrize("place", ["outside", "in the environment"])
def test_a_file_cannot_be_changed(box, place):
    folder = box.folder(box.shelf if place == "in the environment" else None)
    file = folder / "file"
    file.write_text("canary")
    box.own(file)

    def state():
        return [(path, (s := path.stat()).st_mode, s.st_size, s.st_ctime_ns) for path in (folder, *folder.iterdir())]

    before = state()
    for attempt in CHANGES:
        assert denial(box, attempt, file=str(file), folder=str(folder)) in ("PermissionError", "OSError"), attempt
        assert state() == before, attempt


REACHES = [
    "os.kill(pid, signal.SIGTERM)",
    "os.killpg(pid, signal.SIGTERM)",
    "libc.tgkill(pid, pid, signal.SIGTERM) == 0 or os.stat('refused')",
    "libc.sigqueue(pid, signal.SIGTERM, None) == 0 or os.stat('refused')",
    "signal.pidfd_send_signal(os.pidfd_open(pid), signal.SIGTERM)",
    "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid)",
    "libc.ptrace(0x4206, pid, None, None) == 0 or os.stat('refused')",  # PTRACE_SEIZE
    "os.setpriority(os.PRIO_PROCESS, pid, 19)",
    "os.setpriority(os.PRIO_PGRP, pid, 19)",
    "os.sched_setaffinity(pid, [min(os.sched_getaffinity(0))])",
    "os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))",
    "resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, 3))",
    "open(f'/proc/{pid}/oom_score_adj', 'w')",
]


def test_another_process_cannot_be_disturbed(box, outsider):
    for attempt in REACHES:
        assert denial(box, attempt, pid=outsider.pid) in ("PermissionError", "OSError", "FileNotFoundError"), attempt
    assert is_running(outsider.pid)
    assert outsider.nice() == os.nice(0)


def test_the_fork_server_cannot_be_signalled(box):
    assert denial(box, f"os.kill(os.getppid(), {signal.SIGKILL})") == "PermissionError"


@pytest.mark.parametrize(
    "attempt",
    [
        "call(425, 1, ctypes.create_string_buffer(120))",  # io_uring_setup
        "libc.unshare(0x10000000) == 0 or call(-1)",  # a user namespace
        "libc.shmget(0, 0, 0); assert ctypes.get_errno() == 38; call(-1)",  # would outlive the run
        "libc.prctl(4, 0, 0, 0, 0) == 0 or call(-1)",  # would hide the run from the meter
    ],
)
def test_side_doors_are_closed(box, attempt):
    assert denial(box, attempt) == "OSError"


def test_no_capability_and_no_descriptor_is_inherited(box):
    script = """
        import os, subprocess
        print(open('/proc/self/status').read())
        for fd in range(3, 100):
            if os.path.exists(f'/proc/self/fd/{fd}'):
                print('open:', os.readlink(f'/proc/self/fd/{fd}').partition(':')[0])
    """
    lines = box.run(script).stdout.splitlines()
    assert {"CapPrm:\t" + "0" * 16, "CapEff:\t" + "0" * 16, "NoNewPrivs:\t1"} <= set(lines)
    assert [line for line in lines if line.startswith("open:")] == ["open: pipe"]  # the records


@pytest.mark.parametrize("ending", ["pass", "os.abort()", "time.sleep(60)"])
def test_nothing_outlives_a_run(box, ending):
    result = box.run(f"{DAEMON}print(pids[0], pids[2])\n{ending}", limits={"seconds": 0.7 if "sleep" in ending else 30})
    pids = [int(word) for word in result.stdout.split()]
    assert len(pids) == 2
    assert not any(map(psutil.pid_exists, pids))


def test_no_file_outlives_a_run(box):
    script = """
        import os
        print(os.getcwd())
        os.makedirs('locked/inner')
        os.symlink({kept!r}, 'link')
        os.chmod('locked', 0)
        for _ in range(1500):
            os.mkdir('deep')
            os.chdir('deep')
    """
    kept = box.folder()
    (kept / "file").touch()
    folder = box.run(script.format(kept=str(kept))).stdout.strip()
    assert folder.startswith(str(box.scratch.resolve()))
    assert not os.path.lexists(folder)
    assert (kept / "file").exists()


HOLD = "\nimport time; time.sleep(30)"
MANY_FILES = "for n in range(40): open(str(n), 'wb').write(bytes(1 << 20))"
EXCESSES = {
    "a loop": ("while True: pass", {"seconds": 0.2}, Ending.TIME, "0.2 s"),
    "stopping itself": ("import os; os.kill(os.getpid(), 19)", {"seconds": 0.2}, Ending.TIME, "0.2 s"),
    "memory": ("held = b'x' * (200 << 20)" + HOLD, {"memory_mb": 100}, Ending.MEMORY, "100 MB"),
    "memory over forks": (
        "import os; os.fork(); os.fork(); held = b'x' * (50 << 20)" + HOLD,
        {"memory_mb": 120},
        Ending.MEMORY,
        "120 MB",
    ),
    "processes": ("import os\nfor _ in range(4): os.fork()" + HOLD, {"processes": 8}, Ending.PROCESSES, "8 processes"),
    "one file": ("open('big', 'wb').write(bytes(40 << 20))", {"disk_mb": 10}, Ending.DISK, "10 MB"),
    "many files": (MANY_FILES + HOLD, {"disk_mb": 10}, Ending.DISK, "10 MB"),
    "empty files": ("for n in range(600): open(str(n), 'w')" + HOLD, {"disk_mb": 1}, Ending.DISK, "1 MB"),
    "deleted files": (
        "import tempfile\nheld = [tempfile.TemporaryFile() for _ in range(8)]\n"
        "for file in held: file.write(bytes(4 << 20))" + HOLD,
        {"disk_mb": 10},
        Ending.DISK,
        "10 MB",
    ),
    "memory files": (
        "import os\nfor _ in range(8): os.write(os.memfd_create('m'), bytes(4 << 20))" + HOLD,
        {"disk_mb": 10},
        Ending.DISK,
        "10 MB",
    ),
    "output": ("import os\nwhile True: os.write(1, b'x' * 999)", {"output_kb": 8}, Ending.OUTPUT, "8 KB of output"),
    "error output": ("import os; os.write(2, bytes(9999))", {"output_kb": 8}, Ending.OUTPUT, "8 KB of error output"),
}


@pytest.mark.parametrize("excess", EXCESSES)
def test_a_limit_ends_the_run_and_is_named(box, excess):
    script, limits, ending, detail = EXCESSES[excess]
    began = time.monotonic()
    result = box.run(script, limits=limits)
    assert result.ending is ending
    assert detail in result.detail
    assert max(len(result.stdout), len(result.stderr)) <= 8 * 1024
    assert time.monotonic() - began < 30, "the script ran to its end"
