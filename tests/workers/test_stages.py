"""Jobs stepped through their stages in this process, with a real Redis and client."""

import time

import pytest
from pydantic import SecretStr

from bot.work import Result
from repro.hardware.card import Card
from repro.verdict import Outcome, Verdict
from tests.support.deliveries import SECRET, make_trigger
from workers import experiment_stages, operating
from workers.checks import read_card
from workers.chores import Chores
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
    def submit_and_admit(job_id, issue, author="maintainer", body="/repro"):
        Inbox(store.settings, SecretStr(SECRET)).submit(job_id, make_trigger(github, issue, body, author))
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


@pytest.mark.parametrize(
    ("sender", "deaths", "outcome", "replies"),
    [("maintainer", 3, "error", 1), ("stranger", 3, "failed", 0), ("maintainer", 4, "failed", 0)],
)
def test_a_command_that_keeps_killing_the_github_worker_is_excused_to_whoever_may_be_answered(
    github, store, issue, drain_github, sender, deaths, outcome, replies
):
    Inbox(store.settings, SecretStr(SECRET)).submit("a", make_trigger(github, issue, author=sender))
    store.redis.hset("reprobot:job:a", "attempts", deaths)
    drain_github()
    assert store.get("a").outcome == outcome
    assert ["the bot's fault" in comment.body for comment in issue.bot_comments] == [True] * replies


def test_a_second_github_worker_takes_other_issues_while_the_first_is_held_up(github, store, issue, admit):
    Inbox(store.settings, SecretStr(SECRET)).submit("downloading", make_trigger(github, issue))
    assert store.claim("github").id == "downloading"
    other = github.open_issue(body=REPORT)
    assert (admit("same", issue).stage, admit("other", other).stage) == (Stage.ADMIT, Stage.EXPERIMENT)
    assert (issue.comments[-1].reactions, other.comments[-1].reactions) == ([], ["eyes"])


def test_a_newer_command_cancels_a_waiting_experiment(store, issue, admit):
    admit("a", issue)
    admit("b", issue)
    run_next_job(store, "cpu", ExperimentStages(store))
    assert store.get("a").outcome == "cancelled"
    assert not store.is_cancelled(store.get("b"))


def test_a_long_experiment_shows_progress_and_stops_when_superseded(store, issue, admit, drain_github, monkeypatch):
    steps = []

    def experiment(work, progress, runner, card):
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


def answer_with(summary):
    return Result(verdict=Verdict(outcome=Outcome.REPRODUCED, summary=summary, script="print(1)")).model_dump_json()


@pytest.fixture
def follow_up(store, issue, admit, drain_github):
    """A job whose first answer is posted, and which has more work to do."""
    admit("a", issue, body="/repro minimize")
    hand_back(store, result=answer_with("The first answer"))
    drain_github()
    assert "The first answer" in issue.bot_comments[0].body
    assert (store.get("a").stage, store.get("a").follow_ups) == (Stage.EXPERIMENT, 1)


def test_a_follow_up_updates_the_same_comment(store, issue, follow_up, drain_github):
    hand_back(store, result=answer_with("The fuller answer"))
    drain_github()
    [comment] = issue.bot_comments
    assert "The fuller answer" in comment.body
    assert (store.get("a").stage, store.get("a").outcome) == (Stage.DONE, "reproduced")


def test_a_follow_up_whose_gpu_worker_dies_keeps_the_first_answer(store, client, issue, follow_up, drain_github):
    store.advance(store.claim("cpu"), Stage.EXPERIMENT, "gpu")
    brief = JobStore(store.settings.model_copy(update={"repro_lease_seconds": 0.01}))
    assert brief.claim("gpu")
    impatient = store.settings.model_copy(update={"repro_gpu_wait_seconds": 0.01, "repro_redelivery_seconds": 0})
    chores = Chores(JobStore(impatient), client)
    store.board.note_worker("gpu")
    time.sleep(0.03)
    chores.tend()
    assert store.get("a").queue == "gpu"

    store.redis.delete("reprobot:worker:gpu")
    time.sleep(0.03)
    chores.tend()
    drain_github()
    [comment] = issue.bot_comments
    assert "The first answer" in comment.body and "GPU worker went away" in comment.body
    assert (store.get("a").stage, store.get("a").outcome) == (Stage.DONE, "reproduced")


def test_only_a_well_formed_card_is_believed(store):
    card = Card(name="T4", capability=(7, 5), driver="550.1")
    seen = [read_card(store)]
    for text in (card.model_dump_json(), "@someone"):
        store.board.note_worker("gpu", text)
        seen.append(read_card(store))
    assert seen == [None, card, None]


def test_a_lost_runner_costs_an_attempt_and_not_the_result(store, issue, admit, tmp_path):
    admit("a", issue)
    stages = ExperimentStages(JobStore(store.settings.model_copy(update={"repro_runner_socket": tmp_path / "gone"})))
    assert not stages.is_ready()
    run_next_job(store, "cpu", stages)
    assert (store.get("a").stage, store.get("a").attempts) == (Stage.EXPERIMENT, 1)


def test_a_job_that_is_talking_to_github_cannot_be_cancelled(store, github, issue):
    Inbox(store.settings, SecretStr(SECRET)).submit("a", make_trigger(github, issue))
    job = store.claim("github")
    with pytest.raises(operating.JobActionError, match="try again"):
        operating.cancel(store, job)
    store.postpone(job, 100, "rate limit", crashed=False)
    operating.cancel(store, job)
    assert (store.get("a").outcome, store.count_unfinished("github")) == ("cancelled", 0)
