import pytest

from bot import conversation, wording
from bot.errors import RetryableError
from bot.work import Result
from tests.support.deliveries import make_trigger

REPORT = "The float32 sum is wrong: I expected 3.0.\n\n```python\nimport numpy as np\nprint(np.ones(3).sum())\n```"


class Host:
    def __init__(self, has_quota=True):
        self.has_quota = has_quota
        self.cancelled = False

    def cancel_earlier_work(self):
        self.cancelled = True

    def spend(self, quota, *, limit, seconds):
        return self.has_quota


@pytest.fixture
def issue(github):
    return github.open_issue(body=REPORT)


@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        ("admin", True),
        ("maintain", True),
        ("write", True),
        ("triage", True),
        (("release-manager", "write"), True),
        (("auditor", "read"), False),
        ("read", False),
    ],
)
def test_the_role_decides(github, client, issue, role, allowed):
    github.roles["someone"] = role
    host = Host()
    plan = conversation.admit(make_trigger(github, issue, author="someone"), client, host)
    assert (plan is not None, host.cancelled) == (allowed, allowed)
    assert issue.comments[0].reactions == ["eyes" if allowed else "confused"]


@pytest.mark.parametrize("has_quota", [True, False])
def test_the_author_may_run_their_own_issue_within_a_quota(github, client, issue, has_quota):
    plan = conversation.admit(make_trigger(github, issue, author="reporter"), client, Host(has_quota))
    assert (plan is not None) == has_quota


def test_an_unknown_user_is_declined_but_an_outage_is_no_refusal(github, client, issue):
    trigger = make_trigger(github, issue)
    github.fail("GET", "/permission$", 503)
    with pytest.raises(RetryableError):
        conversation.admit(trigger, client, Host())
    assert issue.comments[0].reactions == []
    github.fail("GET", "/permission$", 404, message="Not Found")
    assert conversation.admit(trigger, client, Host()) is None


def test_a_refused_reaction_does_not_stop_the_job(github, client, issue):
    github.fail("POST", "/reactions$", 403)
    plan = conversation.admit(make_trigger(github, issue), client, Host())
    assert "np.ones(3)" in plan.work.report.script


def test_the_script_may_come_from_the_reporters_comment_but_not_a_strangers(github, client):
    issue = github.open_issue(body="The float32 sum is wrong.")
    github.comment(issue, REPORT, "reporter")
    github.comment(issue, REPORT.replace("ones", "zeros"), "stranger")
    trigger = make_trigger(github, issue)
    github.comment(issue, REPORT.replace("ones", "empty"), "reporter")
    report = conversation.admit(trigger, client, Host()).work.report
    assert "np.ones" in report.script
    assert not any(word in report.model_dump_json() for word in ("zeros", "empty"))


@pytest.mark.parametrize(
    ("state", "notice"),
    [({"body": None}, wording.NEEDS_SCRIPT), ({"body": REPORT, "is_pull_request": True}, wording.NO_PULL_REQUESTS)],
    ids=["null body", "pull request"],
)
def test_what_cannot_be_run_gets_a_notice(github, client, state, notice):
    issue = github.open_issue("Help", **state)
    trigger = make_trigger(github, issue)
    plan = conversation.admit(trigger, client, Host())
    conversation.publish(trigger, plan, None, client)
    assert plan.work is None
    assert issue.bot_comments[0].body.endswith(notice)


def test_progress_stays_text_and_gives_way_to_the_result(github, client, issue):
    trigger = make_trigger(github, issue)
    plan = conversation.admit(trigger, client, Host())
    conversation.show_progress(trigger, plan, "a\n```\n@someone", client)
    assert issue.bot_comments[0].body.endswith("````text\na ``` @someone\n````")
    conversation.publish(trigger, plan, Result.failure("Out of disk"), client)
    [comment] = issue.bot_comments
    assert "Out of disk" in comment.body
    assert "@someone" not in comment.body
