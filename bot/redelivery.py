"""Asks GitHub to send again the deliveries that failed while the bot was down. It never does so by itself."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

import requests
from github import Auth, GithubException, GithubIntegration
from github.Requester import Requester
from pydantic import AwareDatetime, BaseModel

from bot.client import classify
from bot.errors import PermanentError, RetryableError
from bot.manifest import EVENTS
from bot.settings import GitHubSettings

log = logging.getLogger(__name__)

REACH_SECONDS = 3 * 24 * 60 * 60  # GitHub sends nothing older again
OVERLAP_SECONDS = 15 * 60  # a delivery may enter the list late, and our clock may differ from GitHub's
FIRST_WAIT_SECONDS = 60  # after a redelivery that failed too; it doubles with each
MAX_REQUESTS = 60  # in one look, since other jobs wait meanwhile
MAX_PAGES = 200
HOPELESS_STATUSES = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


class Attempt(BaseModel):
    id: int
    guid: str  # the same in every attempt at one delivery
    delivered_at: AwareDatetime
    status_code: int | None = None  # 0 if nothing answered
    event: str

    @property
    def time(self) -> float:
        return self.delivered_at.timestamp()

    @property
    def is_final(self) -> bool:
        return (self.status_code or 0) // 100 == 2 or self.status_code in HOPELESS_STATUSES


def redeliver_missed(
    settings: GitHubSettings, since: float, is_stored: Callable[[str], bool], note_request: Callable[[], None]
) -> float:
    """Looks at the deliveries after `since`, and returns the `since` for the next look."""
    now = time.time()
    with as_app(settings) as app:
        deliveries: dict[str, list[Attempt]] = {}
        for attempt in _list_attempts(app, max(since, now - REACH_SECONDS)):
            if attempt.event in EVENTS:
                deliveries.setdefault(attempt.guid, []).append(attempt)
        missed = [
            attempts
            for guid, attempts in deliveries.items()
            if not any(attempt.is_final for attempt in attempts) and not is_stored(guid)
        ]
        missed.sort(key=lambda attempts: (attempts[-1].time, attempts[-1].id))
        for attempts in [attempts for attempts in missed if _is_due(attempts, now)][:MAX_REQUESTS]:
            if _ask_again(app, attempts[0]):
                note_request()
    return min([now - OVERLAP_SECONDS, *(attempts[-1].time for attempts in missed)])


@contextmanager
def as_app(settings: GitHubSettings) -> Iterator[Requester]:
    """Requests signed by the App itself. Failures within the block leave it as the errors of bot.errors."""
    if settings.github_app_id is None or settings.github_private_key_file is None:
        raise PermanentError("the bot is not set up as an App")
    integration = GithubIntegration(
        auth=Auth.AppAuth(settings.github_app_id, settings.github_private_key_file.read_text()),
        base_url=settings.github_api_url.rstrip("/"),
        timeout=settings.repro_github_timeout_seconds,
        user_agent="reprobot",
        retry=None,
        seconds_between_requests=None,
        seconds_between_writes=settings.repro_github_write_gap_seconds,
    )
    try:
        with integration:
            yield integration.requester
    except GithubException as error:
        raise classify(error) from error
    except requests.RequestException as error:
        raise RetryableError(f"no answer from GitHub ({type(error).__name__})") from error


def list_pages(app: Requester, path: str) -> Iterator[dict[str, Any]]:
    url: str | None = f"{path}?per_page=100"
    for _ in range(MAX_PAGES):
        if url is None:
            return
        headers, page = app.requestJsonAndCheck("GET", url)
        yield from page
        links = requests.utils.parse_header_links(headers.get("link", ""))
        url = next((link["url"] for link in links if link.get("rel") == "next"), None)
    log.warning("only the first %d pages of %s were read", MAX_PAGES, path)


def _list_attempts(app: Requester, since: float) -> Iterator[Attempt]:
    """Newest first. GitHub's own filter for failures is not known to include timeouts."""
    for entry in list_pages(app, "/app/hook/deliveries"):
        attempt = Attempt.model_validate(entry)
        if attempt.time < since:
            return
        yield attempt


def _is_due(attempts: list[Attempt], now: float) -> bool:
    repeats = len(attempts) - 1
    return not repeats or now - attempts[0].time >= FIRST_WAIT_SECONDS << (repeats - 1)


def _ask_again(app: Requester, attempt: Attempt) -> bool:
    try:
        app.requestJsonAndCheck("POST", f"/app/hook/deliveries/{attempt.id}/attempts")
    except GithubException as error:
        if isinstance(classify(error), RetryableError):
            raise
        log.warning("GitHub refused with %s to send delivery %s again", error.status, attempt.guid)
        return False
    log.info("asked GitHub to send delivery %s again", attempt.guid)
    return True
