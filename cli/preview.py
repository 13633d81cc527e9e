"""Reads issues and pull requests for the commands that post nothing. Import it lazily: it loads PyGithub."""

from collections.abc import Iterator
from contextlib import contextmanager

from bot.client import Client
from bot.config_file import ConfigError
from bot.errors import PermanentError, RetryableError
from bot.plan import Plan
from bot.preview import Preview, read_url
from bot.settings import ApiSettings, SettingsError
from bot.work import Work
from cli.env_file import load_env_file
from cli.output import refuse
from repro.render.escaping import printable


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
    load_env_file()
    return ApiSettings.load()


def plan_url(url: str) -> tuple[Plan, Work]:
    with reading(url):
        settings = load_settings()
        repository, number = read_url(url, settings.github_api_url)
        preview = Preview(Client(settings), repository)
        return preview.plan(preview.fetch_issue(number))
