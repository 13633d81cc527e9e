"""A Celery worker for one queue, with the sweeper on its timer."""

import logging
from socket import gethostname
from typing import Any

from celery import Celery, bootsteps
from kombu.exceptions import KombuError
from redis import RedisError

from workers.broker import TASK_NAME, make_celery, sweep
from workers.job import GITHUB_QUEUE, QUEUES
from workers.running import Stages, run_next_job
from workers.store import JobStore

log = logging.getLogger(__name__)

GITHUB_STAGE_SECONDS = 300  # a hung stage would keep its lease alive for ever, so Celery kills it


def run_worker(store: JobStore, queue: str, stages: Stages) -> int:
    """Serve the queue until told to stop, and return the exit status."""
    settings = store.settings
    celery = make_celery(settings)
    time_limit = GITHUB_STAGE_SECONDS if queue == GITHUB_QUEUE else settings.repro_job_seconds

    @celery.task(name=TASK_NAME, time_limit=time_limit, shared=False)
    def run_next() -> None:
        try:
            if run_next_job(store, queue, stages):
                for next_queue in QUEUES:
                    sweep(celery, store, next_queue)
        except (KombuError, RedisError) as error:
            log.warning("Redis is unavailable (%s); the sweeper will resume the work", type(error).__name__)

    celery.steps["consumer"].add(_make_sweeper(celery, store, queue))
    for chatty in ("celery.app.trace", "celery.worker.strategy"):  # two lines per wake-up, naming no job
        logging.getLogger(chatty).setLevel(logging.WARNING)
    worker = celery.Worker(
        hostname=f"{queue}@{gethostname()}",
        queues=[queue],
        concurrency=settings.repro_concurrency,
        loglevel="INFO",
        quiet=True,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


def _make_sweeper(celery: Celery, store: JobStore, queue: str) -> type[bootsteps.StartStopStep]:
    def tick() -> None:
        try:
            store.note_worker(queue)
            sweep(celery, store, queue)
        except (KombuError, RedisError) as error:
            log.warning("could not sweep queue %s (%s)", queue, type(error).__name__)

    class Sweeper(bootsteps.StartStopStep):
        """Runs only while the worker is connected and consuming, so it also tells that the worker is alive."""

        requires = ("celery.worker.consumer.tasks:Tasks",)
        _timer: Any = None

        def start(self, parent: Any) -> None:
            tick()
            self._timer = parent.timer.call_repeatedly(store.settings.repro_sweep_seconds, tick)

        def stop(self, parent: Any) -> None:
            if self._timer:
                self._timer.cancel()

    return Sweeper
