"""Picks the runner for a job."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from repro.sandbox.local import LocalRunner
from repro.sandbox.protocol import Runner
from repro.sandbox.remote import RemoteRunner


@contextmanager
def open_runner(socket: Path | None = None) -> Iterator[Runner]:
    """The runner service at `socket`, or else a sandbox on this machine. Nothing starts before the first run."""
    runner: Runner = RemoteRunner(socket) if socket else LocalRunner()
    with closing(runner):
        yield runner
