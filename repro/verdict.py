"""The result of a triage. Its JSON form is a stored, versioned format."""

from enum import StrEnum
from typing import Literal

from pydantic import ConfigDict, Field

from repro.values import Value


class Outcome(StrEnum):
    REPRODUCED = "reproduced"
    EMULATED = "emulated"
    NOT_REPRODUCED = "not-reproduced"
    NEEDS_GPU = "needs-gpu"
    NEEDS_INFO = "needs-info"
    NOT_NUMERICAL = "not-numerical"
    ERROR = "error"


class Confidence(StrEnum):
    CONFIRMED = "confirmed"
    LIKELY = "likely"
    SUSPECTED = "suspected"


class CauseId(StrEnum):
    TF32 = "tf32"
    GEMM_MODE = "gemm-mode"
    LAYOUT_RACE = "layout-race"
    NONDETERMINISM = "nondeterminism"
    UNSEEDED_RNG = "unseeded-rng"
    UNINITIALIZED_MEMORY = "uninitialized-memory"
    LAYOUT = "layout"
    BACKEND = "backend"
    GRAPH_OPTIMIZATION = "graph-optimization"
    OVERFLOW = "overflow"
    UNSUPPORTED_DTYPE = "unsupported-dtype"
    ROUNDING = "rounding"
    KERNEL_BUG = "kernel-bug"


class State(StrEnum):
    """What became of the symptom under one setting."""

    SHOWS = "shows"
    ABSENT = "absent"
    OTHER = "other"  # neither the symptom nor a result known to be right
    INERT = "inert"  # the setting did not act, so the run is no evidence
    FAILED = "failed"  # the script could not run to the reported point


class Cause(Value):
    id: CauseId
    confidence: Confidence
    operator: str | None = None
    line: int | None = None
    evidence: tuple[str, ...] = ()
    workaround: str = ""


class Exclusion(Value):
    id: CauseId
    reason: str


class Row(Value):
    """One setting of the matrix, summed over its runs."""

    setting: str
    state: State
    runs: int
    showed: int = 0
    result: str = ""
    emulated: bool = False
    proof: str = ""  # how the setting is known to have acted
    missed: tuple[str, ...] = ()  # operators that the setting could not reach


class Verdict(Value):
    """Every string is plain text that may quote a report or a script. Backticks mark code; renderers escape."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    schema_version: Literal[1] = Field(default=1, alias="schema")
    outcome: Outcome
    summary: str = ""
    framework: str | None = None
    reported_version: str | None = None
    ran_version: str | None = None
    script: str | None = None
    missing: tuple[str, ...] = ()
    requests: tuple[str, ...] = ()  # how to produce what is missing
    symptom: str = ""
    reported_result: str = ""
    matrix: tuple[Row, ...] = ()
    causes: tuple[Cause, ...] = ()
    ruled_out: tuple[Exclusion, ...] = ()
    findings: tuple[str, ...] = ()  # facts that belong to no one cause
    caveats: tuple[str, ...] = ()  # substitutions and limits that a reader must see
    skipped: tuple[str, ...] = ()  # settings that the budget left no time for
    next_step: str = ""
    gpu_probe: str | None = None
    repairs: tuple[str, ...] = ()
    environment: str = ""
    notes: tuple[str, ...] = ()  # how the environment was chosen
    seconds: float = 0
    fixed_in: str | None = None
    minimal_script: str | None = None
