"""What the bot would say on an issue or a pull request, with nothing posted. Import it lazily: it loads the engine."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dotenv import load_dotenv
from rich.console import RenderableType
from rich.markdown import Markdown

from bot.client import Client
from bot.config_file import ConfigError
from bot.errors import PermanentError, RetryableError
from bot.plan import Plan
from bot.preview import Preview, read_url
from bot.publishing import render
from bot.settings import ApiSettings, SettingsError
from bot.work import Result, Work, perform
from cli.source import refuse
from repro.render.escaping import printable
from repro.render.terminal import render_terminal


@dataclass(frozen=True)
class Previewed:
    result: Result
    comment: str

    def as_json(self) -> str:
        """The verdict's fields and, for a pull request, `comparison`."""
        fields = json.loads(self.result.model_dump_json())
        extra = {"comparison": fields["comparison"]} if fields["comparison"] else {}
        return json.dumps(fields["verdict"] | extra, indent=2)

    def for_terminal(self) -> RenderableType:
        return Markdown(self.comment) if self.result.comparison else render_terminal(self.result.verdict)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """A failure to read from GitHub ends the command with one line."""
    try:
        yield
    except RetryableError as error:
        wait = f"in {error.wait_seconds:.0f} s" if error.wait_seconds else "later"
        refuse(printable(f"cannot read {name}: {error}; try again {wait}"))
    except (PermanentError, ConfigError, SettingsError, OSError) as error:
        refuse(printable(f"cannot read {name}: {error}"))


def load_settings() -> ApiSettings:
    load_dotenv(".env", interpolate=False)
    return ApiSettings.load()


def plan_url(url: str) -> tuple[Plan, Work]:
    with reading(url):
        settings = load_settings()
        repository, number = read_url(url, settings.github_api_url)
        preview = Preview(Client(settings), repository)
        return preview.plan(preview.fetch_issue(number))


def run_plan(plan: Plan, work: Work, progress: Callable[[str], None]) -> Previewed:
    result = perform(work, progress)
    return Previewed(result, render(plan, result))
