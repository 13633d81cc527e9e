"""Takes the bot's steps in this process, and gives the answer in each form. Import it lazily: it loads the engine."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console, RenderableType
from rich.text import Text

from bot.follow_ups import next_work, with_earlier_answer
from bot.plan import Plan
from bot.rendering import render
from bot.work import Result, Step, Work, perform
from repro.engine import Progress
from repro.hardware.card import visible_card
from repro.render.escaping import printable
from repro.render.terminal import render_terminal
from repro.sandbox.local import LocalRunner


def triage(work: Work, progress: Progress) -> Result:
    with LocalRunner() as runner:  # one for all steps, so that the framework is imported once
        result, card = perform(work, progress, runner), None
        while following := next_work(work, result.verdict):
            if following.step is Step.GPU and not (card := visible_card()):
                break
            work, result = following, with_earlier_answer(following, perform(following, progress, runner, card))
        return result


@dataclass(frozen=True)
class Answer:
    plan: Plan
    result: Result

    def as_comment(self) -> str:
        return render(self.plan, self.result)

    def as_json(self) -> str:
        """The verdict's fields and, for a pull request, `comparison`."""
        fields = json.loads(self.result.model_dump_json())
        extra = {"comparison": fields["comparison"]} if fields["comparison"] else {}
        return json.dumps(fields["verdict"] | extra, indent=2, ensure_ascii=False)

    def for_terminal(self) -> RenderableType:
        if self.result.comparison is None:
            return render_terminal(self.result.verdict)
        from rich.markdown import Markdown  # slow to import

        return Markdown(self.as_comment())


@contextmanager
def showing_progress() -> Iterator[Progress]:
    errors = Console(stderr=True, soft_wrap=True)
    with errors.status("Starting") as status:
        show = status.update if errors.is_terminal else errors.print
        yield lambda step: show(Text(printable(step)))
