"""Jobs stepped through their stages in this process, with a real Redis and client."""

import pytest
from pydantic import SecretStr

from bot.work import Result
from tests.support.deliveries import SECRET, make_trigger
from workers import experiment_stages
from workers.experiment_stages import ExperimentStages
from workers.github_stages import GitHubStages
from workers.inbox import Inbox
from workers.job import Stage, make_progress_job
from workers.running import run_next_job
from workers.seal import Sealer
from workers.store import JobStore

REPORT = "The float32 sum is wrong: I expected 3.0.\n\n```python\nimport numpy as np\nprint(np.ones(3).sum())\n```"


@pytest.fixture
def issue(github):
    return github.open_issue(body=REPORT)


@pytest.fixture
def drain_github(store, client):
    def drain():
        while run_next_job(store, "github", GitHubStages(store, Sealer(SecretStr(SECRET)), client)):
            pass

    return drain


@pytest.fixture
def admit(store, github, drain_github):
    def submit_and_admit(job_id, issue, author="maintainer"):
        Inbox(store.settings, SecretStr(SECRET)).submit(job_id, make_trigger(github, issue, author=author))
        drain_github()
        return store.get(job_id)

    return submit_and_admit


def hand_back(store, **fields):
    """Do what any process with access to Redis could."""
    fields = {"result": Result.failure("The result").model_dump_json()} | fields
    store.advance(store.claim("cpu"), Stage.PUBLISH, "github", **fields)


def test_an_edited_destination_gets_no_comment(github, store, issue, admit, drain_github):
    other = github.open_issue()
    job = admit("a", issue)
    hand_back(store, trigger=job.trigger.replace('"number":1', '"number":2'))
    drain_github()
    assert (store.get("a").outcome, issue.bot_comments, other.bot_comments) == ("failed", [], [])
    assert "seal" in store.get("a").error


def test_another_jobs_trigger_does_not_fit(github, store, issue, admit, drain_github):
    other = github.open_issue(body=REPORT)
    declined = admit("b", other, author="stranger")
    admit("a", issue)
    hand_back(store, trigger=declined.trigger)
    drain_github()
    assert (declined.outcome, store.get("a").outcome, other.bot_comments) == ("declined", "failed", [])


def test_an_unreadable_result_is_published_as_an_error(store, issue, admit, drain_github):
    admit("a", issue)
    hand_back(store, result="@someone")
    drain_github()
    assert store.get("a").outcome == "error"
    assert "@someone" not in issue.bot_comments[0].body


def test_a_job_that_keeps_killing_its_worker_ends_as_an_error(store, redis_server, issue, admit, drain_github):
    admit("a", issue)
    redis_server.client.hset("reprobot:job:a", "attempts", store.settings.repro_max_attempts)
    run_next_job(store, "cpu", ExperimentStages(store))
    drain_github()
    assert store.get("a").outcome == "error"
    assert "3 times" in issue.bot_comments[0].body


def test_a_newer_command_cancels_a_waiting_experiment(store, issue, admit):
    admit("a", issue)
    admit("b", issue)
    run_next_job(store, "cpu", ExperimentStages(store))
    assert store.get("a").outcome == "cancelled"
    assert not store.is_cancelled(store.get("b"))


def test_a_long_experiment_shows_progress_and_stops_when_superseded(store, issue, admit, drain_github, monkeypatch):
    steps = []

    def experiment(work, progress, runner):
        for step in ("first step", "second step"):
            progress(step)
            steps.append(step)
            drain_github()
            admit("b", issue)

    monkeypatch.setattr(experiment_stages, "perform", experiment)
    admit("a", issue)
    talkative = JobStore(store.settings.model_copy(update={"repro_progress_seconds": 0}))
    run_next_job(store, "cpu", ExperimentStages(talkative))
    assert (steps, store.get("a").outcome) == (["first step"], "cancelled")
    assert "first step" in issue.bot_comments[0].body


def test_late_progress_never_replaces_the_result(store, issue, admit, drain_github):
    side_job = make_progress_job(admit("a", issue), "late")
    hand_back(store)
    store.add(side_job)
    drain_github()
    assert "The result" in issue.bot_comments[0].body
    assert store.get(side_job.id) is None
    assert store.board.read_counters()["runs:progress"] == 1
