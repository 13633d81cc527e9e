"""What an experiment worker is given, does and returns. Nothing here names a destination or needs a secret."""

from collections.abc import Callable
from typing import Literal, Self

from repro.engine import triage_report
from repro.intake.report import Report
from repro.options import Options
from repro.sandbox.protocol import Runner
from repro.values import Value
from repro.verdict import Outcome, Verdict


class Work(Value):
    report: Report
    options: Options = Options()
    queue: Literal["cpu", "gpu"] = "cpu"


class Result(Value):
    """Comes from a worker that handles strangers' code: data to be rendered, and never Markdown."""

    verdict: Verdict

    @classmethod
    def failure(cls, reason: str) -> Self:
        return cls(verdict=Verdict(outcome=Outcome.ERROR, summary=reason))

    @property
    def outcome(self) -> str:
        """One of a few fixed words, for logs and metrics."""
        return self.verdict.outcome.value


def perform(work: Work, progress: Callable[[str], None], runner: Runner | None = None) -> Result:
    """`progress` raises when the work is no longer wanted."""
    return Result(verdict=triage_report(work.report, work.options, runner=runner, progress=progress))
