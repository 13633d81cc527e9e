import time

import pytest

from bot.client import Client
from bot.comment import MAX_COMMENT_BYTES, Thread, fit
from bot.errors import PermanentError, RetryableError
from bot.marker import Marker
from bot.settings import GitHubSettings
from tests.support.deliveries import make_trigger
from tests.support.github import TOKEN, TOKEN_LOGIN, FakeGitHub


@pytest.fixture
def issue(github):
    return github.open_issue()


@pytest.fixture
def trigger(github, issue):
    return make_trigger(github, issue)


@pytest.fixture
def token_client(github):
    quick = {"repro_github_write_gap_seconds": 0, "repro_github_timeout_seconds": 1}
    return Client(GitHubSettings(github_api_url=github.url, github_token=TOKEN, **quick))


def write(client, trigger, text):
    with client.open_issue(trigger) as issue:
        Thread(client, issue).write_result(Marker(trigger.order), text)


def texts(issue):
    return [comment.body.partition("\n")[2] for comment in issue.bot_comments]


def test_a_newer_result_edits_and_an_older_one_does_not(github, client, issue, trigger):
    second, third = make_trigger(github, issue), make_trigger(github, issue)
    write(client, trigger, "first")
    write(client, third, "third")
    write(client, second, "second")
    assert texts(issue) == ["third"]
    assert len(github.requests("POST", "access_tokens")) == 1


def test_a_token_finds_its_own_comment(token_client, issue, trigger):
    write(token_client, trigger, "first")
    write(token_client, trigger, "second")
    assert texts(issue) == ["second"]
    assert issue.bot_comments[0].author == TOKEN_LOGIN


def test_someone_elses_marker_is_not_ours(github, client, issue, trigger):
    copied = github.comment(issue, f"{Marker('9' * 11)}\nmine", "stranger")
    write(client, trigger, "result")
    assert (texts(issue), copied.edits) == (["result"], 0)


def test_the_comment_is_found_beyond_the_first_page(github, client, issue, trigger):
    for _ in range(120):
        github.comment(issue, "+1", "stranger")
    write(client, trigger, "first")
    write(client, trigger, "second")
    assert texts(issue) == ["second"]


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 502},
        {"status": 502, "after_acting": True},
        {"status": 307, "headers": {"Location": "/elsewhere"}},
        {"delay": 1.3},
    ],
    ids=["refused", "stored", "redirected", "timed out"],
)
def test_an_unclear_failure_ends_in_one_comment(github, token_client, issue, trigger, fault):
    github.fail("POST", "/comments$", **fault)
    with pytest.raises(RetryableError):
        write(token_client, trigger, "result")
    assert len(github.requests("POST", "/comments$")) == 1
    write(token_client, trigger, "result")
    assert texts(issue) == ["result"]
    assert issue.bot_comments[0].edits == 0


@pytest.mark.parametrize(
    ("status", "message", "headers", "wait"),
    [
        (403, "You have exceeded a secondary rate limit", {"Retry-After": "90"}, 90),
        (403, "You have exceeded a secondary rate limit", {}, 60),
        (429, "Too many requests", {}, 60),
    ],
)
def test_a_rate_limit_says_how_long_to_wait(github, client, trigger, status, message, headers, wait):
    github.fail("GET", "/comments$", status, message=message, headers=headers)
    with pytest.raises(RetryableError) as caught:
        write(client, trigger, "result")
    assert caught.value.wait_seconds == wait


def test_a_spent_allowance_waits_for_its_reset(github, client, trigger):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 1000)}
    github.fail("GET", "/comments$", 403, message="API rate limit exceeded", headers=headers)
    with pytest.raises(RetryableError) as caught:
        write(client, trigger, "result")
    assert 900 < caught.value.wait_seconds <= 1000


def test_a_revoked_token_is_replaced(github, client, issue, trigger):
    write(client, trigger, "first")
    github.tokens.clear()
    with pytest.raises(RetryableError, match="401"):
        write(client, trigger, "second")
    write(client, trigger, "second")
    assert texts(issue) == ["second"]


@pytest.mark.parametrize("state", ["locked", "deleted"])
def test_an_issue_that_takes_no_comment_fails_for_good(client, issue, trigger, state):
    setattr(issue, state, True)
    with pytest.raises(PermanentError, match=state):
        write(client, trigger, "result")


def test_a_long_comment_keeps_its_top_and_whole_lines(client, issue, trigger):
    write(client, trigger, "verdict\n" + "`@someone é`\n" * 10_000)
    lines = texts(issue)[0].splitlines()
    assert len(issue.bot_comments[0].body.encode()) <= MAX_COMMENT_BYTES
    assert (lines[0], set(lines[1:-2])) == ("verdict", {"`@someone é`"})


def test_a_cut_closes_the_code_block_and_the_fold_that_it_falls_in():
    body = fit("verdict\n<details><summary>Script</summary>\n\n````python\n" + "```\n</details>\n" * 9000 + "````")
    assert body.endswith("\n````\n\n</details>\n\n(Cut to fit GitHub's size limit.)")


def test_during_a_rate_limit_no_other_job_asks_again(github, client, trigger):
    github.fail("GET", "/comments$", 429, headers={"Retry-After": "90"})
    for _ in range(3):
        with pytest.raises(RetryableError) as caught:
            write(client, trigger, "result")
    assert len(github.requests("GET", "/comments$")) == 1
    assert 60 < caught.value.wait_seconds <= 90


def test_a_token_is_renewed_before_it_expires(github, client, issue, trigger):
    github.token_seconds = 10
    write(client, trigger, "first")
    github.tokens.clear()
    write(client, trigger, "second")
    assert texts(issue) == ["second"]


def test_an_enterprise_server_has_its_api_under_a_path(tmp_path):
    with FakeGitHub(prefix="/api/v3") as github:
        settings = {name.lower(): value for name, value in github.app_settings(tmp_path).items()}
        client = Client(GitHubSettings(**settings, repro_github_write_gap_seconds=0))
        issue = github.open_issue()
        trigger = make_trigger(github, issue)
        write(client, trigger, "first")
        write(client, trigger, "second")
        with client.open_repository(issue.repository, trigger.installation_id) as repository:
            assert [each["number"] for each in repository.walk("issues")] == [1]
    assert texts(issue) == ["second"]
