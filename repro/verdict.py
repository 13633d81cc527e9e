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


class Standing(StrEnum):
    """What one release does with the script."""

    BAD = "bad"
    HIDDEN = "hidden"  # right by default, and the fault is still there on another path
    GOOD = "good"
    OTHER = "other"  # neither the symptom nor a result known to be right
    SKIPPED = "skipped"  # it could not be installed, or could not run the script


class Release(Value):
    version: str
    standing: Standing
    result: str = ""
    runs: int = 0


class Timeline(Value):
    releases: tuple[Release, ...]  # those that were tried, oldest first
    installable: tuple[str, ...]  # oldest first
    bisected: bool = False  # else only the newest was tried
    partial: bool = False
    # The faulty stretch around the release that ran, and the nearest good release on each side of it.
    good_before: str | None = None
    first_bad: str
    last_bad: str
    good_after: str | None = None
    confidence: float | None = None  # for an intermittent fault: that no good release was only lucky


class Reduction(Value):
    """How `minimal_script` came about."""

    lines_before: int
    lines_after: int
    candidates: int
    partial: bool = False
    checks: tuple[str, ...] = ()


class RegressionTest(Value):
    source: str
    tolerance: str  # why it is what it is
    fails_on: str  # for a corrected assertion, where the reporter's own fails
    passes_on: str | None  # None where no release and no setting is known to be right
    corrected: bool = False  # the result was right, and the reporter's check too strict


class RunOutput(Value):
    """The runs of one setting that printed the same."""

    setting: str
    state: State
    runs: int
    relative_gap: float | None = None
    text: str = ""


class OperatorCheck(Value):
    """One operator on one line, recomputed from its own inputs. Errors are relative to the result's size."""

    operator: str
    line: int
    phase: str
    status: str
    dtype: str
    error: float
    allowed: float
    against: str = ""
    result_fits: bool = False  # of a value out of range: it was only one on the way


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
    timeline: Timeline | None = None
    reduction: Reduction | None = None
    regression_test: RegressionTest | None = None
    follow_up_notes: tuple[str, ...] = ()  # why a step that was asked for gave nothing
    outputs: tuple[RunOutput, ...] = ()
    operator_checks: tuple[OperatorCheck, ...] = ()
