"""The result of a comparison. Stored with each job: add optional fields only."""

from enum import StrEnum

from repro.values import Value
from repro.verdict import Outcome, Row, State, Verdict


class Change(StrEnum):
    """Worst first: the first that any test gives stands for them all."""

    NEWLY_BROKEN = "newly-broken"
    STILL_FAILING = "still-failing"
    FAILING = "failing"  # of one side alone, like PASSING
    CANNOT_TELL = "cannot-tell"
    FIXED = "fixed"
    NO_CHANGE = "no-change"
    PASSING = "passing"


class Count(Value):
    """One side under one setting."""

    runs: int = 0
    failures: int = 0
    result: str = ""  # a typical failure or figure; with no runs, what kept them from counting
    failing_seeds: tuple[int, ...] = ()


class Line(Value):
    setting: str
    head: Count
    base: Count | None = None
    test: str = ""
    emulated: bool = False
    p_value: float | None = None  # two-sided, corrected for the number of settings; None where nothing varies


class Comparison(Value):
    """Every string is plain text that may quote a script or a commit. Backticks mark code; renderers escape."""

    change: Change
    summary: str
    head: str = ""
    base: str | None = None
    reproduction: str = ""  # what was run, as in "the script in the comment"
    method: str = ""  # how the commits became environments
    lines: tuple[Line, ...] = ()
    findings: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    script: str | None = None
    framework: str | None = None
    ran_version: str | None = None

    def as_verdict(self) -> Verdict:
        """The same in a triage's terms: whether the symptom showed on any side."""
        rows = tuple(
            Row(
                setting=", ".join(filter(None, [side, line.test, line.setting])),
                state=State.SHOWS if count.failures else State.ABSENT if count.runs else State.FAILED,
                runs=count.runs,
                showed=count.failures,
                result=count.result,
                emulated=line.emulated,
            )
            for line in self.lines
            for side, count in (("base", line.base), ("head" if self.base else "", line.head))
            if count
        )
        return Verdict(
            outcome=self._outcome(rows),
            summary=self.summary,
            matrix=rows,
            **self.model_dump(include={"framework", "ran_version", "script", "missing", "findings", "caveats"}),
        )

    def _outcome(self, rows: tuple[Row, ...]) -> Outcome:
        if self.change is Change.CANNOT_TELL:
            return Outcome.NEEDS_INFO if self.missing else Outcome.ERROR
        if self.change in (Change.NO_CHANGE, Change.PASSING):
            return Outcome.NOT_REPRODUCED
        return Outcome.REPRODUCED if any(row.showed and not row.emulated for row in rows) else Outcome.EMULATED


def worst(changes: list[Change]) -> Change:
    return min(changes, key=list(Change).index)
