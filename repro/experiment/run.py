"""One run of the script, read from the probe's untrusted records."""

import contextlib
import math
from collections.abc import Iterable
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, JsonValue, ValidationError

from repro.experiment.cell import Cell
from repro.sandbox.protocol import Ending, RunResult
from repro.values import Value

Name = Annotated[str, AfterValidator(lambda text: text[:80])]
Sentence = Annotated[str, AfterValidator(lambda text: text[:300])]
# Containers compare by identity first, so with one NaN object two runs that compared the same NaN are equal.
Number = Annotated[float, AfterValidator(lambda value: math.nan if math.isnan(value) else value)]
FloatType = Literal["bfloat16", "float16", "float32", "float64"]
ROUNDOFF: dict[str, float] = {"bfloat16": 2.0**-8, "float16": 2.0**-11, "float32": 2.0**-24, "float64": 2.0**-53}
FAULTS = ("range", "wrong", "unwritten")
MARGIN = 10
NEVER_MARGINAL = 0.1  # ten times the bound of bfloat16 is more than this
STDERR_TAIL_CHARS = 2000
Record = TypeVar("Record", bound=Value)


class Output(Value):
    line: int
    top: int  # the line, at the script's top level, that led to it
    text: str
    gaps: int = 0  # how many of the values that it shows are results of a comparison
    not_finite: bool = False  # it shows how many values are NaN or inf, or whether any is


class Comparison(Value):
    line: int
    index: int
    dtype: FloatType
    gap: Number
    scale: Number
    left: tuple[Number, ...]
    right: tuple[Number, ...]
    folded: tuple[tuple[Number, ...], ...] = ()  # signed sums of each side, where `left` and `right` are samples

    @property
    def relative_gap(self) -> float:
        return self.gap / self.scale if self.scale else self.gap


class Failure(Value):
    type: Name
    message: str
    line: int | None = None
    operator: Name | None = None
    function: Name | None = None  # the library's, which the script had called


class Check(Value):
    """The worst that the audit found for one operator on one line."""

    operator: Name
    line: int
    phase: Literal["forward", "backward", "graph"]
    status: Literal["ok", "unchecked", "underflow", "not-finite", "stalled", "range", "wrong", "unwritten", "varies"]
    dtype: FloatType
    shapes: tuple[tuple[int, ...], ...] = ()
    error: float = 0
    lost_share: float = 0  # of the result's elements, where they underflow
    allowed: float = 0
    overall: float | None = None  # the error against the whole result's size, where `error` is one element's
    against: Name = ""
    wrong_in_float64: bool = False
    derivative: Name = ""  # which one was checked, if not the plain gradient
    by_position: Name = ""  # what equal inputs gave in the vector loop, and in the scalar one
    odd_inputs: bool = False  # they hold NaN or inf
    program: bool = False  # its formula loses digits: a kernel of the script's own, or a tiny result beside 1
    residue: bool = False  # its result should cancel to zero, which another kernel may hit by luck
    past_edge: bool = False  # its NaN comes from an input that is outside its domain by a few roundoffs
    result_fits: bool = False  # only a value on the way left the type's range
    can_mend: bool = False  # a run can go on with the reference's result in its place
    discarded: bool = False  # what it had put out of range was thrown away, as the other branch of a `where`

    @property
    def is_marginal(self) -> bool:
        """Only just out of bounds, or only in its smallest elements, as a library's fast `tanh` may be."""
        return self.status == "wrong" and (self.overall or self.error) < min(MARGIN * self.allowed, NEVER_MARGINAL)


def _standing(checks: tuple[Check, ...]) -> tuple[Check, ...]:
    excused = {(check.operator, check.line): at for at, check in enumerate(checks) if check.discarded}
    return tuple(
        check
        for at, check in enumerate(checks)
        if check.status != "range" or at > excused.get((check.operator, check.line), -1)
    )


class Site(Value):
    operator: Name
    line: int
    dtypes: tuple[Name, ...]
    gemm: bool
    posed: bool


class Trace(Value):
    sites: tuple[Site, ...] = ()
    features: tuple[Name, ...] = ()
    acted: dict[str, dict[Name, int]] = {}
    missed: tuple[Name, ...] = ()
    substitutions: tuple[Sentence, ...] = ()
    state: dict[str, Name] = {}

    @property
    def operators(self) -> set[str]:
        return {site.operator for site in self.sites}

    @property
    def posed_gemms(self) -> list[Site]:
        return [site for site in self.sites if site.gemm and site.posed]


class Run(Value):
    cell: Cell
    ending: Ending
    detail: str = ""
    seconds: float = 0
    peak_mb: float = 0
    outputs: tuple[Output, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    raised: Failure | None = None
    checks: tuple[Check, ...] = ()
    trace: Trace = Trace()
    stderr: str = ""

    @classmethod
    def from_result(cls, cell: Cell, result: RunResult) -> Self:
        return cls(
            cell=cell,
            ending=result.ending,
            detail=result.detail,
            seconds=result.seconds,
            peak_mb=result.peak_mb,
            outputs=_valid(Output, "output", result.records),
            comparisons=_valid(Comparison, "comparison", result.records),
            raised=next(iter(_valid(Failure, "raised", result.records)), None),
            checks=_standing(_valid(Check, "check", result.records)),
            trace=next(iter(_valid(Trace, "trace", result.records)), Trace()),
            stderr=result.stderr[-STDERR_TAIL_CHARS:],
        )

    def first_check(self, *statuses: str) -> Check | None:
        return next((check for check in self.checks if check.status in statuses), None)

    @property
    def measured(self) -> str | None:
        """What a measuring cell found."""
        return self.trace.state.get(self.cell.measure or "") or "".join(each.text for each in self.outputs) or None

    @property
    def fault(self) -> Check | None:
        """The first operator well out of bounds; else a graph; else an operator that is only just out."""
        # Once the script has made a NaN or inf, what later operators do with it is beside the point.
        made = next((at for at, check in enumerate(self.checks) if check.status in ("not-finite", "range")), math.inf)
        faults = [
            check
            for at, check in enumerate(self.checks)
            if check.status in FAULTS and not (check.odd_inputs and at > made and check.status != "range")
        ]
        return min(
            faults,
            key=lambda check: (check.is_marginal and check.phase != "graph", check.phase == "graph"),
            default=None,
        )

    @property
    def trouble(self) -> str:
        """Why the script did not reach its end; empty if it did."""
        if self.ending is not Ending.FINISHED:
            return ENDINGS[self.ending] + (f" ({self.detail})" if self.detail else "")
        if self.raised:
            return f"raised `{self.raised.type}: {headline(self.raised.message)}`"
        return ""


ENDINGS = {
    Ending.CRASHED: "crashed",
    Ending.TIME: "ran out of time",
    Ending.MEMORY: "ran out of memory",
    Ending.PROCESSES: "started too many processes",
    Ending.DISK: "wrote too much to disk",
    Ending.OUTPUT: "printed too much",
    Ending.NO_START: "could not start",
}


def headline(message: str, limit: int = 120) -> str:
    """The line of an error's message that says what is wrong, without the frames around it."""
    lines = [line.strip() for line in message.split("Stack trace")[0].splitlines()]
    said = [line for line in lines if line and not line.startswith(("Traceback", "File ", "[bt]"))]
    line = next((line for line in said if not line.endswith(" raised:")), "")
    line = line.replace("`", "'")
    return line if len(line) <= limit else "…" + line[-limit:]


def _valid(model: type[Record], kind: str, records: Iterable[dict[str, JsonValue]]) -> tuple[Record, ...]:
    found = []
    for record in records:
        if record.get("kind") == kind:
            with contextlib.suppress(ValidationError):
                found.append(model.model_validate(record))
    return tuple(found)
