"""Runs one stage of one job under a lease. Retries, attempts, timing and logging all live here."""

import logging
import time
from typing import Protocol

from redis import RedisError

from bot.errors import PermanentError, RetryableError
from workers.heartbeat import Shift, heartbeat
from workers.job import Ending, Job
from workers.logs import about
from workers.seal import BrokenSealError
from workers.store import JobStore, LeaseLostError

log = logging.getLogger(__name__)

MAX_WAIT_SECONDS = 15 * 60
MAX_RETRIES = 100  # with the default waits, about a day of GitHub being down


class Stages(Protocol):
    """What one kind of worker does with a job. `run` and `give_up` end by advancing or finishing it."""

    def run(self, job: Job) -> None: ...

    def give_up(self, job: Job) -> None:
        """The job has used up its attempts, so running it again would probably crash again."""

    def is_ready(self) -> bool:
        """False while a job would fail through no fault of its own."""

    def tend(self) -> None:
        """Called at each sweep, also while a job runs, and in another process. It must be quick."""


def run_next_job(store: JobStore, queue: str, stages: Stages, shift: Shift | None = None) -> bool:
    """False if no job was due. If this process or Redis fails midway, the lease runs out and the stage runs again."""
    job = store.claim(queue)
    if job is None:
        return False
    started = time.monotonic()
    with about(job):
        log.info("began attempt %d", job.attempts)
        try:
            with heartbeat(store, job, shift or Shift()):
                _run_stage(store, job, stages)
        except LeaseLostError:
            log.warning("dropped, since its lease has passed on")
        seconds = time.monotonic() - started
        log.info("ended after %.2f s", seconds)
    store.board.note_stage_time(job.stage, seconds)
    return True


def _run_stage(store: JobStore, job: Job, stages: Stages) -> None:
    wait = min(store.settings.repro_retry_seconds * 2**job.retries, MAX_WAIT_SECONDS)
    try:
        if job.attempts <= store.settings.repro_max_attempts:
            stages.run(job)
        elif job.is_side_job:
            store.finish(job, Ending.FAILED)
        else:
            log.error("giving up")
            stages.give_up(job)
    except (LeaseLostError, RedisError):
        raise
    except (PermanentError, BrokenSealError, RetryableError) as error:
        if isinstance(error, RetryableError) and job.retries < MAX_RETRIES:
            wait = max(wait, error.wait_seconds)
            log.warning("%s; trying again in %.0f s", error, wait)
            store.postpone(job, wait, str(error), crashed=False)
        else:
            log.error("%s", error)
            store.finish(job, Ending.FAILED, str(error))
    except Exception as error:
        log.exception("crashed")
        store.postpone(job, wait, f"{job.stage} raised {type(error).__name__}", crashed=True)
