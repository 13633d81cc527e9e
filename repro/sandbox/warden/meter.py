"""Measures a process group from outside. Address-space limits would make frameworks fail or hang, so we poll."""

import os
import stat
from contextlib import suppress

from repro.sandbox.warden.launch import Bounds

MEGABYTE = 1 << 20
# Threads are counted apart from processes: a framework starts several pools, each as wide as the host.
MAX_THREADS = max(2048, 32 * (os.cpu_count() or 1))
ENTRY_BYTES = 4096  # the least that a file is charged, so that empty files are bounded too
_BLOCK_BYTES = 512

Breach = tuple[str, str]  # an ending and its detail


def members_by_group() -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for name in os.listdir("/proc"):
        if name.isdigit():
            try:
                group = os.getpgid(int(name))
            except OSError:
                continue
            groups.setdefault(group, []).append(int(name))
    return groups


def figures(path: str, *names: bytes) -> list[int]:
    """Numbers from a `Name: 123` file of /proc; zero for one that is missing."""
    text = b""
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        text = file.readall()
    found = [text.partition(b"\n" + name + b":")[2].split(None, 1) for name in names]
    return [int(words[0]) if words else 0 for words in found]


def check_processes(members: list[int], bounds: Bounds) -> tuple[float, Breach | None]:
    """The megabytes in use, and the limit that is passed, if any."""
    if len(members) > bounds.processes:
        return 0, ("processes", f"more than {bounds.processes} processes")
    threads = kilobytes = 0
    for pid in members:
        count, *sizes = figures(f"/proc/{pid}/status", b"Threads", b"VmRSS", b"VmSwap", b"VmPTE")
        if count > 1 and not any(sizes):
            sizes = figures(f"{_live_task(pid)}/status", b"VmRSS", b"VmSwap", b"VmPTE")
        threads += count
        kilobytes += sum(sizes)
    if threads > MAX_THREADS:
        return kilobytes / 1024, ("processes", f"more than {MAX_THREADS} threads")
    if len(members) > 1 and kilobytes > bounds.memory_mb * 1024:
        kilobytes = sum(map(_own_share, members))
    over = kilobytes > bounds.memory_mb * 1024
    return kilobytes / 1024, ("memory", f"more than {bounds.memory_mb} MB of memory") if over else None


def _own_share(pid: int) -> int:
    """Forks share most of their pages. Sharing them out is slow, so it is done only near the limit."""
    task = _live_task(pid)
    resident, swapped, tables = figures(f"{task}/status", b"VmRSS", b"VmSwap", b"VmPTE")
    return (figures(f"{task}/smaps_rollup", b"Pss")[0] or resident) + swapped + tables


def _live_task(pid: int) -> str:
    """A process whose first thread has exited shows no memory or files under its own number."""
    with suppress(OSError, IndexError):
        return f"/proc/{pid}/task/{os.listdir(f'/proc/{pid}/task')[-1]}"
    return f"/proc/{pid}"


def check_disk(folder: str, members: list[int], bounds: Bounds) -> Breach | None:
    allowed = bounds.disk_mb * MEGABYTE
    used = _unlinked_bytes(members)
    pending = [folder]
    while pending and used < allowed:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        used += _charge(entry.stat(follow_symlinks=False))
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            return "disk", "a folder whose size cannot be measured"
    return ("disk", f"more than {bounds.disk_mb} MB of files") if used >= allowed else None


def _charge(status: os.stat_result) -> int:
    return max(status.st_blocks * _BLOCK_BYTES, ENTRY_BYTES)


def _unlinked_bytes(members: list[int]) -> int:
    """Deleted files and memory files that are still open."""
    sizes = {}
    for pid in members:
        with suppress(OSError), os.scandir(f"{_live_task(pid)}/fd") as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    status = descriptor.stat()
                    if stat.S_ISREG(status.st_mode) and status.st_nlink == 0:
                        sizes[status.st_dev, status.st_ino] = _charge(status)
    return sum(sizes.values())
