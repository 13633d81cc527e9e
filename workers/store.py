"""Jobs in Redis: the only record of what is left to do. A Celery message merely wakes a worker to look here."""

import math
import secrets
from itertools import chain
from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from bot.settings import SettingsError
from workers import scripts
from workers.job import FORMAT_VERSION, Job, Stage
from workers.settings import QueueSettings

WORKER_TIMEOUT_SECONDS = 5
CLAIM_LOOK_AHEAD = 200  # due jobs that a claim examines for one whose subject is free
MISSED_SWEEPS = 3  # after which a queue is taken to have no worker


class LeaseLostError(Exception):
    """Another worker has taken the job over, so this one must drop it."""


class JobStore:
    """Every method raises redis.RedisError if Redis is down, or silent for `timeout` seconds."""

    def __init__(self, settings: QueueSettings, timeout: float = WORKER_TIMEOUT_SECONDS) -> None:
        self.settings = settings
        self._timeout = timeout
        self._keep_seconds = math.ceil(settings.repro_retention_days * 24 * 60 * 60)
        try:
            # Any, because redis-py types each reply as possibly awaitable.
            self._redis: Any = Redis.from_url(
                settings.redis_url.get_secret_value(),
                decode_responses=True,
                socket_timeout=timeout,
                socket_connect_timeout=timeout,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:
            raise SettingsError("REDIS_URL: not a redis:// or rediss:// URL") from None
        self._add = self._redis.register_script(scripts.ADD)
        self._claim = self._redis.register_script(scripts.CLAIM)
        self._renew = self._redis.register_script(scripts.RENEW)
        self._release = self._redis.register_script(scripts.RELEASE)
        self._spend = self._redis.register_script(scripts.SPEND)

    def add(self, job: Job) -> bool:
        """Store and queue a job in one step. False if its id is known: the record is itself the mark of "seen"."""
        deadline = self._now() + self._timeout
        fields = _flatten(job.model_dump(mode="json", exclude={"created"}))
        return bool(self._add(args=[job.id, job.queue, deadline, self._keep_seconds, *fields]))

    def get(self, job_id: str) -> Job | None:
        fields = self._redis.hgetall(f"reprobot:job:{job_id}")
        return Job.model_validate(fields) if fields else None

    def claim(self, queue: str) -> Job | None:
        """Lease the job that has been due longest. One whose lease has run out is due again."""
        lease = secrets.token_hex(16)
        fields = self._claim(args=[queue, lease, self.settings.repro_lease_seconds, FORMAT_VERSION, CLAIM_LOOK_AHEAD])
        return Job.model_validate(dict(zip(fields[::2], fields[1::2], strict=True))) if fields else None

    def renew(self, job: Job) -> None:
        if not self._renew(args=[job.id, job.queue, job.subject, job.lease, self.settings.repro_lease_seconds]):
            raise LeaseLostError(job.id)

    def advance(self, job: Job, stage: Stage, queue: str, **fields: str) -> None:
        self._let_go(job, 0, {"stage": stage.value, "queue": queue, "attempts": 0, "retries": 0, **fields})

    def postpone(self, job: Job, seconds: float, error: str, *, crashed: bool) -> None:
        """Run the same stage again later. Only a crash uses up an attempt."""
        attempts = job.attempts if crashed else job.attempts - 1
        self._let_go(job, seconds, {"attempts": attempts, "retries": job.retries + 1, "error": error})

    def finish(self, job: Job, outcome: str, error: str = "") -> None:
        """A side job is deleted. Any other is counted, and kept until its retention ends."""
        counted = "" if job.stage is Stage.PROGRESS else str(outcome)
        self._let_go(job, 0, {"stage": Stage.DONE.value, "outcome": counted, "error": error or job.error})

    def cancel_before(self, subject: str, order: str) -> None:
        key = f"reprobot:orders:{subject}"
        self._redis.pipeline().zadd(key, {order: 0}).expire(key, self._keep_seconds).execute()

    def is_cancelled(self, job: Job) -> bool:
        return bool(self._redis.zlexcount(f"reprobot:orders:{job.subject}", f"({job.order}", "+"))

    def spend(self, quota: str, job_id: str, limit: int, seconds: float) -> bool:
        return bool(self._spend(args=[quota, job_id, limit, seconds]))

    def count_unfinished(self, queue: str) -> int:
        return int(self._redis.zcard(f"reprobot:due:{queue}"))

    def count_due(self, queue: str) -> int:
        return int(self._redis.zcount(f"reprobot:due:{queue}", "-inf", self._now()))

    def count_wake_ups(self, queue: str) -> int:
        """Celery keeps a queue's messages in a list of the queue's name."""
        return int(self._redis.llen(queue))

    def note_worker(self, queue: str) -> None:
        self._redis.set(f"reprobot:worker:{queue}", 1, ex=math.ceil(self.settings.repro_sweep_seconds * MISSED_SWEEPS))

    def has_worker(self, queue: str) -> bool:
        return bool(self._redis.exists(f"reprobot:worker:{queue}"))

    def note_stage_time(self, stage: Stage, seconds: float) -> None:
        counters = self._redis.pipeline()
        counters.hincrby("reprobot:counters", f"runs:{stage}", 1)
        counters.hincrbyfloat("reprobot:counters", f"seconds:{stage}", seconds)
        counters.execute()

    def read_counters(self) -> dict[str, float]:
        """Totals by `outcome:NAME`, `runs:STAGE` and `seconds:STAGE`."""
        return {name: float(total) for name, total in self._redis.hgetall("reprobot:counters").items()}

    def _let_go(self, job: Job, seconds: float, fields: dict[str, str | int]) -> None:
        if not self._release(args=[job.id, job.queue, job.subject, job.lease, seconds, *_flatten(fields)]):
            raise LeaseLostError(job.id)

    def _now(self) -> float:
        seconds, microseconds = self._redis.time()
        return float(seconds + microseconds / 1e6)


def _flatten(fields: dict[str, Any]) -> list[Any]:
    return list(chain.from_iterable(fields.items()))
