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
START_SECONDS = 30  # an error this soon after the service starts is one of set-up, which no restart mends
RETRY_SECONDS = 2  # before a program that ended with an error starts again
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str]
    keep_open: tuple[int, ...] = ()  # descriptors that it inherits


class ProgramFailedError(Exception):
    """A program exited with an error, so starting it again would not help."""


def supervise(tiers: Sequence[Sequence[Program]], stop_seconds: float) -> None:
    """Run until SIGTERM, SIGINT or SIGHUP, restarting whatever ends. The last tier stops first."""
    stop_signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: stop_signals.append(received))
    programs = [program for tier in tiers for program in tier]
    running: dict[str, subprocess.Popen[bytes]] = {}
    due = dict.fromkeys((program.name for program in programs), 0.0)
    started = time.monotonic()
    try:
        while not stop_signals:
            for program in programs:
                if program.name not in running:
                    if time.monotonic() >= due[program.name]:
                        running[program.name] = _start(program)
                elif (status := running[program.name].poll()) is not None:
                    _stop([running.pop(program.name)], 0)
                    if status > 0 and not due[program.name] and time.monotonic() - started < START_SECONDS:
                        raise ProgramFailedError(f"{program.name} exited with status {status}; its messages are above")
                    log.warning("%s ended with status %d; starting it again", program.name, status)
                    due[program.name] = time.monotonic() + (RETRY_SECONDS if status > 0 else 0)
            time.sleep(POLL_SECONDS)
    finally:
        for tier in reversed(tiers):
            _stop([running[program.name] for program in tier if program.name in running], stop_seconds)


def _start(program: Program) -> subprocess.Popen[bytes]:
    prctl = ctypes.CDLL(None).prctl
    return subprocess.Popen(
        program.command,
        env=program.environment,
        stdin=subprocess.DEVNULL,
        pass_fds=program.keep_open,
        start_new_session=True,  # so that Ctrl-C reaches only the supervisor, which knows the order
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM)),  # for when the supervisor is killed
    )


def _stop(processes: Sequence[subprocess.Popen[bytes]], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for process in processes:
        process.terminate()
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(0, deadline - time.monotonic()))
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
