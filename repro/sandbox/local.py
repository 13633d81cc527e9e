"""The runner that works on this machine."""

import os
import random
import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from repro.sandbox.parent import Parent, ParentLostError
from repro.sandbox.protocol import RunRequest, RunResult, SandboxUnavailableError
from repro.sandbox.selftest import check_sandbox, usable_abi


class LocalRunner:
    """Keeps one confined parent for each way of loading a framework. Each run is a fork of one."""

    def __init__(self, *, scratch: Path | None = None, max_abi: int | None = None) -> None:
        """`scratch` defaults to the temporary folder. `max_abi` uses Landlock as an older kernel would offer it."""
        self._scratch = scratch
        self._max_abi = max_abi
        self._lock = threading.Lock()
        self._parents: dict[Hashable, Parent] = {}
        self._pinned: Counter[int] = Counter()
        self._closed = False

    def run(self, request: RunRequest) -> RunResult:
        usable_abi(self._max_abi)  # on another system, say so before anything else fails
        with self._core(request.one_core) as core:
            try:
                return self._run_once(request, core)
            except ParentLostError as lost:
                if not lost.was_ready or self._closed:
                    return lost.result
            try:  # the parent died while idle, so nothing has run yet
                return self._run_once(request, core)
            except ParentLostError as lost:
                return lost.result

    def close(self) -> None:
        """Ends the runs in flight too. No process or file is left when it returns."""
        with self._lock:
            self._closed = True
            parents = list(self._parents.values())
        for parent in parents:
            parent.stop()
        for parent in parents:
            parent.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run_once(self, request: RunRequest, core: int | None) -> RunResult:
        parent = self._parent_for(request)
        try:
            check_sandbox(self._max_abi)  # while the parent imports
        except SandboxUnavailableError:
            parent.close()
            raise
        return parent.run(request, core)

    def _parent_for(self, request: RunRequest) -> Parent:
        environment, variables = request.environment, frozenset(request.variables.items())
        key = (environment.python, environment.readable, request.preload, variables, request.models, request.gpu)
        with self._lock:
            if self._closed:
                raise RuntimeError("The runner is closed.")
            parent = self._parents.get(key)
            if parent is None or not parent.is_alive():
                if parent:
                    parent.close()
                parent = self._parents[key] = Parent(request, abi=usable_abi(self._max_abi), scratch=self._scratch)
            return parent

    @contextmanager
    def _core(self, wanted: bool) -> Iterator[int | None]:
        if not wanted:
            yield None
            return
        with self._lock:
            # Ties fall at random, so that the runners of one host do not all pick its first core.
            core = min(os.sched_getaffinity(0), key=lambda core: (self._pinned[core], random.random()))
            self._pinned[core] += 1
        try:
            yield core
        finally:
            with self._lock:
                self._pinned[core] -= 1
