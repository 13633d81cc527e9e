"""The warden's event loop.

The worker sends one message for each run, with a reply socket and the run's streams attached. The warden
has the parent fork, learns the child's number from the kernel when it calls setsid, meters it, and
replies once all of its processes are gone.
"""

import json
import os
import resource
import select
import signal
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from repro.sandbox.scratch import wipe
from repro.sandbox.warden import kernel, meter
from repro.sandbox.warden.broker import Broker
from repro.sandbox.warden.group import Group, describe
from repro.sandbox.warden.launch import Bounds, Plan, launch, ruleset_for

TICK_SECONDS = 0.02  # memory overshoots its limit by what a script can touch in this time
IDLE_TICK_SECONDS = 0.25
ENDING_TICK_SECONDS = 0.001
ANSWER_SECONDS = 30  # a parent that takes longer to fork or to reap is stuck
MESSAGE_BYTES = 1 << 16
LOG_BYTES = 8192
STREAMS = 4  # task, stdout, stderr, records


class Run:
    def __init__(self, message: bytes, descriptors: list[int]) -> None:
        asked = json.loads(message)
        self.folder: str = asked["folder"]
        self.core: int | None = asked["core"]
        self.bounds = Bounds(*asked["bounds"])
        self.reply = socket.socket(fileno=descriptors[0])
        self.streams = descriptors[1:]
        self.ruleset: kernel.Ruleset | None = None
        self.group: Group | None = None
        self.waiting_since: float | None = None  # for the parent to fork or to reap
        self.seconds = 0.0
        self.status: int | None = None

    def tell(self, **message: object) -> None:
        with suppress(OSError):
            self.reply.send(json.dumps(message).encode())


class Warden:
    def __init__(self, plan: Plan, worker: socket.socket) -> None:
        self._plan = plan
        self._worker = worker
        self._poll = select.poll()
        self._handlers: dict[int, Callable[[], None]] = {}
        self._queued: deque[Run] = deque()
        self._forking: Run | None = None
        self._runs: dict[int, Run] = {}
        self._log = b""
        self._ready = False
        self._over = False
        self._parent_status = 0
        self._launched = launch(plan)
        seconds, *sizes = plan.import_bounds
        self._parent = Group(self._launched.pid, plan.home, Bounds(seconds, *map(int, sizes)))

    def serve(self, worker_process: int) -> None:
        try:
            if self._launched.listener is not None:
                broker = Broker(self._launched.listener, self._plan.numbers, self._folder_of, self._claim)
                self._handlers[self._launched.listener] = broker.answer
                self._poll.register(self._launched.listener, select.POLLIN)
                self._watch(worker_process, self.stop)
                self._watch(kernel.pidfd_open(self._launched.pid), self.stop)
                self._watch(self._worker.fileno(), self._hear_worker)
                self._watch(self._launched.control.fileno(), self._hear_parent)
                self._watch(self._launched.log, self._read_log)
                self._loop()
        finally:
            self._end_everything()

    def stop(self) -> None:
        self._over = True

    def _loop(self) -> None:
        metered = time.monotonic()
        while not self._over:
            for fd, events in self._poll.poll(self._tick() * 1000):
                if fd == self._launched.listener and not events & select.POLLIN:
                    self.stop()
                elif fd in self._handlers:
                    self._handlers[fd]()
            self._finish_runs()
            self._fork_next()
            if time.monotonic() - metered >= TICK_SECONDS:
                self._meter()
                metered = time.monotonic()

    def _tick(self) -> float:
        if any(run.status is not None for run in self._runs.values()):
            return ENDING_TICK_SECONDS
        return TICK_SECONDS if self._runs else IDLE_TICK_SECONDS

    def _watch(self, fd: int, handler: Callable[[], None]) -> None:
        self._handlers[fd] = handler
        self._poll.register(fd, select.POLLIN)

    def _unwatch(self, fd: int) -> None:
        if self._handlers.pop(fd, None):
            self._poll.unregister(fd)

    def _hear_worker(self) -> None:
        message, descriptors, _, _ = socket.recv_fds(self._worker, MESSAGE_BYTES, 1 + STREAMS)
        if message:
            self._queued.append(Run(message, descriptors))
        else:
            self.stop()

    def _hear_parent(self) -> None:
        try:
            message = json.loads(self._launched.control.recv(MESSAGE_BYTES))
            if message == "ready":
                self._ready = True
                self._parent.bounds = self._parent.bounds._replace(seconds=float("inf"))
                return
            pid, status, peak_kb = map(int, message)
            run = self._runs[pid]
            if run.group and run.waiting_since:
                run.status, run.waiting_since = status & 0xFFFF, None
                run.group.peak_mb = max(run.group.peak_mb, peak_kb / 1024)
        except (OSError, ValueError, TypeError, KeyError, OverflowError, RecursionError):
            # It is exiting, or it talks nonsense. Its exit or the time allowed for an answer ends the loop.
            self._unwatch(self._launched.control.fileno())

    def _tell_parent(self, message: dict[str, object], descriptors: list[int]) -> None:
        try:
            socket.send_fds(self._launched.control, [json.dumps(message).encode()], descriptors)
        except OSError:
            self.stop()

    def _read_log(self) -> None:
        with suppress(BlockingIOError):
            chunk = os.read(self._launched.log, MESSAGE_BYTES)
            self._log = (self._log + chunk)[-LOG_BYTES:]
            if not chunk:
                self._unwatch(self._launched.log)

    def _fork_next(self) -> None:
        """One at a time, so that the next child to call setsid is known to be this run's."""
        if self._ready and self._queued and not self._forking and not self._over:
            run = self._forking = self._queued.popleft()
            run.ruleset = ruleset_for(self._plan, run.folder)
            run.waiting_since = time.monotonic()
            self._tell_parent({"fork": run.folder}, [run.ruleset.fd, *run.streams])
            while run.streams:
                os.close(run.streams.pop())

    def _claim(self, pid: int) -> bool:
        run = self._forking
        if not run or not run.ruleset or os.getpgid(pid) != self._parent.leader:
            return False
        if meter.figures(f"/proc/{pid}/status", b"PPid", b"Tgid") != [self._parent.leader, pid]:
            return False
        run.ruleset.allow([f"/proc/{pid}"], kernel.READ)
        largest_file = max(run.bounds.disk_mb, 0) * meter.MEGABYTE
        with suppress(PermissionError, OverflowError):  # the host's own limit is lower
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (largest_file, largest_file))
        if run.core is not None:
            os.sched_setaffinity(pid, {run.core})
        exited = kernel.pidfd_open(pid)
        group = run.group = Group(pid, run.folder, run.bounds)
        self._forking = run.waiting_since = None
        self._runs[pid] = run

        def cancel() -> None:
            self._unwatch(run.reply.fileno())
            group.kill()

        def reap() -> None:
            self._unwatch(exited)
            os.close(exited)
            group.kill()
            run.waiting_since = time.monotonic()
            run.seconds = run.waiting_since - group.began
            self._tell_parent({"reap": pid}, [])

        self._watch(run.reply.fileno(), cancel)
        self._watch(exited, reap)
        run.tell(group=pid)
        return True

    def _folder_of(self, leader: int) -> str | None:
        if leader in self._runs:
            return self._runs[leader].folder
        return self._parent.folder if leader == self._parent.leader else None

    def _meter(self) -> None:
        members = meter.members_by_group()
        for group in self._groups():
            group.check(members.get(group.leader, []))
        for run in (self._forking, *self._runs.values()):
            if run and run.waiting_since and time.monotonic() - run.waiting_since > ANSWER_SECONDS:
                self._parent.kill(("crashed", "no answer"))

    def _groups(self) -> list[Group]:
        return [self._parent, *(run.group for run in self._runs.values() if run.group)]

    def _finish_runs(self) -> None:
        # Orphans become our children. The parent is left unreaped, so that its number stays its own.
        while (child := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) is not None:
            if child.si_pid == self._parent.leader:
                self.stop()
                return
            os.waitpid(child.si_pid, 0)
        for pid, run in list(self._runs.items()):
            if run.status is not None and run.group and run.ruleset and run.group.is_gone():
                del self._runs[pid]
                self._unwatch(run.reply.fileno())
                breach = run.group.breach or meter.check_disk(run.folder, [], run.bounds)
                ending, detail = breach or ("crashed" if run.status else "finished", describe(run.status))
                run.tell(ending=ending, detail=detail, seconds=run.seconds, peak_mb=run.group.peak_mb)
                run.reply.close()
                run.ruleset.close()

    def _end_everything(self) -> None:
        for group in self._groups():
            group.kill()
        with suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, 0)
                if pid == self._parent.leader:
                    self._parent_status = status
        self._read_log()
        why = self._parent.breach[1] if self._parent.breach else describe(self._parent_status)
        for run in self._runs.values():
            run.tell(ending="crashed", detail=f"the fork server ended ({why})")
        last_words = {"ready": self._ready, "detail": why, "log": self._log.decode(errors="replace")}
        with suppress(OSError):
            self._worker.send(json.dumps(last_words).encode())


def main(worker_fd: int, worker_process: int) -> None:
    """`worker_process` is a pidfd: a fork of the worker could keep its socket open after its death."""
    for fd in (worker_fd, worker_process):
        os.set_inheritable(fd, False)
    worker = socket.socket(fileno=worker_fd)
    with open(0, "rb", closefd=False) as stdin:
        plan = Plan(*json.load(stdin))
    try:
        kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        warden = Warden(plan, worker)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: warden.stop())
        warden.serve(worker_process)
    finally:
        wipe(plan.scratch)
