"""The one call through which all of a report's code runs."""

from enum import StrEnum
from pathlib import Path
from typing import Protocol

from pydantic import Field, JsonValue

from repro.environments.environment import Environment
from repro.values import Value


class Limits(Value):
    seconds: float = 60
    memory_mb: int = 4096
    processes: int = 64
    disk_mb: int = 512
    output_kb: int = 1024
    records_kb: int = 8192


class RunRequest(Value):
    """Requests with the same environment, `preload`, `variables` and `models` fork from one parent."""

    environment: Environment
    preload: tuple[str, ...] = ()  # passed to probe.entry.preload, once, in the parent
    variables: dict[str, str] = Field(default_factory=dict)  # set before the parent starts
    task: dict[str, JsonValue]  # passed to probe.entry.execute in the child
    files: Path | None = None  # a folder whose content the run finds in its working directory
    models: Path | None = None  # a folder that the run may read
    one_core: bool = False  # pin every thread of the run to one core
    gpu: bool = False  # also open the NVIDIA devices; such requests get a parent of their own
    limits: Limits = Limits()


class Ending(StrEnum):
    FINISHED = "finished"  # probe.entry.execute returned
    CRASHED = "crashed"
    TIME = "time"
    MEMORY = "memory"
    PROCESSES = "processes"
    DISK = "disk"
    OUTPUT = "output"
    NO_START = "no-start"  # the parent could not import what it was asked to


class RunResult(Value):
    """All but `ending` and the measurements comes from inside the sandbox, and is untrusted."""

    ending: Ending
    detail: str = ""  # the signal, exit status or limit
    stdout: str = ""
    stderr: str = ""
    records: tuple[dict[str, JsonValue], ...] = ()  # what the probe emitted, kept even if the run was killed
    seconds: float = 0
    peak_mb: float = 0


class Runner(Protocol):
    """Serves one job. `run` may be called from several threads at once."""

    def run(self, request: RunRequest) -> RunResult: ...

    def close(self) -> None: ...


class SandboxUnavailableError(Exception):
    """The host cannot confine a script. The message says what it lacks."""
