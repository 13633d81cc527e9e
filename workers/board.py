"""What the service's processes post in Redis about themselves: who is alive, totals, and small notes."""

import math
from collections.abc import Mapping
from typing import Any

from workers.job import Stage
from workers.settings import QueueSettings

MISSED_SWEEPS = 3  # after which a queue is taken to have no worker
BUDGET_SECONDS = 3600  # GitHub renews an API budget every hour


class Board:
    def __init__(self, redis: Any, settings: QueueSettings) -> None:
        self._redis = redis
        # An idle worker reports at each sweep, and a busy one with each renewal of its lease.
        self._alive_seconds = max(settings.repro_sweep_seconds * MISSED_SWEEPS, settings.repro_lease_seconds)

    def note_worker(self, queue: str, card: str = "") -> None:
        """`card` is a GPU worker's card, as JSON."""
        self._redis.set(f"reprobot:worker:{queue}", card, px=math.ceil(self._alive_seconds * 1000))

    def read_worker(self, queue: str) -> str | None:
        """What a live worker last noted; None if there is none."""
        card: str | None = self._redis.get(f"reprobot:worker:{queue}")
        return card

    def has_worker(self, queue: str) -> bool:
        return self.read_worker(queue) is not None

    def count(self, name: str) -> None:
        self._redis.hincrby("reprobot:counters", name, 1)

    def note_stage_time(self, stage: Stage, seconds: float) -> None:
        counters = self._redis.pipeline()
        counters.hincrby("reprobot:counters", f"runs:{stage}", 1)
        counters.hincrbyfloat("reprobot:counters", f"seconds:{stage}", seconds)
        counters.execute()

    def read_counters(self) -> dict[str, float]:
        """Totals: `accepted`, `refused`, `redelivered`, `outcome:NAME`, `runs:STAGE` and `seconds:STAGE`."""
        return {name: float(total) for name, total in self._redis.hgetall("reprobot:counters").items()}

    def note_budgets(self, budgets: Mapping[str, tuple[int, int]]) -> None:
        if budgets:
            fields = {name: f"{remaining} {limit}" for name, (remaining, limit) in budgets.items()}
            pipeline = self._redis.pipeline().hset("reprobot:budgets", mapping=fields)
            pipeline.expire("reprobot:budgets", BUDGET_SECONDS).execute()

    def read_budgets(self) -> dict[str, tuple[int, ...]]:
        """The API requests remaining and allowed, by installation."""
        return {name: tuple(map(int, text.split())) for name, text in self._redis.hgetall("reprobot:budgets").items()}

    def put(self, name: str, text: str, seconds: float, *, if_absent: bool = False) -> bool:
        return bool(self._redis.set(f"reprobot:note:{name}", text, px=math.ceil(seconds * 1000), nx=if_absent))

    def take(self, name: str) -> str | None:
        text: str | None = self._redis.getdel(f"reprobot:note:{name}")
        return text

    def read(self, name: str) -> str | None:
        text: str | None = self._redis.get(f"reprobot:note:{name}")
        return text
