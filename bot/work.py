"""What an experiment worker is given, does and returns. Nothing here names a destination or needs a secret."""

from contextlib import ExitStack
from enum import StrEnum
from typing import Literal, Self

from bot.file_store import FileStoreError, open_store
from bot.host_paths import without_host_paths
from repro.engine import Progress, triage_report
from repro.followup import explain_no_follow_up, follow_up
from repro.hardware.card import Card
from repro.hardware.confirm import confirm_on_gpu
from repro.intake.report import Report
from repro.options import Options
from repro.revisions.comparison import Comparison
from repro.revisions.request import Request
from repro.sandbox.protocol import Runner
from repro.values import Value
from repro.verdict import Outcome, Verdict


class Step(StrEnum):
    FIRST = "first"
    FOLLOW_UP = "follow-up"  # other releases, a smaller script and a regression test
    GPU = "gpu"


class Work(Value):
    report: Report
    options: Options = Options()
    step: Step = Step.FIRST
    earlier: Verdict | None = None  # the posted answer, which a later step adds to
    follow_up_seconds: float | None = None  # in place of the options' budget
    files: dict[str, str] = {}  # the report's, as a manifest of the file store
    caveats: tuple[str, ...] = ()  # from before the experiment
    revisions: Request | None = None  # compare commits, in place of a triage
    archives: dict[str, str] = {}  # theirs, as a manifest

    @property
    def queue(self) -> Literal["cpu", "gpu"]:
        return "gpu" if self.step is Step.GPU else "cpu"

    @property
    def digests(self) -> frozenset[str]:
        """All that it needs from the file store."""
        return frozenset([*self.files.values(), *self.archives.values()])


class Result(Value):
    """Comes from a worker that handles strangers' code: data to be rendered, and never Markdown."""

    verdict: Verdict
    comparison: Comparison | None = None

    @classmethod
    def failure(cls, reason: str) -> Self:
        return cls(verdict=Verdict(outcome=Outcome.ERROR, summary=reason))

    @property
    def outcome(self) -> str:
        """One of a few fixed words, for logs and metrics."""
        return self.verdict.outcome.value


def perform(work: Work, progress: Progress, runner: Runner | None = None, card: Card | None = None) -> Result:
    """`progress` raises when the work is no longer wanted. `card` is the one that the runner has."""
    with ExitStack() as stack:
        try:
            files = stack.enter_context(open_store().staged(work.files)) if work.files else None
            archives = stack.enter_context(open_store().staged(work.archives)) if work.archives else None
        except FileStoreError as error:
            return Result.failure(str(error))
        options = work.options.model_copy(update={"files": files})
        if work.revisions and archives:
            from repro.revisions.compare import compare_revisions  # slow to import, and only for commits

            found = compare_revisions(work.report, work.revisions, archives, options, runner=runner, progress=progress)
            comparison = found.model_copy(update={"caveats": work.caveats + found.caveats})
            result = Result(verdict=comparison.as_verdict(), comparison=comparison)
        else:
            result = Result(verdict=_take_step(work, options, progress, runner, card))
    return without_host_paths(result)


def _take_step(work: Work, options: Options, progress: Progress, runner: Runner | None, card: Card | None) -> Verdict:
    if work.earlier is None:
        verdict = triage_report(work.report, options, runner=runner, progress=progress)
        return explain_no_follow_up(verdict.model_copy(update={"caveats": work.caveats + verdict.caveats}), options)
    if work.step is Step.FOLLOW_UP:
        options = options.model_copy(update={"seconds": work.follow_up_seconds or options.seconds})
        return follow_up(work.report, work.earlier, options, runner=runner, progress=progress)
    if card is None:
        return Verdict(outcome=Outcome.ERROR, summary="The worker has no GPU.")
    progress(f"Running on {card.name}")
    return confirm_on_gpu(work.report, work.earlier, card, options, runner=runner, progress=progress)
