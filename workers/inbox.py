"""The web process's end of the job store."""

import logging

from kombu.exceptions import KombuError
from pydantic import SecretStr
from redis import RedisError

from bot.trigger import Trigger
from workers.broker import make_celery, wake
from workers.job import Job
from workers.seal import Sealer
from workers.settings import QueueSettings
from workers.store import JobStore

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 1.2  # a silent Redis must become a 503 within two seconds


class Inbox:
    def __init__(self, settings: QueueSettings, webhook_secret: SecretStr) -> None:
        self.store = JobStore(settings, TIMEOUT_SECONDS)
        self._celery = make_celery(settings, TIMEOUT_SECONDS)
        self._sealer = Sealer(webhook_secret)

    def submit(self, delivery_id: str, trigger: Trigger) -> bool:
        """False for a delivery seen before. On redis.RedisError, sending the delivery again is safe."""
        sealed = self._sealer.seal(delivery_id, trigger)
        job = Job(id=delivery_id, subject=trigger.subject, order=trigger.order, trigger=sealed)
        if not self.store.add(job):
            return False
        try:
            wake(self._celery, job.queue)
        except (KombuError, RedisError, OSError) as error:
            log.warning("job %s: stored, and left for the sweeper (%s)", job.id, type(error).__name__)
        return True
