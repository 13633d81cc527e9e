"""The stage of an experiment worker. It holds no GitHub secret, and hands back only a typed result."""

import time
from contextlib import suppress
from dataclasses import dataclass

from redis import RedisError

from bot.work import Result, Work, perform
from workers.job import GITHUB_QUEUE, Ending, Job, Stage, make_progress_job
from workers.store import JobStore


class _CancelledError(Exception):
    """Raised through the engine, to stop it between runs."""


@dataclass(frozen=True)
class ExperimentStages:
    store: JobStore

    def run(self, job: Job) -> None:
        result = None
        if not self.store.is_cancelled(job):
            with suppress(_CancelledError):
                result = perform(Work.model_validate_json(job.work), _Progress(self.store, job))
        # Asked again because the engine may have turned the interruption into an `error` verdict.
        if result is None or self.store.is_cancelled(job):
            self.store.finish(job, Ending.CANCELLED)
        else:
            self._hand_over(job, result)

    def give_up(self, job: Job) -> None:
        reason = f"The bot's worker failed on this report {job.attempts - 1} times, so the bot gave up."
        self._hand_over(job, Result.failure(reason))

    def _hand_over(self, job: Job, result: Result) -> None:
        self.store.advance(job, Stage.PUBLISH, GITHUB_QUEUE, result=result.model_dump_json())


class _Progress:
    """Stops an experiment that is no longer wanted, and has the steps of a long one shown."""

    def __init__(self, store: JobStore, job: Job) -> None:
        self._store = store
        self._job = job
        self._last_shown = time.monotonic()

    def __call__(self, step: str) -> None:
        with suppress(RedisError):  # an experiment need not end because Redis is restarting
            self._store.renew(self._job)
            if self._store.is_cancelled(self._job):
                raise _CancelledError
            if time.monotonic() - self._last_shown >= self._store.settings.repro_progress_seconds:
                self._last_shown = time.monotonic()
                self._store.add(make_progress_job(self._job, step))
