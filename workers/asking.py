"""Side jobs that carry a question to a queue's worker, and its answer back."""

import secrets
import time
from contextlib import suppress

from workers.broker import make_celery, wake
from workers.job import Ending, Job, Stage, make_side_job
from workers.store import JobStore, LeaseLostError

ANSWER_SECONDS = 60  # how long an answer waits for one who has stopped listening
POLL_SECONDS = 0.05


def ask(store: JobStore, queue: str, stage: Stage, question: str = "", *, seconds: float) -> str | None:
    """None if no worker answered in time."""
    job = make_side_job(stage, queue, secrets.token_hex(8)).model_copy(update={"work": question})
    store.add(job)
    with make_celery(store.settings) as celery:
        wake(celery, queue)
    deadline = time.monotonic() + seconds
    while (text := store.board.take(job.id)) is None and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    if text is None and (unanswered := store.seize(job.id)):
        with suppress(LeaseLostError):
            store.finish(unanswered, Ending.CANCELLED)
    return text


def answer(store: JobStore, job: Job, text: str) -> None:
    store.board.put(job.id, text, ANSWER_SECONDS)
    store.finish(job, Ending.ANSWERED)
