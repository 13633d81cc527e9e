"""Runs one stage of one job under a lease. Retries, attempts, timing and logging all live here."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from redis import RedisError

from bot.errors import PermanentError, RetryableError
from workers.job import Ending, Job
from workers.seal import BrokenSealError
from workers.store import JobStore, LeaseLostError

log = logging.getLogger(__name__)

BEATS_PER_LEASE = 4
MAX_WAIT_SECONDS = 15 * 60
MAX_RETRIES = 100  # with the default waits, about a day of GitHub being down


class Stages(Protocol):
    """What one kind of worker does with a job. Both methods end by advancing or finishing it."""

    def run(self, job: Job) -> None: ...

    def give_up(self, job: Job) -> None:
        """The job has used up its attempts, so running it again would probably crash again."""


def run_next_job(store: JobStore, queue: str, stages: Stages) -> bool:
    """False if no job was due. If this process or Redis fails midway, the lease runs out and the stage runs again."""
    job = store.claim(queue)
    if job is None:
        return False
    log.info("job %s: %s for %s, attempt %d", job.id, job.stage, job.subject, job.attempts)
    started = time.monotonic()
    try:
        with _heartbeat(store, job):
            _run_stage(store, job, stages)
    except LeaseLostError:
        log.warning("job %s: dropped, since its lease has passed to another worker", job.id)
    store.note_stage_time(job.stage, time.monotonic() - started)
    return True


def _run_stage(store: JobStore, job: Job, stages: Stages) -> None:
    wait = min(store.settings.repro_retry_seconds * 2**job.retries, MAX_WAIT_SECONDS)
    try:
        if job.attempts > store.settings.repro_max_attempts:
            log.error("job %s: giving up on %s", job.id, job.stage)
            stages.give_up(job)
        else:
            stages.run(job)
    except (LeaseLostError, RedisError):
        raise
    except (PermanentError, BrokenSealError, RetryableError) as error:
        if isinstance(error, RetryableError) and job.retries < MAX_RETRIES:
            wait = max(wait, error.wait_seconds)
            log.warning("job %s: %s; trying again in %.0f s", job.id, error, wait)
            store.postpone(job, wait, str(error), crashed=False)
        else:
            log.error("job %s: %s", job.id, error)
            store.finish(job, Ending.FAILED, str(error))
    except Exception as error:
        log.exception("job %s: %s crashed", job.id, job.stage)
        store.postpone(job, wait, f"{job.stage} raised {type(error).__name__}", crashed=True)


@contextmanager
def _heartbeat(store: JobStore, job: Job) -> Iterator[None]:
    stopped = threading.Event()

    def beat() -> None:
        while not stopped.wait(store.settings.repro_lease_seconds / BEATS_PER_LEASE):
            try:
                store.renew(job)
            except LeaseLostError:
                return
            except RedisError as error:
                log.warning("job %s: could not renew its lease (%s)", job.id, type(error).__name__)

    thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
