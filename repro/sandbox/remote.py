"""The runner that works through a runner service. Paths in a request must be valid on both sides."""

import itertools
import socket
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

from repro.sandbox.protocol import RunRequest, RunResult, SandboxUnavailableError
from repro.sandbox.wire import VERSION, Channel

HEALTH_SECONDS = 5
TURN_SECONDS = 900
GRACE_SECONDS = 600  # beyond a run's own limit: imports, copying files, and runs ahead of it


def check_runner(socket_path: Path) -> bool:
    """Whether the runner is busy with a job. Raises SandboxUnavailableError if it does not answer."""
    channel = Channel(socket.socket(socket.AF_UNIX))
    try:
        return bool(_greet(channel, socket_path, "health", HEALTH_SECONDS).get("busy"))
    finally:
        channel.close()


class RemoteRunner:
    """Holds the service from its first run until `close`.

    A lost service raises SandboxUnavailableError and is never shown as a crash of the script. The next run
    connects again.
    """

    def __init__(self, socket_path: Path, *, turn_seconds: float = TURN_SECONDS) -> None:
        self._path = socket_path
        self._turn_seconds = turn_seconds
        self._connecting = threading.Lock()
        self._job: _Job | None = None
        self._closed = False

    def run(self, request: RunRequest) -> RunResult:
        with self._connecting:
            if self._closed:
                raise RuntimeError("The runner is closed.")
            if self._job is None or self._job.lost:
                self._job = _Job()
                self._job.open(self._path, self._turn_seconds)
            job = self._job
        try:
            answer = job.ask(request)
            if "error" in answer:
                raise SandboxUnavailableError(f"The runner at {self._path} could not make a run: {answer['error']}")
            return RunResult.model_validate(answer.get("result"))
        except (OSError, ValueError) as error:
            job.end()
            reason = str(error) or "it stopped answering"
            raise SandboxUnavailableError(f"The runner at {self._path} was lost: {reason}") from error

    def close(self) -> None:
        self._closed = True
        if self._job:
            self._job.end()  # also wakes a thread that waits for its turn
        with self._connecting:
            if self._job:
                self._job.end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Job:
    """One connection, shared by the threads of a job."""

    def __init__(self) -> None:
        self.lost = False
        self._channel = Channel(socket.socket(socket.AF_UNIX))
        self._ids = itertools.count()
        self._waiting: dict[int, Future[dict[str, Any]]] = {}

    def open(self, path: Path, seconds: float) -> None:
        try:
            _greet(self._channel, path, "job", seconds)
        except BaseException:
            self.lost = True
            self._channel.close()
            raise
        threading.Thread(target=self._read, name="runner answers", daemon=True).start()

    def ask(self, request: RunRequest) -> dict[str, Any]:
        identifier = next(self._ids)
        answer = self._waiting[identifier] = Future()
        self._channel.send(id=identifier, request=request.model_dump())
        return answer.result(min(request.limits.seconds + GRACE_SECONDS, threading.TIMEOUT_MAX))

    def end(self) -> None:
        self.lost = True
        self._channel.hang_up()

    def _read(self) -> None:
        try:
            while True:
                message = self._channel.receive()
                self._waiting.pop(message["id"]).set_result(message)
        except (OSError, ValueError, KeyError, TypeError) as error:
            self.lost = True
            self._channel.close()  # first, so that a later `ask` fails instead of waiting
            while self._waiting:
                self._waiting.popitem()[1].set_exception(ConnectionError(str(error)))


def _greet(channel: Channel, path: Path, want: str, seconds: float) -> dict[str, Any]:
    try:
        channel.connection.settimeout(seconds)
        channel.connection.connect(str(path))
        channel.send(version=VERSION, want=want)
        answer = channel.receive()
        channel.connection.settimeout(None)
    except TimeoutError as error:
        raise SandboxUnavailableError(f"The runner at {path} was not free within {seconds:g} s.") from error
    except (OSError, ValueError) as error:
        raise SandboxUnavailableError(
            f"No runner answers at {path} ({error}). Start one with `repro runner --socket {path}`."
        ) from error
    if "error" in answer:
        raise SandboxUnavailableError(f"The runner at {path} refused: {answer['error']}")
    return answer
