"""Jobs in Redis: the only record of what is left to do. A Celery message merely wakes a worker to look here."""

import math
import secrets
import time
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import redis

from workers import scripts
from workers.board import Board
from workers.connection import WORKER_TIMEOUT_SECONDS, connect
from workers.job import FORMAT_VERSION, GITHUB_QUEUE, Ending, Job, Stage
from workers.settings import QueueSettings

CLAIM_LOOK_AHEAD = 200  # due jobs of one user that a claim examines for one whose subject is free
SHARES = {"the queue": 1, "this repository's share of the queue": 1 / 2, "this user's share of the queue": 1 / 4}
MEMORY_SHARE = 0.8  # of Redis's `maxmemory`, beyond which no job is taken
RELEASE_PAUSE_SECONDS = 0.2
CLOCK_SECONDS = 0.25  # how long a reading of Redis's clock is used, which also bounds its error
SUMMARY_FIELDS = ("id", "created", "subject", "user", "stage", "queue", "lease", "outcome", "error")


class LeaseLostError(Exception):
    """Another worker has taken the job over, so this one must drop it."""


class QueueFullError(Exception):
    """The job was not stored. The message names the bound."""


class Receipt(NamedTuple):
    is_new: bool
    needs_wake_up: bool


class JobStore:
    """Every method raises redis.RedisError if Redis is down, or silent for `timeout` seconds."""

    def __init__(self, settings: QueueSettings, timeout: float = WORKER_TIMEOUT_SECONDS) -> None:
        self.settings = settings
        self.redis = connect(settings, timeout)
        self.board = Board(self.redis, settings)
        self._timeout = timeout
        self._clock = (-math.inf, 0.0)  # a time by our clock, and the same by Redis's
        self._keep_seconds = math.ceil(settings.repro_retention_days * 24 * 60 * 60)
        self._add = self.redis.register_script(scripts.ADD)
        self._claim = self.redis.register_script(scripts.CLAIM)
        self._renew = self.redis.register_script(scripts.RENEW)
        self._release = self.redis.register_script(scripts.RELEASE)
        self._seize = self.redis.register_script(scripts.SEIZE)
        self._reopen = self.redis.register_script(scripts.REOPEN)
        self._spend = self.redis.register_script(scripts.SPEND)

    def add(self, job: Job) -> Receipt:
        """Store and queue a job in one step, unless its id is known: the record is itself the mark of "seen"."""
        deadline = self._about_now() + self._timeout
        bounds = [self.settings.repro_queue_mb * 1e6 * share for share in SHARES.values()]
        fields = job.model_dump(mode="json", exclude={"created"})
        head = [job.id, deadline, job.repository, job.user, job.weight, *bounds, MEMORY_SHARE]
        match self._add(args=[*head, *_flatten(fields)]):
            case ["full", bound]:
                raise QueueFullError([*SHARES, "Redis's memory"][bound - 1] + " is full")
            case ["stored", wake_ups]:
                return Receipt(is_new=True, needs_wake_up=not wake_ups)
        return Receipt(is_new=False, needs_wake_up=False)

    def get(self, job_id: str) -> Job | None:
        fields = self.redis.hgetall(f"reprobot:job:{job_id}")
        return Job.model_validate(fields) if fields else None

    def knows(self, job_id: str) -> bool:
        return bool(self.redis.exists(f"reprobot:job:{job_id}"))

    def summaries(self) -> Iterator[dict[str, str]]:
        """The short fields of every stored job, of any format, in no order."""
        keys = list(set(self.redis.scan_iter("reprobot:job:*", count=1000)))
        for start in range(0, len(keys), 1000):
            batch = self.redis.pipeline(transaction=False)
            for key in keys[start : start + 1000]:
                batch.hmget(key, SUMMARY_FIELDS)
            for values in batch.execute():
                if values[0] and "/" not in values[0]:
                    yield {name: value or "" for name, value in zip(SUMMARY_FIELDS, values, strict=True)}

    def claim(self, queue: str) -> Job | None:
        """Lease a job whose worker has died, or else the oldest of the repository and user whose turn it is."""
        lease = secrets.token_hex(16)
        return _job(
            self._claim(args=[queue, lease, self.settings.repro_lease_seconds, FORMAT_VERSION, CLAIM_LOOK_AHEAD])
        )

    def seize(self, job_id: str) -> Job | None:
        """Lease this job, from its worker if need be. None if it is done, or is talking to GitHub just now."""
        return _job(self._seize(args=[job_id, secrets.token_hex(16), self.settings.repro_lease_seconds, GITHUB_QUEUE]))

    def renew(self, job: Job) -> None:
        if not self._renew(args=[job.id, job.lease, self.settings.repro_lease_seconds]):
            raise LeaseLostError(job.id)

    def advance(self, job: Job, stage: Stage, queue: str, **fields: str | int) -> None:
        self._let_go(job, 0, {"stage": stage.value, "queue": queue, "attempts": 0, "retries": 0, **fields})

    def postpone(self, job: Job, seconds: float, error: str, *, crashed: bool) -> None:
        """Run the same stage again later. Only a crash uses up an attempt."""
        attempts = job.attempts if crashed else job.attempts - 1
        self._let_go(job, seconds, {"attempts": attempts, "retries": job.retries + 1, "error": error})

    def finish(self, job: Job, outcome: str, error: str = "") -> None:
        """A side job is deleted. Any other is counted, and kept until its retention ends."""
        fields: dict[str, str | int] = {"stage": Stage.DONE.value, "error": error or job.error, "plan": "", "work": ""}
        if outcome == Ending.DECLINED:  # anyone can cause these, so only the mark of "seen" is kept
            fields["trigger"] = ""
        self._let_go(job, 0, fields | {"outcome": "" if job.is_side_job else str(outcome)})

    def reopen(self, job_id: str) -> bool:
        """Start a finished job from the beginning. False if it is not finished."""
        fresh = Job(id=job_id, subject="").model_dump(mode="json")
        names = ("stage", "queue", "result", "follow_ups", "attempts", "retries", "outcome", "error")
        return bool(self._reopen(args=[job_id, *_flatten({name: fresh[name] for name in names})]))

    def cancel_before(self, subject: str, order: str) -> None:
        key = f"reprobot:orders:{subject}"
        self.redis.pipeline().zadd(key, {order: 0}).expire(key, self._keep_seconds).execute()

    def is_cancelled(self, job: Job) -> bool:
        return bool(self.redis.zlexcount(f"reprobot:orders:{job.subject}", f"({job.order}", "+"))

    def spend(self, quota: str, job_id: str, limit: int, seconds: float) -> bool:
        return bool(self._spend(args=[quota, job_id, limit, seconds]))

    def count_unfinished(self, queue: str) -> int:
        return int(self.redis.zcard(f"reprobot:due:{queue}"))

    def count_due(self, queue: str) -> int:
        return int(self.redis.zcount(f"reprobot:due:{queue}", "-inf", self.now()))

    def count_wake_ups(self, queue: str) -> int:
        """Celery keeps a queue's messages in a list of the queue's name."""
        return int(self.redis.llen(queue))

    def longest_wait(self, queue: str) -> float:
        first = self.redis.zrange(f"reprobot:due:{queue}", 0, 0, withscores=True)
        return max(0.0, self.now() - float(first[0][1])) if first else 0.0

    def fullness(self) -> float:
        """The part of the queue's bound that is in use."""
        return int(self.redis.hget("reprobot:load", "all") or 0) / (self.settings.repro_queue_mb * 1e6)

    def now(self) -> float:
        seconds, microseconds = self.redis.time()
        return float(seconds + microseconds / 1e6)

    def _about_now(self) -> float:
        """Never ahead of `now`. In a burst, asking each time would make a delivery wait for two syncs."""
        ours, theirs = self._clock
        if (passed := time.monotonic() - ours) < CLOCK_SECONDS:
            return theirs + passed
        asked, theirs = time.monotonic(), self.now()
        if (answered := time.monotonic()) - asked < CLOCK_SECONDS:
            self._clock = answered, theirs
        return theirs

    def _let_go(self, job: Job, seconds: float, fields: dict[str, str | int]) -> None:
        """Waits out a restart of Redis, so that finished work is not done again."""
        deadline = time.monotonic() + self.settings.repro_lease_seconds
        while True:
            try:
                released = self._release(args=[job.id, job.lease, seconds, self._keep_seconds, *_flatten(fields)])
                break
            except (redis.ConnectionError, redis.TimeoutError):
                if time.monotonic() > deadline:
                    raise
                time.sleep(RELEASE_PAUSE_SECONDS)
        if not released:
            raise LeaseLostError(job.id)


def _job(fields: list[str] | None) -> Job | None:
    return Job.model_validate(dict(zip(fields[::2], fields[1::2], strict=True))) if fields else None


def _flatten(fields: dict[str, Any]) -> list[Any]:
    return list(chain.from_iterable(fields.items()))
