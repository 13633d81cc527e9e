"""Commands on issues: delivery in, comment out."""

import io
import zipfile

import pytest

from bot import conversation, wording
from bot.errors import PermanentError, RetryableError
from bot.work import Result
from tests.support.reports import NO_SCRIPT, REPORT, SCRIPT, block, result

MOST_CALLS = 10


@pytest.fixture
def issue(github):
    return github.open_issue(body=REPORT)


def test_a_command_gets_eyes_a_verdict_and_a_label_in_few_calls(github, bot, issue):
    job = bot.say(issue)
    assert (issue.comments[0].reactions, issue.bot_comments) == (["eyes"], [])
    bot.finish(job)
    [comment] = issue.bot_comments
    assert "### Not reproduced" in comment.body
    assert SCRIPT in comment.body
    assert (issue.labels, issue.state) == (["repro:not-reproduced"], "open")
    assert len(github.log) <= MOST_CALLS
    assert bot.client.budgets() == {"77": (5000 - len(github.log), 5000)}


@pytest.mark.parametrize(
    ("role", "command", "allowed"),
    [
        ("admin", "/repro", True),
        ("maintain", "/repro", True),
        ("triage", "/repro", True),
        (("release-manager", "write"), "/repro", True),
        (("auditor", "read"), "/repro", False),
        ("read", "/repro", False),
        ("read", "/repro help", False),
        ("read", "/repro cancel", False),
        ("read", "/repro mistyped", False),
        ("write", "/repro device=gpu", True),
        ("triage", "/repro device=gpu", False),
    ],
)
def test_the_role_decides(github, bot, issue, role, command, allowed):
    github.roles["someone"] = role
    assert (bot.say(issue, command, "someone") is not None, bot.cancellations) == (allowed, allowed)
    assert issue.comments[0].reactions == ["eyes" if allowed else "confused"]


def test_the_author_may_run_their_own_issue_on_the_cpu_within_a_quota(github, bot, issue):
    github.config = "permissions:\n  author_runs_per_day: 2"
    assert bot.say(issue, "/repro device=gpu", "reporter") is None
    assert [bot.say(issue, author="reporter") is not None for _ in range(3)] == [True, True, False]
    assert bot.say(issue, "/repro cancel", "reporter") is not None


def test_a_repository_may_ask_for_more_rights(github, bot, issue):
    github.config = "permissions: {run: admin, author: false}"
    github.roles["owner"] = "admin"
    allowed = [bot.say(issue, author=who) is not None for who in ("reporter", "maintainer", "owner")]
    assert allowed == [False, False, True]


def test_an_unknown_user_is_declined_but_an_outage_is_no_refusal(github, bot, issue):
    github.fail("GET", "/permission$", 503)
    with pytest.raises(RetryableError):
        bot.say(issue)
    assert issue.comments[0].reactions == []
    github.fail("GET", "/permission$", 404, message="Not Found")
    assert bot.say(issue) is None


def test_a_refused_reaction_or_label_does_not_stop_the_job(github, bot, issue):
    github.fail("POST", "/reactions$", 403)
    github.fail("POST", "/labels$", 403)
    bot.finish(bot.say(issue), result())
    assert (len(issue.bot_comments), issue.labels) == (1, [])


def test_options_and_a_code_block_reach_the_engine(bot, issue):
    script = SCRIPT.replace("ones", "zeros")
    work = bot.say(issue, f"/repro version=1.26.4 device=cpu repeat=7\n{block(script)}").plan.work
    assert (work.options.release, work.options.device, work.options.repeat) == ("1.26.4", "cpu", 7)
    assert work.report.script.strip() == script


def test_a_script_in_the_command_is_run_whatever_the_issue_is_about(github, bot):
    issue = github.open_issue("The docs have a broken link", "See the install page.")
    assert bot.say(issue, "/repro\n" + block("import numpy as np\nprint(np.arange(3))")).plan.work.report.numerical


def test_help_and_mistakes_get_one_reply_each_and_leave_the_verdict_alone(bot, issue):
    bot.finish(bot.say(issue), result())
    bot.finish(bot.say(issue, "/repro help"))
    mistyped = bot.say(issue, "/repro @team verison=2")
    bot.finish(mistyped)
    bot.finish(mistyped)
    verdict, helped, usage = issue.bot_comments
    assert (verdict.edits, bot.cancellations) == (0, 1)
    assert helped.body.endswith(wording.HELP)
    assert "`@team` is not a command or an option" in usage.body
    bot.finish(bot.say(issue), result("not-reproduced"))
    assert [comment.edits for comment in issue.bot_comments] == [1, 0, 0]


def test_an_edit_runs_only_what_it_adds_and_as_its_editor(github, bot, issue):
    comment = github.comment(issue, "/repro repeat=2")
    assert bot.edit_comment(issue, comment, "Typo.\n/repro repeat=2") is None
    assert bot.edit_comment(issue, comment, "/repro repeat=2\n/repro repeat=3").plan.work.options.repeat == 3
    assert bot.edit_comment(issue, comment, "/repro repeat=4", editor="stranger") is None


def test_the_script_may_come_from_the_reporters_comment_but_not_a_strangers(github, bot):
    issue = github.open_issue(body=NO_SCRIPT)
    github.comment(issue, REPORT, "reporter")
    github.comment(issue, REPORT.replace("ones", "zeros"), "stranger")
    event = github.comment_event(issue, github.comment(issue, "/repro"))
    github.comment(issue, REPORT.replace("ones", "empty"), "reporter")
    report = bot.admit("issue_comment", event).plan.work.report
    assert "np.ones" in report.script
    assert not any(word in report.model_dump_json() for word in ("zeros", "empty"))


def test_an_attached_script_runs_with_its_attached_data(github, bot):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("case/values.txt", "1 2 4")
    script = b"import numpy as np\nassert np.loadtxt('values.txt', dtype='float32').sum() == 7\n"
    links = [github.attach("sum.py", script), github.attach("case.zip", archive.getvalue()), github.attach("x.py", b"")]
    issue = github.open_issue(body="\n\n".join([NO_SCRIPT, *links]))
    assert bot.finish(bot.say(issue)).outcome == "not-reproduced"
    assert "`x.py` was not fetched" in issue.bot_comments[0].body


def test_a_denial_that_the_script_does_not_catch_is_named(github, bot, tmp_path):
    (tmp_path / "canary").touch()
    script = f"import os\nprint(os.listdir({str(tmp_path)!r}))\n{SCRIPT}"
    issue = github.open_issue(body=f"{NO_SCRIPT}\n\n{block(script)}")
    bot.finish(bot.say(issue))
    [comment] = issue.bot_comments
    assert "PermissionError" in comment.body and "canary" not in comment.body, comment.body


def test_an_empty_issue_is_told_what_is_needed(github, bot):
    issue = github.open_issue("Help", None)
    assert bot.finish(bot.say(issue)) is None
    assert issue.bot_comments[0].body.endswith(wording.NEEDS_SCRIPT)


def test_progress_sits_above_the_earlier_verdict_which_a_cancel_keeps(bot, issue):
    bot.finish(bot.say(issue), result(summary="The first answer"))
    job = bot.say(issue)
    for step in ("one", "two\n```\n@someone"):
        conversation.show_progress(job.trigger, job.plan, step, bot.client)
    [comment] = issue.bot_comments
    assert (comment.body.count("**Running.**"), "The first answer" in comment.body) == (1, True)
    assert "`@someone`" in comment.body
    bot.finish(bot.say(issue, "/repro cancel"))
    bot.finish(job, result(summary="Too late"))
    assert bot.cancellations == 3
    assert [words in comment.body for words in (wording.CANCELLED, "first answer", "Running", "late")] == [1, 1, 0, 0]


def test_an_older_result_changes_neither_comment_nor_labels(bot, issue):
    older, newer = bot.say(issue), bot.say(issue)
    bot.finish(newer, result("not-reproduced"))
    bot.finish(older, result("reproduced", "tf32"))
    assert (issue.labels, issue.bot_comments[0].edits) == (["repro:not-reproduced"], 0)


def test_only_the_bots_own_stale_labels_go(github, bot, issue):
    github.config = "labels:\n  reproduced: Confirmed bug\n  emulated: off"
    issue.labels += ["repro:tf32", "help wanted"]
    bot.finish(bot.say(issue), result("reproduced", "tf32"))
    assert issue.labels == ["repro:tf32", "help wanted", "Confirmed bug"]
    bot.finish(bot.say(issue), result("emulated", "gemm-mode", "likely"))
    assert issue.labels == ["repro:tf32", "help wanted", "repro:gemm-mode"]
    bot.finish(bot.say(issue), result("needs-info", "overflow", "suspected"))
    assert issue.labels == ["repro:tf32", "help wanted", "repro:needs-info"]


@pytest.mark.parametrize(("method", "path"), [("DELETE", "/labels/"), ("PATCH", "/comments/"), ("POST", "/labels$")])
@pytest.mark.parametrize("after_acting", [False, True])
def test_publishing_can_be_repeated_after_a_failure_at_any_step(github, bot, issue, method, path, after_acting):
    bot.finish(bot.say(issue), result("not-reproduced"))
    job = bot.say(issue)
    github.fail(method, path, 502, after_acting=after_acting)
    with pytest.raises(RetryableError):
        bot.finish(job, result())
    bot.finish(job, result())
    assert (issue.labels, len(issue.bot_comments)) == (["repro:reproduced"], 1)
    bot.finish(bot.say(issue), Result.failure("Out of disk"))
    assert issue.labels == []


def test_a_dry_run_writes_nothing(github, bot, issue, caplog):
    github.config = "dry_run: true"
    job = bot.say(issue)
    conversation.show_progress(job.trigger, job.plan, "step", bot.client)
    with caplog.at_level("INFO"):
        bot.finish(job, result(summary="Only logged"))
    assert [each.path for each in github.log if each.method != "GET"] == ["/app/installations/77/access_tokens"]
    assert "Only logged" in caplog.text


def test_an_invalid_file_is_named_by_key_and_line_and_nothing_runs(github, bot, issue):
    github.config = "auto: all\nbudget:\n  secnds: 5"
    assert bot.finish(bot.say(issue)) is None
    assert "Line 3, `budget.secnds`: there is no such key; `seconds` is the nearest." in issue.bot_comments[0].body


def test_defaults_and_budgets_come_from_the_file_within_the_operators_caps(github, bot, issue, monkeypatch):
    monkeypatch.setenv("REPRO_MAX_SECONDS", "200")
    github.config = "framework: numpy\nversion: 1.20\nbudget: {seconds: 900, memory_mb: 512}"
    work = bot.say(issue).plan.work
    assert (work.report.reported_version, work.options.seconds, work.options.memory_mb) == ("1.20", 200, 512)
    assert len(work.caveats) == 2
    github.config = "framework: mxnet\nversion: 1.9.1"
    assert bot.say(issue).plan.work.report.reported_version is None


def test_a_locked_issue_is_run_only_if_there_is_a_comment_to_edit(github, bot, issue):
    assert bot.say(github.open_issue(body=REPORT, locked=True)) is None
    bot.finish(bot.say(issue), result())
    issue.locked = True
    bot.finish(bot.say(issue), result("not-reproduced"))
    assert "Not reproduced" in issue.bot_comments[0].body


@pytest.mark.parametrize("fate", ["deleted", "transferred"])
def test_an_issue_that_goes_away_stops_its_run_and_gets_no_comment(github, bot, issue, fate):
    job, details = bot.say(issue), {}
    if fate == "transferred":
        moved = github.transfer(issue, "acme/private")
        details["changes"] = {"new_issue": github.describe_issue(moved), "new_repository": {}}
    issue.deleted = fate == "deleted"
    assert (bot.admit("issues", github.issue_event(issue, fate, **details)), bot.cancellations) == (None, 2)
    with pytest.raises(PermanentError, match=fate):
        conversation.show_progress(job.trigger, job.plan, "step", bot.client)
    with pytest.raises(PermanentError, match=fate):
        bot.finish(job, result())
    assert issue.bot_comments == []
