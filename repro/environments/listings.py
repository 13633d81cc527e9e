"""Remembers what remote sources offer, and which of them could not be reached."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from repro.environments.environment import EnvironmentUnavailableError
from repro.environments.records import digest, read_record, write_record

LISTING_SECONDS = 24 * 3600
UNREACHABLE_SECONDS = 300

Rows = list[dict[str, Any]]


class Listings:
    def __init__(self, cache: Path) -> None:
        self._folder = cache / "listings"
        self.incomplete = False  # a source was needed and did not answer

    def get(self, source: str, name: str, fetch: Callable[[], Rows]) -> Rows:
        """A listing at most a day old; failing that the last one seen; failing that an empty one."""
        path = self._folder / f"{digest(source, name)}.json"
        outage_path = self._folder / f"{digest(source)}.outage.json"
        known = read_record(path) or {"time": 0, "rows": []}
        rows: Rows = known["rows"]
        if time.time() - known["time"] < LISTING_SECONDS:
            return rows
        outage = read_record(outage_path)
        if outage and time.time() - outage["time"] < UNREACHABLE_SECONDS:
            self.incomplete = True
            return rows
        try:
            rows = fetch()
        except (OSError, ValueError, KeyError, TypeError, EnvironmentUnavailableError):
            self.incomplete = True
            write_record(outage_path, time=time.time())
        else:
            write_record(path, time=time.time(), rows=rows)
        return rows
