"""A Celery worker for one queue, with the sweeper on its timer. It runs one job at a time, in a child process."""

import logging
import math
import multiprocessing
import os
import time
from contextlib import suppress
from socket import gethostname
from typing import Any

import psutil
from celery import Celery, bootsteps, signals
from celery.worker import state
from kombu.exceptions import KombuError
from redis import ConnectionError as RedisConnectionError
from redis import RedisError

from workers.broker import TASK_NAME, make_celery, sweep
from workers.heartbeat import Shift
from workers.job import GITHUB_QUEUE, QUEUES
from workers.running import Stages, run_next_job
from workers.store import JobStore

log = logging.getLogger(__name__)

GITHUB_STAGE_SECONDS = 300  # a hung stage would keep its lease alive for ever, so Celery kills it
MAX_DEAF_TICKS = 3
CHILD_KB = 1_000_000  # a child that has grown past this is replaced between jobs


class _PoolShift(Shift):
    """Made before the pool forks, so that the child learns of a SIGTERM that only its parent gets."""

    def __init__(self, store: JobStore, queue: str, card: str) -> None:
        self._store = store
        self._queue = queue
        self._card = card
        self._end = multiprocessing.RawValue("d", math.inf)

    def note_alive(self) -> None:
        self._store.board.note_worker(self._queue, self._card)
        if file := self._store.settings.repro_alive_file:
            with suppress(OSError):  # the health check that reads it will tell
                file.touch()

    def begin_stopping(self, **_: object) -> None:
        self._end.value = min(self._end.value, time.monotonic() + self._store.settings.repro_stop_seconds)

    def is_stopping(self) -> bool:
        return math.isfinite(self._end.value)

    def is_over(self) -> bool:
        return bool(time.monotonic() >= self._end.value)

    def abandon(self) -> None:
        """Celery replaces the child. Installers go with it; a sandbox's warden has its own group, and cleans up."""
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error, OSError):
                if os.getpgid(process.pid) == os.getpgrp():
                    process.kill()
        os._exit(1)


def run_worker(store: JobStore, queue: str, stages: Stages, card: str = "") -> int:
    """Serve the queue until told to stop, and return the exit status. `card` is advertised meanwhile."""
    settings = store.settings
    celery = make_celery(settings)
    shift = _PoolShift(store, queue, card)
    time_limit = GITHUB_STAGE_SECONDS if queue == GITHUB_QUEUE else settings.repro_job_seconds

    @celery.task(name=TASK_NAME, time_limit=time_limit, shared=False)
    def run_next() -> None:
        if shift.is_stopping() or not stages.is_ready():
            return
        try:
            shift.note_alive()  # only here and under a lease, so a worker that has stopped consuming is not alive
            if run_next_job(store, queue, stages, shift):
                for next_queue in QUEUES:
                    sweep(celery, store, next_queue)
        except (KombuError, RedisError) as error:
            log.warning("Redis is unavailable (%s); the sweeper will resume the work", type(error).__name__)

    signals.worker_shutting_down.connect(shift.begin_stopping, weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # with a receiver, Celery leaves logging alone
    celery.steps["consumer"].add(_make_sweeper(celery, store, queue, stages))
    for chatty in ("celery.app.trace", "celery.worker.strategy"):  # two lines per wake-up, naming no job
        logging.getLogger(chatty).setLevel(logging.WARNING)
    worker = celery.Worker(
        hostname=f"{queue}@{gethostname()}",
        queues=[queue],
        concurrency=1,
        max_memory_per_child=CHILD_KB,
        quiet=True,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


def _make_sweeper(celery: Celery, store: JobStore, queue: str, stages: Stages) -> type[bootsteps.StartStopStep]:
    deaf_ticks = 0

    def tick() -> None:
        nonlocal deaf_ticks
        try:
            deaf_ticks = deaf_ticks + 1 if store.count_wake_ups(queue) and not state.reserved_requests else 0
            stages.tend()
            sweep(celery, store, queue, at_least=1)
        except (KombuError, RedisError) as error:
            log.warning("could not sweep (%s)", type(error).__name__)
        # An acknowledgement that fails keeps the only prefetch slot for ever. On this error Celery connects anew.
        if deaf_ticks >= MAX_DEAF_TICKS:
            deaf_ticks = 0
            raise RedisConnectionError("wake-ups are waiting, and this idle worker gets none")

    class Sweeper(bootsteps.StartStopStep):
        requires = ("celery.worker.consumer.tasks:Tasks",)
        _timer: Any = None

        def start(self, parent: Any) -> None:
            tick()
            self._timer = parent.timer.call_repeatedly(store.settings.repro_sweep_seconds, tick)

        def stop(self, parent: Any) -> None:
            if self._timer:
                self._timer.cancel()

    return Sweeper
