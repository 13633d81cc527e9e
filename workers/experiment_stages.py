"""The stage of an experiment worker. It holds no GitHub secret, and hands back only a typed result."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from socket import gethostname

from redis import RedisError

from bot.file_store import open_store
from bot.work import Result, Work, perform
from repro.hardware.card import Card
from repro.sandbox.opening import open_runner
from repro.sandbox.protocol import Runner, RunRequest, RunResult, SandboxUnavailableError
from repro.sandbox.remote import check_runner
from workers.asking import answer
from workers.job import GITHUB_QUEUE, Ending, Job, Stage, make_progress_job
from workers.parcels import fetch_missing
from workers.store import JobStore

log = logging.getLogger(__name__)


class _CancelledError(Exception):
    """Raised through the engine, to stop it between runs."""


@dataclass(frozen=True)
class ExperimentStages:
    store: JobStore
    card: Card | None = None  # a GPU worker's

    def run(self, job: Job) -> None:
        if job.stage is Stage.PING:
            answer(self.store, job, gethostname())
            return
        result = None
        if not self.store.is_cancelled(job):
            with suppress(_CancelledError):
                result = self._perform(job)
        # Asked again because the engine may have turned the interruption into an `error` verdict.
        if result is None or _is_unwanted(self.store, job):
            self.store.finish(job, job.outcome or Ending.CANCELLED)
        else:
            hand_over(self.store, job, result)

    def give_up(self, job: Job) -> None:
        reason = f"The bot's worker failed on this report {job.attempts - 1} times, so the bot gave up."
        hand_over(self.store, job, Result.failure(reason))

    def is_ready(self) -> bool:
        try:
            if socket := self.store.settings.repro_runner_socket:
                check_runner(socket)
        except SandboxUnavailableError as error:
            log.warning("taking no job: %s", error)
            return False
        return True

    def tend(self) -> None:
        """An experiment worker has no chores."""

    def _perform(self, job: Job) -> Result:
        work = Work.model_validate_json(job.work)
        fetch_missing(self.store, open_store(), work.digests)
        with open_runner(self.store.settings.repro_runner_socket) as runner:
            watched = _WatchedRunner(runner)
            result = perform(work, _Progress(self.store, job), watched, self.card)
        if watched.loss:  # the engine has made a verdict of it, but a runner that is restarting deserves another try
            raise watched.loss
        return result


def hand_over(store: JobStore, job: Job, result: Result, **fields: str) -> None:
    store.advance(job, Stage.PUBLISH, GITHUB_QUEUE, result=result.model_dump_json(), **fields)


def _is_unwanted(store: JobStore, job: Job) -> bool:
    """An experiment need not end, or lose its result, because Redis is restarting."""
    try:
        return store.is_cancelled(job)
    except RedisError:
        return False


class _WatchedRunner:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.loss: SandboxUnavailableError | None = None

    def run(self, request: RunRequest) -> RunResult:
        try:
            return self._runner.run(request)
        except SandboxUnavailableError as error:
            self.loss = error
            raise

    def close(self) -> None:
        self._runner.close()


class _Progress:
    """Stops an experiment that is no longer wanted, and has the steps of a long one shown."""

    def __init__(self, store: JobStore, job: Job) -> None:
        self._store = store
        self._job = job
        self._last_shown = time.monotonic()

    def __call__(self, step: str) -> None:
        if _is_unwanted(self._store, self._job):
            raise _CancelledError
        # A follow-up shows none, since the comment already holds an answer.
        is_due = time.monotonic() - self._last_shown >= self._store.settings.repro_progress_seconds
        if is_due and not self._job.follow_ups:
            self._last_shown = time.monotonic()
            with suppress(RedisError):
                self._store.add(make_progress_job(self._job, step))
