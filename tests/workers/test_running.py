import time

import pytest

from bot.errors import PermanentError, RetryableError
from workers.job import Job, Stage
from workers.running import MAX_RETRIES, run_next_job
from workers.store import JobStore


class FailingStages:
    def __init__(self, store, error):
        self.store, self.error, self.runs = store, error, 0

    def run(self, job):
        self.runs += 1
        raise self.error

    def give_up(self, job):
        self.store.finish(job, "gave up")


@pytest.fixture
def job(store):
    store.add(Job(id="a", subject="x", order="1"))


@pytest.mark.parametrize(
    ("error", "runs", "outcome"), [(PermanentError("gone"), 1, "failed"), (ZeroDivisionError(), 3, "gave up")]
)
def test_a_failing_stage_ends(store, job, error, runs, outcome):
    stages = FailingStages(store, error)
    while store.get("a").stage is not Stage.DONE:
        run_next_job(store, "github", stages)
    assert (stages.runs, store.get("a").outcome) == (runs, outcome)


def test_retryable_failures_outlast_the_attempts_but_not_for_ever(store, redis_server, job):
    stages = FailingStages(store, RetryableError("502"))
    while stages.runs < 6:
        run_next_job(store, "github", stages)
    assert store.get("a").stage is Stage.ADMIT
    redis_server.client.hset("reprobot:job:a", "retries", MAX_RETRIES)
    while not run_next_job(store, "github", stages):
        pass
    assert (store.get("a").outcome, store.get("a").error) == ("failed", "502")


def test_a_rate_limit_frees_the_worker_and_holds_the_job(store, job):
    stages = FailingStages(store, RetryableError("limit", wait_seconds=3600))
    assert [run_next_job(store, "github", stages) for _ in range(2)] == [True, False]


def test_the_heartbeat_keeps_a_job_that_outlasts_its_lease(store, job):
    brief = JobStore(store.settings.model_copy(update={"repro_lease_seconds": 1}))

    class SlowStages:
        def run(self, job):
            time.sleep(1.3)
            brief.finish(job, "stolen" if store.claim("github") else "kept")

    run_next_job(brief, "github", SlowStages())
    assert store.get("a").outcome == "kept"
