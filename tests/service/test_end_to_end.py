"""Delivery in, comment out, through one running `repro serve`. Only GitHub is a stand-in."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bot.settings import SECRET_VARIABLES
from bot.work import Result
from tests.support.github import FakeGitHub
from tests.support.service import JOB_SECONDS, Service
from tests.support.waiting import wait_until
from workers.job import Stage

TITLE, _, REPORT = (Path(__file__).parent / "deconvolution-gradient.md").read_text().removeprefix("# ").partition("\n")


def report_with(script):
    return f"The float32 sum is wrong on mxnet 1.9.1.\n\n```python\nimport mxnet as mx\n{script}\n```"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with FakeGitHub() as github, Service(github, tmp_path_factory.mktemp("service")) as running:
        yield running


def test_a_real_report_gets_its_matrix_and_a_second_command_edits_it(service):
    issue = service.github.open_issue(TITLE, REPORT)
    calls_before = len(service.github.log)
    job = service.wait_for(service.say(issue))

    [comment] = issue.bot_comments
    verdict = Result.model_validate_json(job.result).verdict
    assert (job.outcome, verdict.ran_version) == ("emulated", "1.9.1"), comment.body
    matrix = [line for line in comment.body.splitlines() if line.startswith("|")]
    assert any("float64" in row and "absent" in row for row in matrix), comment.body
    assert any("emulated" in row and "0.15" in row and "shows" in row for row in matrix), comment.body
    assert issue.comments[0].reactions == ["eyes"]
    assert len(service.github.log) - calls_before <= 10

    passing = "assert mx.nd.ones(3).sum().asscalar() == 3"
    service.wait_for(service.say(issue, f"/repro\n```python\nimport mxnet as mx\n{passing}\n```"))
    assert issue.bot_comments == [comment]
    assert passing in comment.body
    assert (verdict.causes[0].id, verdict.causes[0].operator) == ("gemm-mode", "Deconvolution")


def test_a_script_that_crashes_is_reported_and_the_worker_carries_on(service):
    worker = service.find_process("workers cpu")
    pool = worker.children()
    issue = service.github.open_issue(body=report_with("import os\nprint(mx.nd.ones(3).sum())\nos.abort()"))
    job = service.wait_for(service.say(issue))
    assert "SIGABRT" in issue.bot_comments[0].body
    assert job.error == ""
    assert all(process.is_running() for process in (worker, *pool))


@pytest.mark.parametrize("body", [None, "The float32 sum is wrong: I get 2.9 and expected 3.0."])
def test_an_issue_without_code_is_told_what_is_needed(service, body):
    issue = service.github.open_issue("Help", body)
    service.wait_for(service.say(issue))
    [comment] = issue.bot_comments
    assert "script" in comment.body
    assert len(comment.body) < 1000


def test_a_stranger_runs_nothing(service):
    issue = service.github.open_issue(TITLE, REPORT)
    assert service.wait_for(service.say(issue, author="stranger")).outcome == "declined"
    assert (issue.comments[0].reactions, issue.bot_comments) == (["confused"], [])


def test_repeated_deliveries_and_a_failing_github_end_in_one_comment(service):
    github = service.github
    issue = github.open_issue("Help", None)
    github.fail("GET", "/permission$", 502)
    github.fail("POST", f"/{issue.number}/comments$", 502, after_acting=True)
    event = github.comment_event(issue, github.comment(issue, "/repro"))
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: service.deliver(event, delivery_id="repeated").json(), range(6)))
    assert sorted(answer["duplicate"] for answer in answers) == [False] + [True] * 5
    assert service.wait_for("repeated").outcome == "answered"
    assert len(issue.bot_comments) == len(github.requests("POST", f"/{issue.number}/comments$")) == 1


def test_each_process_holds_only_its_own_secrets(service):
    def held(words):
        return set(SECRET_VARIABLES) & set(service.find_process(words).environ())

    assert held("workers github") == {"GITHUB_WEBHOOK_SECRET", "GITHUB_PRIVATE_KEY_FILE"}
    assert held("gunicorn") == {"GITHUB_WEBHOOK_SECRET"}
    assert held("workers cpu") == set()
    secrets = [*service.github.tokens, service.environment["GITHUB_WEBHOOK_SECRET"]]
    secrets.append(service.store.settings.redis_url.get_secret_value())
    assert not [secret for secret in secrets if secret in service.read_log()]


def test_a_job_resumes_after_its_worker_is_killed(service):
    issue = service.github.open_issue("Help", None)
    service.github.fail("POST", f"/{issue.number}/comments$", delay=2)
    worker = service.find_process("workers github")
    job_id = service.say(issue)
    wait_until(lambda: issue.bot_comments, JOB_SECONDS)
    for process in worker.children():
        process.kill()
    assert service.store.get(job_id).stage is Stage.PUBLISH
    job = service.wait_for(job_id)
    assert (job.outcome, job.attempts, len(issue.bot_comments)) == ("answered", 2, 1)


def test_sigterm_stops_every_process(service):
    """Last, since it ends the service that the tests share."""
    processes = service.find_process("gunicorn").parent().children(recursive=True)
    assert service.stop() == 0
    assert len(processes) >= 7
    wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in processes))
