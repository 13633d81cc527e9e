"""A side job that makes a queue's round trip, for `repro doctor`."""

import secrets
import time
from contextlib import suppress
from socket import gethostname

from workers.broker import make_celery, wake
from workers.job import Ending, Job, Stage, make_side_job
from workers.store import JobStore, LeaseLostError

ANSWER_SECONDS = 600
POLL_SECONDS = 0.05


def ping(store: JobStore, queue: str, seconds: float) -> str | None:
    """The host of the worker that answered, or None. A worker answers only if its runner does."""
    job = make_side_job(Stage.PING, queue, secrets.token_hex(8))
    store.add(job)
    with make_celery(store.settings) as celery:
        wake(celery, queue)
    deadline = time.monotonic() + seconds
    while (host := store.board.read(job.id)) is None and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    if host is None and (unanswered := store.seize(job.id)):
        with suppress(LeaseLostError):
            store.finish(unanswered, Ending.CANCELLED)
    return host


def answer_ping(store: JobStore, job: Job) -> None:
    store.board.put(job.id, gethostname(), ANSWER_SECONDS)
    store.finish(job, Ending.ANSWERED)
