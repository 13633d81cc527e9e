"""The web process's end of the job store."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import redis
from kombu.exceptions import KombuError
from pydantic import SecretStr

from bot.trigger import Trigger
from workers.broker import make_celery, wake
from workers.job import Job
from workers.logs import about
from workers.seal import Sealer
from workers.settings import QueueSettings
from workers.store import JobStore, QueueFullError

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 1.2  # a silent Redis must become a 503 within two seconds
RECORD_BYTES = 1000  # what Redis spends on a job besides its trigger


class Inbox:
    def __init__(self, settings: QueueSettings, webhook_secret: SecretStr) -> None:
        self.store = JobStore(settings, TIMEOUT_SECONDS)
        self._celery = make_celery(settings, TIMEOUT_SECONDS)
        self._sealer = Sealer(webhook_secret)
        self._is_silent = False
        self._probing = threading.Lock()

    def submit(self, delivery_id: str, trigger: Trigger) -> bool:
        """False for a delivery seen before. On redis.RedisError or QueueFullError, sending it again is safe."""
        sealed = self._sealer.seal(delivery_id, trigger)
        job = Job(
            id=delivery_id,
            subject=trigger.subject,
            order=trigger.order,
            repository=trigger.issue.repository.lower(),
            user=trigger.sender.lower(),
            weight=len(sealed.encode()) + RECORD_BYTES,
            trigger=sealed,
        )
        with about(job), self.reaching_redis():
            try:
                receipt = self.store.add(job)
            except QueueFullError as error:
                log.warning("refused: %s", error)
                self.store.board.count("refused")
                raise
            log.info("stored" if receipt.is_new else "seen before")
            if receipt.needs_wake_up:
                self._wake(job.queue)
        return receipt.is_new

    @contextmanager
    def reaching_redis(self) -> Iterator[None]:
        """While Redis is silent, one request at a time waits for it, or the rest would queue behind the threads."""
        is_probe = self._is_silent
        if is_probe and not self._probing.acquire(blocking=False):
            raise redis.TimeoutError("Redis is still silent")
        try:
            yield
            self._is_silent = False
        except Exception as error:
            self._is_silent = isinstance(error, redis.TimeoutError)
            raise
        finally:
            if is_probe:
                self._probing.release()

    def _wake(self, queue: str) -> None:
        try:
            wake(self._celery, queue)
        except (KombuError, redis.RedisError, OSError) as error:
            log.warning("left for the sweeper (%s)", type(error).__name__)
