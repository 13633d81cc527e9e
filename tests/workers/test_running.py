import threading
import time

import pytest

from bot.errors import PermanentError, RetryableError
from workers.heartbeat import Shift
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


class Hanging(Shift):
    """A stage that does `meanwhile`, and then lasts until it is abandoned."""

    def __init__(self, meanwhile=lambda job: None, over=False):
        self.meanwhile, self.over, self.abandoned = meanwhile, over, threading.Event()

    def run(self, job):
        self.meanwhile(job)
        self.abandoned.wait(10)

    def is_over(self):
        return self.over

    def abandon(self):
        self.abandoned.set()


def test_a_stage_is_abandoned_when_its_lease_is_taken(store):
    store.add(Job(id="a", subject="x", stage=Stage.EXPERIMENT, queue="cpu"))
    brief = JobStore(store.settings.model_copy(update={"repro_lease_seconds": 0.4}))
    stage = Hanging(lambda job: store.seize(job.id))
    run_next_job(brief, "cpu", stage, stage)
    assert stage.abandoned.is_set()


def test_a_github_stage_stops_when_it_cannot_renew_its_lease(store, redis_server, job):
    brief = JobStore(store.settings.model_copy(update={"repro_lease_seconds": 0.5}))

    class CutOff(Hanging):
        def run(self, job):
            with redis_server.killed():
                super().run(job)

    stage = CutOff()
    run_next_job(brief, "github", stage, stage)
    assert stage.abandoned.is_set()


def test_a_stopping_worker_hands_its_experiment_back_with_no_attempt_used(store):
    store.add(Job(id="a", subject="x", stage=Stage.EXPERIMENT, queue="cpu"))
    stage = Hanging(over=True)
    run_next_job(store, "cpu", stage, stage)
    assert stage.abandoned.is_set()
    assert store.claim("cpu").attempts == 1
