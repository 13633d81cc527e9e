"""Plans for issues and pull requests that nobody asked the bot about. Nothing is written to GitHub."""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from urllib.parse import urlsplit

from bot.arguments import Arguments
from bot.attachment_hosts import GitHubHosts
from bot.client import Client
from bot.config_file import fetch_config
from bot.errors import PermanentError
from bot.events import read_issue
from bot.plan import Plan
from bot.planning import make_plan
from bot.pulls import fetch_pull
from bot.reports import Telling, follow_ups
from bot.trigger import Issue
from bot.work import Work
from repro.verdict import Outcome

_PAGE = re.compile(r"/([\w.-]+/[\w.-]+)/(?:issues|pull)/([0-9]{1,9})(?:/\w*)?/?", re.ASCII)


def read_url(url: str, api_url: str) -> tuple[str, int]:
    """The repository and the number. Requests go to `api_url` alone, so a page of another GitHub is refused."""
    try:
        parts = urlsplit(url)
        match = _PAGE.fullmatch(parts.path)
    except ValueError:
        match = None
    if not match:
        raise PermanentError("it is not the address of an issue or a pull request")
    if parts.netloc.lower().removeprefix("www.") != GitHubHosts(api_url).web and not _is_tunnel(api_url):
        raise PermanentError("it is not on the GitHub that GITHUB_API_URL names")
    return match[1], int(match[2])


class Preview:
    """Fails with the errors of bot.errors, or with ConfigError."""

    def __init__(self, client: Client, repository: str) -> None:
        self._client = client
        self._name = repository
        self._installation = client.find_installation(repository)
        with client.open_repository(repository, self._installation) as opened:
            self._config = fetch_config(opened)

    def fetch_issue(self, number: int) -> Issue:
        with self._client.open_repository(self._name, self._installation) as repository:
            return read_issue(self._name, repository.get(f"issues/{number}"))

    def recent_issues(self, limit: int) -> list[Issue]:
        """Newest first, open or closed."""
        with self._client.open_repository(self._name, self._installation) as repository:
            listed: Iterator[Issue] = (read_issue(self._name, each) for each in repository.walk("issues", state="all"))
            return list(islice((issue for issue in listed if not issue.is_pull_request), limit))

    def plan(self, issue: Issue) -> tuple[Plan, Work]:
        with self._client.open_repository(self._name, self._installation) as repository:
            pull = fetch_pull(repository, issue.number) if issue.is_pull_request else None
            said = {} if pull else follow_ups(issue, repository.issue(issue.number).get_comments())
            telling = Telling(issue, tuple(said.values()))
            plan = make_plan(telling, Arguments(), repository, self._config, pull)
        if plan.work:
            return plan, plan.work
        if pull or plan.outcome is Outcome.ERROR:
            raise PermanentError(plan.notice.replace("**", ""))
        return plan, Work(report=telling.parse())  # where the bot would only ask for a script, a verdict says so too


def _is_tunnel(api_url: str) -> bool:
    """An address on this machine says nothing of which GitHub is behind it."""
    host = urlsplit(api_url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
