"""How many clean runs it takes to believe that an intermittent fault is gone."""

import math
from dataclasses import dataclass

MISS_ALLOWED = 0.01
MAX_RUNS = 100


@dataclass(frozen=True)
class Rate:
    hits: int
    runs: int

    def miss(self, clean_runs: int) -> float:
        """The chance that a faulty release stays clean so long. The rate is itself only known from `runs`."""
        misses = self.runs - self.hits
        return math.prod((misses + 1 + done) / (self.runs + 2 + done) for done in range(clean_runs))

    @property
    def runs_needed(self) -> int:
        return next((count for count in range(2, MAX_RUNS) if self.miss(count) <= MISS_ALLOWED), MAX_RUNS)
