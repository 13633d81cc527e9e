"""Keeps the processes of a one-machine service running, and stops them in order."""

import ctypes
import logging
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
STOP_SECONDS = 10  # an experiment that needs longer is killed, and runs again after the next start
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str]


class ProgramFailedError(Exception):
    """A program exited with an error, so starting it again would not help."""


def supervise(programs: Sequence[Program]) -> None:
    """Run until SIGTERM, SIGINT or SIGHUP. A program that is killed is restarted. They stop in reverse order."""
    stop_signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: stop_signals.append(received))
    running: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for program in programs:
            running[program.name] = _start(program)
        while not stop_signals:
            time.sleep(POLL_SECONDS)
            for program in programs:
                status = running[program.name].poll()
                if status is None:
                    continue
                if status > 0:
                    raise ProgramFailedError(f"{program.name} exited with status {status}; its messages are above")
                log.warning("%s was stopped; starting it again", program.name)
                _stop(running[program.name])
                running[program.name] = _start(program)
    finally:
        for process in reversed(running.values()):
            _stop(process)


def _start(program: Program) -> subprocess.Popen[bytes]:
    prctl = ctypes.CDLL(None).prctl
    return subprocess.Popen(
        program.command,
        env=program.environment,
        stdin=subprocess.DEVNULL,
        start_new_session=True,  # so that Ctrl-C reaches only the supervisor, which knows the order
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM)),  # for when the supervisor is killed
    )


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(STOP_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
