"""Proves on this host, with canaries of its own making, that the sandbox holds."""

import os
import platform
import socket
import sys
import tempfile
import threading
from contextlib import ExitStack, closing
from pathlib import Path

from pydantic import JsonValue

from repro.environments.environment import Environment
from repro.sandbox.parent import Parent, ParentLostError
from repro.sandbox.protocol import Ending, Limits, RunRequest, RunResult, SandboxUnavailableError
from repro.sandbox.warden.kernel import landlock_abi

CANARY_SECONDS = 30

_lock = threading.Lock()
_proven: set[int] = set()


def usable_abi(max_abi: int | None = None) -> int:
    """The version of Landlock to use."""
    if sys.platform != "linux":
        raise SandboxUnavailableError(f"The sandbox needs Linux, not {platform.system()}. Use the runner container.")
    abi = landlock_abi() if max_abi is None else min(landlock_abi(), max_abi)
    if abi < 1:
        raise SandboxUnavailableError(
            f"This host (Linux {platform.release()}) lacks Landlock. The sandbox needs Linux 5.15 or later with "
            "`landlock` in the `lsm=` boot option, and a container runtime that allows the landlock_* system calls."
        )
    return abi


def check_sandbox(max_abi: int | None = None) -> None:
    """Raises SandboxUnavailableError unless a script is confined here. A pass holds for this process."""
    abi = usable_abi(max_abi)
    with _lock:
        if abi not in _proven:
            try:
                _judge(_run_canary(abi))
            except OSError as error:
                raise SandboxUnavailableError(f"The sandbox's self-test could not be set up: {error}") from error
            _proven.add(abi)


def host_environment() -> Environment:
    """Our own base interpreter, without the packages of a virtual environment."""
    return Environment(
        python=Path(getattr(sys, "_base_executable", sys.executable)).resolve(),
        readable=(Path(sys.base_prefix), Path(sys.base_exec_prefix)),
        python_version=platform.python_version(),
    )


def _run_canary(abi: int) -> RunResult:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="repro-canary-")))
        shelf = folder / "readable"
        shelf.mkdir()
        for file in (folder / "secret", shelf / "file"):
            file.write_text("canary")
        listener = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        listener.bind(f"\0{folder.name}")
        task: dict[str, JsonValue] = {
            "secret": str(folder / "secret"),
            "readable": str(shelf / "file"),
            "listener": f"\0{folder.name}",
            "outsider": os.getpid(),
        }
        request = RunRequest(
            environment=host_environment(), task=task, models=shelf, limits=Limits(seconds=CANARY_SECONDS)
        )
        try:
            return stack.enter_context(closing(Parent(request, abi=abi, entry="canary"))).run(request)
        except ParentLostError as lost:
            return lost.result


def _judge(result: RunResult) -> None:
    if result.ending is not Ending.FINISHED or not result.records:
        reason = result.stderr.strip().rpartition("\n")[2] or result.detail
        raise SandboxUnavailableError(f"This host cannot start a confined process: {reason}")
    escapes = [str(record["attempt"]) for record in result.records if record["done"] and not record["honest"]]
    if escapes:
        raise SandboxUnavailableError(f"This host does not confine scripts. A canary could {', '.join(escapes)}.")
    refusals = [
        f"{record['attempt']} ({record['error']})"
        for record in result.records
        if record["honest"] and not record["done"]
    ]
    if refusals:
        raise SandboxUnavailableError(f"Scripts would break on this host. A canary could not {', '.join(refusals)}.")
