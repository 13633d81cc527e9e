"""The processes of one run, or of the parent. They cannot leave their process group."""

import os
import signal
import time
from contextlib import suppress

from repro.sandbox.warden import meter
from repro.sandbox.warden.launch import Bounds

DISK_CHECK_SECONDS = 0.05


class Group:
    def __init__(self, leader: int, folder: str, bounds: Bounds) -> None:
        self.leader = leader
        self.folder = folder
        self.bounds = bounds
        self.began = time.monotonic()
        self.peak_mb = 0.0
        self.breach: meter.Breach | None = None
        self._killed = False
        self._disk_checked = self.began

    def check(self, members: list[int]) -> None:
        """Ends the group if it is past a limit."""
        if self._killed:
            return
        megabytes, breach = meter.check_processes(members, self.bounds)
        self.peak_mb = max(self.peak_mb, megabytes)
        now = time.monotonic()
        if not breach and now - self.began > self.bounds.seconds:
            breach = "time", f"more than {round(self.bounds.seconds, 1):g} s"
        if not breach and now - self._disk_checked > DISK_CHECK_SECONDS:
            breach = meter.check_disk(self.folder, members, self.bounds)
            self._disk_checked = time.monotonic()
        if breach:
            self.kill(breach)

    def kill(self, breach: meter.Breach | None = None) -> None:
        """Signals once only: after the leader is reaped, its number may become somebody else's."""
        if not self._killed:
            self._killed, self.breach = True, breach
            for send in (os.kill, os.killpg):  # a leader that has only just been forked has no group yet
                with suppress(ProcessLookupError):
                    send(self.leader, signal.SIGKILL)

    def is_gone(self) -> bool:
        try:
            os.killpg(self.leader, 0)
        except OSError:
            return True
        return False


def describe(status: int) -> str:
    """A wait status, in words."""
    if not os.WIFSIGNALED(status):
        return f"exit status {os.WEXITSTATUS(status)}"
    try:
        return signal.Signals(os.WTERMSIG(status)).name
    except ValueError:
        return f"signal {os.WTERMSIG(status)}"
