"""What the GitHub worker does by the clock: recover missed deliveries, and free work that waits for a lost GPU."""

import logging
import time

from bot.client import Client
from bot.redelivery import REACH_SECONDS, redeliver_missed
from bot.work import Result
from workers.experiment_stages import hand_over
from workers.job import GITHUB_QUEUE, GPU_QUEUE, Ending, Job, Stage, make_side_job
from workers.logs import about
from workers.store import JobStore

log = logging.getLogger(__name__)

NO_GPU_WORKER = "The GPU worker went away before it finished."
_SETTLED = "deliveries settled until"


class Chores:
    def __init__(self, store: JobStore, client: Client) -> None:
        self._store = store
        self._client = client
        self._last_tended = self._gpu_last_seen = time.monotonic()
        self._has_looked = False

    def tend(self) -> None:
        self._free_gpu_work()
        self._schedule_redelivery()

    def redeliver(self, job: Job) -> None:
        store = self._store
        since = float(store.board.read(_SETTLED) or 0)
        settled = redeliver_missed(self._client, since, store.knows, lambda: store.board.count("redelivered"))
        store.board.put(_SETTLED, str(settled), REACH_SECONDS)
        store.finish(job, Ending.ANSWERED)

    def _schedule_redelivery(self) -> None:
        """At each start, since that is when deliveries have been missed, and then at intervals."""
        seconds = self._store.settings.repro_redelivery_seconds
        if not (seconds and self._client.app_id):
            return
        if self._store.board.put("looked for deliveries", "", seconds, if_absent=True) or not self._has_looked:
            self._store.add(make_side_job(Stage.REDELIVER, GITHUB_QUEUE, "app"))
            self._has_looked = True

    def _free_gpu_work(self) -> None:
        store = self._store
        has_worker = store.board.has_worker(GPU_QUEUE)
        now = time.monotonic()
        # After a gap in our own contact with Redis, the GPU worker gets its full time to come back too.
        if has_worker or now - self._last_tended > store.settings.repro_lease_seconds:
            self._gpu_last_seen = now
        self._last_tended = now
        while now - self._gpu_last_seen > store.settings.repro_gpu_wait_seconds and (job := store.claim(GPU_QUEUE)):
            with about(job):
                log.warning("no GPU worker is left to run it")
            if job.is_side_job or store.is_cancelled(job):
                store.finish(job, job.outcome or Ending.CANCELLED)
            else:
                hand_over(store, job, Result.failure(NO_GPU_WORKER))
