"""The steps of `repro run`, in the bot's order. Import it lazily: it loads the engine."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType
from rich.text import Text

from cli.source import refuse
from repro.engine import Progress, triage_report
from repro.followup import follow_up
from repro.hardware.card import visible_card
from repro.hardware.confirm import confirm_on_gpu, wants_gpu
from repro.intake.report import Report
from repro.options import Options
from repro.render.escaping import printable
from repro.render.markdown import render_comment
from repro.render.terminal import render_terminal
from repro.sandbox.local import LocalRunner
from repro.sandbox.protocol import Runner
from repro.verdict import Verdict

if TYPE_CHECKING:
    from cli.preview import Previewed


@dataclass(frozen=True)
class Further:
    """The options that change for the follow-up."""

    bisect: bool
    minimize: bool
    newest: bool
    seconds: float


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    compared: "Previewed | None" = None  # a pull request's two sides

    @property
    def comment(self) -> str:
        return self.compared.comment if self.compared else render_comment(self.verdict)

    def as_json(self) -> str:
        return self.compared.as_json() if self.compared else self.verdict.model_dump_json(indent=2)

    def for_terminal(self) -> RenderableType:
        return self.compared.for_terminal() if self.compared else render_terminal(self.verdict)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    errors = Console(stderr=True, soft_wrap=True)
    with errors.status("Starting") as status:
        show = status.update if errors.is_terminal else errors.print
        yield lambda step: show(Text(printable(step)))


def triage(report: Report, options: Options, further: Further, progress: Progress) -> Answer:
    with LocalRunner() as runner:  # one for all steps, so that the framework is imported once
        verdict = triage_report(report, options, runner=runner, progress=progress)
        return Answer(_continued(report, verdict, options, further, runner, progress))


def triage_url(url: str, options: Options, further: Further, progress: Progress) -> Answer:
    """Options that differ from their defaults replace the repository's."""
    from bot.work import open_store
    from cli.preview import plan_url, run_plan

    plan, work = plan_url(url)
    if work.revisions and (further.bisect or further.minimize):
        refuse("--bisect and --minimize need a report, and this is a pull request")
    options = work.options.model_copy(update=options.model_dump(exclude_defaults=True))
    first = run_plan(plan, work.model_copy(update={"options": options}), progress)
    verdict = first.result.verdict
    if work.revisions:
        return Answer(verdict, first)
    with ExitStack() as stack:
        if work.files and verdict.matrix:
            options = options.model_copy(update={"files": stack.enter_context(open_store().staged(work.files))})
        runner = stack.enter_context(LocalRunner())
        return Answer(_continued(work.report, verdict, options, further, runner, progress))


def _continued(
    report: Report, verdict: Verdict, options: Options, further: Further, runner: Runner, progress: Progress
) -> Verdict:
    # The follow-up runs on the CPU, so it starts from the CPU's verdict.
    verdict = follow_up(report, verdict, options.model_copy(update=asdict(further)), runner=runner, progress=progress)
    if wants_gpu(report, verdict, options) and (card := visible_card()):
        progress(f"Running on {card.name}")
        verdict = confirm_on_gpu(report, verdict, card, options, runner=runner, progress=progress)
    return verdict
