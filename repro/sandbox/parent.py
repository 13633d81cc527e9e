"""The worker's handle on one confined parent and its warden."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from repro.sandbox.capture import END_MARK, Stream, parse_records
from repro.sandbox.policy import bounds_of, plan_for
from repro.sandbox.protocol import Ending, RunRequest, RunResult
from repro.sandbox.scratch import stage, wipe
from repro.sandbox.warden.kernel import pidfd_open

MESSAGE_BYTES = 1 << 17
_INSTALLATION = Path(__file__).resolve().parents[2]
_WARDEN = """\
import os, sys
sys.path.append(sys.argv[1])
from repro.sandbox.warden.loop import main
main(int(sys.argv[2]), int(sys.argv[3]))
os._exit(0)
"""


class ParentLostError(Exception):
    """The parent ended before it began the run."""

    def __init__(self, was_ready: bool, detail: str, log: str) -> None:
        super().__init__(detail)
        self.was_ready = was_ready
        self.result = RunResult(ending=Ending.NO_START, detail=detail, stderr=log)


class Parent:
    """Starts importing at once. `run` waits for the import."""

    def __init__(self, request: RunRequest, *, abi: int, entry: str = "entry", scratch: Path | None = None) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="repro-run-", dir=scratch)).resolve()
        self._lock = threading.Lock()
        self._last_words: dict[str, Any] | None = None
        self._control, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        try:
            with far_end:
                self._warden = self._start_warden(request, far_end.fileno(), entry, abi)
        except BaseException:
            self._control.close()
            wipe(str(self._scratch))
            raise

    def _start_warden(self, request: RunRequest, control: int, entry: str, abi: int) -> subprocess.Popen[bytes]:
        plan = plan_for(request, self._scratch, entry, abi)
        os.mkdir(plan.home)
        with ExitStack() as stack:
            worker = pidfd_open(os.getpid())
            stack.callback(os.close, worker)
            return subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _WARDEN, str(_INSTALLATION), str(control), str(worker)],
                stdin=_as_file(plan, stack),
                stdout=subprocess.DEVNULL,
                pass_fds=(control, worker),
                cwd="/",
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                start_new_session=True,  # a signal to the worker's group must leave it to clean up
            )

    def is_alive(self) -> bool:
        return self._last_words is None and self._warden.poll() is None

    def run(self, request: RunRequest, core: int | None = None) -> RunResult:
        with ExitStack() as stack:
            try:
                folder = tempfile.mkdtemp(prefix="", dir=self._scratch)
            except FileNotFoundError:
                raise self._lost() from None
            stack.callback(wipe, folder)
            if request.files:
                try:
                    stage(str(request.files), folder)
                except OSError as error:
                    if not os.path.isdir(folder):
                        raise self._lost() from None
                    return RunResult(ending=Ending.NO_START, detail=f"the run's files could not be copied: {error}")
            limits = request.limits
            streams = [
                Stream("output", limits.output_kb),
                Stream("error output", limits.output_kb),
                Stream("records", limits.records_kb),
            ]
            for stream in streams:
                stack.callback(os.close, stream.fd)
            reply = stack.enter_context(self._submit(request, folder, core, streams))
            return _result(self._follow(reply, streams), streams)

    def _submit(self, request: RunRequest, folder: str, core: int | None, streams: list[Stream]) -> socket.socket:
        reply, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        message = json.dumps({"folder": folder, "core": core, "bounds": bounds_of(request.limits)}).encode()
        with far_end, ExitStack() as stack:
            for stream in streams:
                stack.callback(os.close, stream.far_end)
            descriptors = [far_end.fileno(), _as_file(request.task, stack), *(stream.far_end for stream in streams)]
            with suppress(OSError):  # the warden is gone, which the closed reply will show
                socket.send_fds(self._control, [message], descriptors)
        return reply

    def _follow(self, reply: socket.socket, streams: list[Stream]) -> dict[str, Any]:
        """Reads the streams until the warden says how the run ended."""
        poll = select.poll()
        by_descriptor = {stream.fd: stream for stream in streams}
        for fd in (*by_descriptor, reply.fileno()):
            poll.register(fd, select.POLLIN)
        group = None
        while True:
            for fd, _ in poll.poll():
                if stream := by_descriptor.get(fd):
                    if not stream.drain():
                        poll.unregister(fd)
                    if stream.overflowed:
                        reply.shutdown(socket.SHUT_WR)  # asks the warden to end the run
                    continue
                message: dict[str, Any] = json.loads(reply.recv(MESSAGE_BYTES) or "{}")
                if "group" in message:
                    group = message["group"]
                elif message:
                    return message
                elif group is None:
                    raise self._lost()
                else:
                    with suppress(ProcessLookupError):
                        os.killpg(group, signal.SIGKILL)
                    self.close()
                    return {"ending": Ending.CRASHED, "detail": "the sandbox's warden was killed"}

    def _lost(self) -> ParentLostError:
        self.close()
        words = self._last_words or {"ready": True, "detail": "the sandbox's warden ended", "log": ""}
        return ParentLostError(words["ready"], words["detail"], words["log"])

    def stop(self) -> None:
        """Begins to end every process, and does not wait."""
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        with self._lock:
            if self._last_words is not None:
                return
            self.stop()
            self._warden.wait()
            words = b""
            for _ in range(2):  # a reset comes first if the warden left a request unread
                with suppress(OSError):
                    words = words or self._control.recv(MESSAGE_BYTES, socket.MSG_DONTWAIT)
            self._last_words = json.loads(words or "{}")
            self._control.close()
            wipe(str(self._scratch))


def _as_file(value: object, stack: ExitStack) -> int:
    """A descriptor that holds the value as JSON. Unlike a pipe, it has room for any size."""
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(json.dumps(value).encode())
    file.seek(0)
    return file.fileno()


def _result(outcome: dict[str, Any], streams: list[Stream]) -> RunResult:
    for stream in streams:
        stream.drain()
    stdout, stderr, records = streams
    ending, detail = Ending(outcome["ending"]), outcome["detail"]
    overflowed = [stream for stream in streams if stream.overflowed]
    if overflowed and ending in (Ending.FINISHED, Ending.CRASHED):
        ending, detail = Ending.OUTPUT, overflowed[0].excess
    elif ending is Ending.FINISHED:
        ending, detail = (ending, "") if END_MARK in records.data else (Ending.CRASHED, detail)
    return RunResult(
        ending=ending,
        detail=detail,
        stdout=stdout.text(),
        stderr=stderr.text(),
        records=parse_records(records.data),
        seconds=outcome.get("seconds", 0),
        peak_mb=outcome.get("peak_mb", 0),
    )
