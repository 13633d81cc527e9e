"""Asks GitHub to send again the deliveries that failed while the bot was down. It never does so by itself."""

import logging
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus

from github import GithubException
from github.Requester import Requester
from pydantic import AwareDatetime, BaseModel

from bot.client import Client, raise_if_retryable, walk_pages
from bot.manifest import EVENTS

log = logging.getLogger(__name__)

REACH_SECONDS = 3 * 24 * 60 * 60  # GitHub sends nothing older again
OVERLAP_SECONDS = 15 * 60  # a delivery may enter the list late, and our clock may differ from GitHub's
FIRST_WAIT_SECONDS = 60  # after a redelivery that failed too; it doubles with each
MAX_REQUESTS = 60  # in one look, since other jobs wait meanwhile
MAX_LISTED = 20_000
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
    client: Client, since: float, is_stored: Callable[[str], bool], note_request: Callable[[], None]
) -> float:
    """Looks at the deliveries after `since`, and returns the `since` for the next look."""
    now = time.time()
    with client.open_app() as app:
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


def _list_attempts(app: Requester, since: float) -> Iterator[Attempt]:
    """Newest first. GitHub's own filter for failures is not known to include timeouts."""
    for count, entry in enumerate(walk_pages(app, "/app/hook/deliveries"), 1):
        attempt = Attempt.model_validate(entry)
        if attempt.time < since:
            return
        yield attempt
        if count == MAX_LISTED:
            log.warning("only the newest %d deliveries were read", count)
            return


def _is_due(attempts: list[Attempt], now: float) -> bool:
    repeats = len(attempts) - 1
    return not repeats or now - attempts[0].time >= FIRST_WAIT_SECONDS << (repeats - 1)


def _ask_again(app: Requester, attempt: Attempt) -> bool:
    try:
        app.requestJsonAndCheck("POST", f"/app/hook/deliveries/{attempt.id}/attempts")
    except GithubException as error:
        raise_if_retryable(error)
        log.warning("GitHub refused with %s to send delivery %s again", error.status, attempt.guid)
        return False
    log.info("asked GitHub to send delivery %s again", attempt.guid)
    return True
