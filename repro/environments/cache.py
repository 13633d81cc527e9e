"""The folder of built environments: safe under concurrent builds and kills, and bounded in size.

An environment is built in place, since its paths are absolute, and exists only once its manifest is written.
Locks are `flock`s, which the kernel releases when a builder dies.
"""

import fcntl
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from repro.environments.environment import Environment
from repro.environments.records import read_record, write_record

# An environment handed out this recently counts as in use. Far longer than any job, and unlike a lock it
# covers a runner in another container and does not last as long as the worker that once asked.
LEASE_SECONDS = 2 * 3600

_MANIFEST = "reprobot.json"


@dataclass(frozen=True)
class Entry:
    name: str
    environment: Environment
    size: int
    last_used: float

    @property
    def in_use(self) -> bool:
        return time.time() - self.last_used < LEASE_SECONDS


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """With LOCK_NB, raises BlockingIOError if another holds the lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, mode)
        yield


class Cache:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._environments = root / "environments"

    def use(self, name: str) -> Environment | None:
        """The environment if it is built, with its lease renewed."""
        with locked(self._lock(name), fcntl.LOCK_SH):
            return self._renew(name)

    def provide(self, name: str, build: Callable[[Path, Path], Environment]) -> Environment:
        """Calls `build(folder, scratch)` unless the environment exists. Concurrent callers wait for one build."""
        folder = self._environments / name
        with locked(self._lock(name)):
            if ready := self._renew(name):
                return ready
            self._discard(name)
            # An installer can outlive a killed builder, so each attempt has its own scratch folder.
            scratch = self._root / "scratch" / name / uuid.uuid4().hex
            scratch.mkdir(parents=True)
            self._environments.mkdir(exist_ok=True)
            try:
                environment = build(folder, scratch)
                write_record(folder / _MANIFEST, environment=environment.model_dump(mode="json"), size=_size(folder))
            except BaseException:
                self._discard(name)
                raise
            shutil.rmtree(scratch.parent, ignore_errors=True)
            return environment

    def entries(self) -> list[Entry]:
        """Least recently used first."""
        entries = filter(None, (self._entry(folder.name) for folder in self._environments.glob("*")))
        return sorted(entries, key=lambda entry: entry.last_used)

    def prune(self, keep_bytes: int, *, even_in_use: bool = False) -> list[Entry]:
        """Removes what killed builds left, then the least recently used until the rest fits. Returns the latter."""
        entries = self.entries()
        present = {path.name for path in (*self._environments.glob("*"), *(self._root / "scratch").glob("*"))}
        for name in present - {entry.name for entry in entries}:
            self._remove_if(name, lambda entry: entry is None)
        total = sum(entry.size for entry in entries)
        removed = []
        for oldest in entries:
            if total > keep_bytes and self._remove_if(oldest.name, lambda now: even_in_use or not (now and now.in_use)):
                total -= oldest.size
                removed.append(oldest)
        return removed

    def _remove_if(self, name: str, condition: Callable[[Entry | None], bool]) -> bool:
        try:
            with locked(self._lock(name), fcntl.LOCK_EX | fcntl.LOCK_NB):
                if remove := condition(self._entry(name)):
                    self._discard(name)
                return remove
        except BlockingIOError:
            return False

    def _discard(self, name: str) -> None:
        (self._environments / name / _MANIFEST).unlink(missing_ok=True)  # first: a kill must not leave it looking whole
        shutil.rmtree(self._environments / name, ignore_errors=True)
        shutil.rmtree(self._root / "scratch" / name, ignore_errors=True)

    def _renew(self, name: str) -> Environment | None:
        if entry := self._entry(name):
            os.utime(self._environments / name / _MANIFEST)
        return entry.environment if entry else None

    def _entry(self, name: str) -> Entry | None:
        manifest = self._environments / name / _MANIFEST
        try:
            record = read_record(manifest) or {}
            entry = Entry(name, Environment(**record["environment"]), record["size"], manifest.stat().st_mtime)
        except (OSError, KeyError, TypeError, ValueError):
            return None
        # The base interpreter may have been removed since, or the cache moved.
        python = entry.environment.python
        return entry if python.exists() and python.is_relative_to(manifest.parent) else None

    def _lock(self, name: str) -> Path:
        return self._root / "locks" / name


def _size(folder: Path) -> int:
    return sum(os.lstat(os.path.join(parent, name)).st_size for parent, _, names in os.walk(folder) for name in names)
