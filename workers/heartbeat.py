"""Keeps a running job's lease, and stops the stage once it may not go on."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis import RedisError

from workers.job import GITHUB_QUEUE, Job, Stage
from workers.logs import about
from workers.store import JobStore, LeaseLostError

log = logging.getLogger(__name__)

BEATS_PER_LEASE = 4
POLL_SECONDS = 0.2
FENCE_SHARE = 0.75  # of a lease: a GitHub stage that has renewed nothing for this long must stop before it is replaced


class Shift:
    """The worker around a stage. This one is for a stage that runs in the caller's own process."""

    def note_alive(self) -> None:
        """The worker is serving its queue."""

    def is_over(self) -> bool:
        """The worker was told to stop, and can wait no longer."""
        return False

    def abandon(self) -> None:
        """End the stage at once, wherever it is."""


@contextmanager
def heartbeat(store: JobStore, job: Job, shift: Shift) -> Iterator[None]:
    ended = threading.Event()

    def watch() -> None:
        with about(job):
            reason = _beat(store, job, shift, ended)
            # A stage that has just let its job go looks, for a moment, like one that lost it.
            if not ended.wait(POLL_SECONDS):
                log.warning("abandoned, since %s", reason)
                shift.abandon()

    thread = threading.Thread(target=watch, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _beat(store: JobStore, job: Job, shift: Shift, ended: threading.Event) -> str:
    """Returns why the stage should stop."""
    lease_seconds = store.settings.repro_lease_seconds
    renewed = time.monotonic()
    while not ended.wait(min(POLL_SECONDS, lease_seconds / BEATS_PER_LEASE)):
        if job.stage is Stage.EXPERIMENT and shift.is_over():
            with suppress(RedisError, LeaseLostError):
                store.postpone(job, 0, job.error, crashed=False)
            return "the worker is stopping"
        now = time.monotonic()
        if now - renewed < lease_seconds / BEATS_PER_LEASE:
            continue
        try:
            store.renew(job)
            renewed = now
            shift.note_alive()
        except LeaseLostError:
            return "its lease has passed on"
        except RedisError:
            # An experiment that runs twice wastes time. A GitHub stage that runs twice at once could post twice.
            if job.queue == GITHUB_QUEUE and time.monotonic() - renewed > lease_seconds * FENCE_SHARE:
                return "its lease could not be renewed"
    return "it has ended"
