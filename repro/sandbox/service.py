"""The runner as a service on a Unix socket. A connection is a job, and jobs take turns."""

import logging
import os
import select
import socket
import socketserver
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from repro.sandbox.local import LocalRunner
from repro.sandbox.protocol import RunRequest, SandboxUnavailableError
from repro.sandbox.selftest import check_sandbox
from repro.sandbox.wire import VERSION, Channel

GREETING_SECONDS = 10
SILENCE_SECONDS = 300  # a frozen worker loses its turn; a slow one connects again
PATROL_SECONDS = 0.5
MAX_RUNS_AT_ONCE = 64

log = logging.getLogger(__name__)


class RunnerService(socketserver.ThreadingMixIn, socketserver.UnixStreamServer):
    """Listens once it is made. `serve_forever` serves, and `server_close` ends the job in hand."""

    request_queue_size = 64

    def __init__(self, path: Path, *, scratch: Path | None = None, silence_seconds: float = SILENCE_SECONDS) -> None:
        check_sandbox()
        _clear_stale_socket(path)
        self._path = path
        self._scratch = scratch
        self._silence_seconds = silence_seconds
        self._turn = threading.Lock()
        self._closing = threading.Event()
        super().__init__(str(path), socketserver.BaseRequestHandler)

    def server_bind(self) -> None:
        super().server_bind()
        os.chmod(self._path, 0o660)  # nobody can connect before we listen

    def server_close(self) -> None:
        self._closing.set()
        if self.socket.fileno() >= 0 and self.socket.getsockname():
            self._path.unlink(missing_ok=True)
        super().server_close()

    def finish_request(self, request: Any, client_address: Any) -> None:
        with closing(Channel(request)) as channel:
            try:
                request.settimeout(GREETING_SECONDS)
                greeting = channel.receive()
                request.settimeout(None)
                if greeting.get("version") != VERSION:
                    channel.send(error=f"this runner speaks version {VERSION}; upgrade workers and runners together")
                elif greeting.get("want") == "job":
                    self._take_turn(channel)
                else:
                    channel.send(busy=self._turn.locked())
            except ValueError as error:
                with suppress(OSError):
                    channel.send(error=f"not a request: {error}")
            except OSError:  # the worker left
                return

    def _take_turn(self, channel: Channel) -> None:
        while not self._turn.acquire(timeout=PATROL_SECONDS):
            if self._closing.is_set() or select.select([channel.connection], [], [], 0)[0]:
                return
        try:
            channel.send(busy=False)
            _Job(channel, LocalRunner(scratch=self._scratch)).serve(self._closing, self._silence_seconds)
        finally:
            self._turn.release()


class _Job:
    def __init__(self, channel: Channel, runner: LocalRunner) -> None:
        self._channel = channel
        self._runner = runner
        self._running: set[object] = set()
        self._last_heard = time.monotonic()

    def serve(self, service_closing: threading.Event, silence_seconds: float) -> None:
        """Returns when nothing of the job is left."""
        with ThreadPoolExecutor(MAX_RUNS_AT_ONCE + 1) as pool, self._runner:
            reading: Future[None] = pool.submit(self._read, pool)
            try:
                while not service_closing.is_set() and (
                    self._running or time.monotonic() - self._last_heard < silence_seconds
                ):
                    with suppress(TimeoutError):
                        return reading.result(PATROL_SECONDS)
            finally:
                self._channel.hang_up()

    def _read(self, pool: ThreadPoolExecutor) -> None:
        while True:
            message = self._channel.receive()
            self._last_heard = time.monotonic()
            pool.submit(self._answer, message)

    def _answer(self, message: dict[str, Any]) -> None:
        token = object()
        self._running.add(token)
        answer: dict[str, object]
        try:
            answer = {"result": self._runner.run(RunRequest.model_validate(message.get("request"))).model_dump()}
        except ValidationError as error:
            answer = {"error": f"not a request: {error.errors(include_input=False, include_url=False)}"}
        except Exception as error:  # the worker must hear of it, or it would wait
            log.warning("A run could not be made: %r", error)
            answer = {"error": str(error)}
        self._last_heard = time.monotonic()
        self._running.discard(token)
        with suppress(OSError):
            self._channel.send(id=message.get("id"), **answer)


def _clear_stale_socket(path: Path) -> None:
    if not path.is_socket():
        return
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            path.unlink()
            return
    raise SandboxUnavailableError(f"Another runner already listens on {path}.")
