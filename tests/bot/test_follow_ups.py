"""What is added to an answer after it is posted: other releases, a smaller script, and a real GPU."""

import pytest

from bot.work import Result, Step
from repro.environments.provide import environment_for
from repro.hardware.builds import SETTING
from tests.followup.test_releases import CHECK, FROZEN, OLD
from tests.hardware.test_confirm import AMPERE, PlayedCard
from tests.planted.reports_mxnet import planted
from tests.support.reports import REPORT, SCRIPT, block, result

STALLED_SUM = """\
import numpy as np
unused = np.arange(5) * 2
total = np.cumsum(np.ones(4096, np.float16))[-1]
assert total == 4096"""
ON_AN_OLD_RELEASE = {"framework": "numpy", "reported_version": "1.26.4", "ran_version": "1.26.4", "script": SCRIPT}
ON_A_GPU = "The sum is wrong on an A100: I expected 3.0.\n\n" + block(
    "import mxnet as mx\nassert mx.nd.ones(3, ctx=mx.gpu()).sum().asscalar() == 3"
)


def test_minimize_adds_a_smaller_script_to_the_posted_answer(github, bot):
    issue = github.open_issue(body=f"The float16 sum is wrong: this raises AssertionError.\n\n{block(STALLED_SUM)}")
    job = bot.say(issue, "/repro minimize")
    following = bot.publish(job, job.plan, bot.perform(job.plan))
    [comment] = issue.bot_comments
    assert "**Cutting the script down.**" in comment.body and "### Reproduced" in comment.body

    fuller = bot.perform(following)
    assert bot.publish(job, following, fuller) is None
    assert "unused" not in fuller.verdict.minimal_script
    assert fuller.verdict.minimal_script.strip() in comment.body
    assert (issue.bot_comments, comment.edits, "will be updated" in comment.body) == ([comment], 1, False)


def test_bisect_adds_the_fix_and_a_regression_test_to_the_posted_answer(github, bot, monkeypatch):
    # The other releases would each be a download.
    monkeypatch.setattr("repro.followup.bench.releases", lambda report, at_hand: ["1.4.0", "1.9.1"])
    issue = github.open_issue(body=f"On {OLD} the gradient is wrong, and this fails.\n\n{block(FROZEN + CHECK)}")
    verdict = bot.finish(bot.say(issue, "/repro bisect")).verdict
    [comment] = issue.bot_comments
    assert (verdict.fixed_in, comment.edits, "will be updated" in comment.body) == ("1.9.1", 1, False)
    assert "compare/1.4.0...1.9.1" in comment.body and verdict.regression_test.source.strip() in comment.body


def test_bisect_says_when_there_is_nothing_to_bisect(github, bot):
    issue = github.open_issue(body=REPORT)
    bot.finish(bot.say(issue, "/repro bisect"))
    assert "nothing to bisect" in issue.bot_comments[0].body


def test_an_old_releases_fault_is_tried_on_the_newest_unasked_and_in_few_calls(github, bot):
    bot.finish(bot.say(github.open_issue(body=REPORT)), result())  # the token lasts an hour
    assert bot.client.login
    issue, calls_before = github.open_issue(body=REPORT), len(github.log)
    job = bot.say(issue)
    following = bot.publish(job, job.plan, result("reproduced", "kernel-bug", **ON_AN_OLD_RELEASE))
    assert (following.work.step, following.work.queue) == (Step.FOLLOW_UP, "cpu")
    assert "will be updated" not in issue.bot_comments[0].body

    issue.labels.remove("repro:kernel-bug")
    fuller = result("reproduced", "kernel-bug", findings=["Later news"], **ON_AN_OLD_RELEASE)
    assert bot.publish(job, following, fuller) is None
    assert ("Later news" in issue.bot_comments[0].body, issue.labels) == (True, ["repro:reproduced"])
    assert len(github.log) - calls_before <= 10


def test_the_operator_can_turn_off_what_is_unasked(github, bot, monkeypatch):
    monkeypatch.setenv("REPRO_TRY_NEWEST", "0")
    issue, first = github.open_issue(body=REPORT), result("reproduced", "kernel-bug", **ON_AN_OLD_RELEASE)
    plain, asked = bot.say(issue), bot.say(issue, "/repro bisect")
    assert bot.publish(plain, plain.plan, first) is None
    assert bot.publish(asked, asked.plan, first).work.options.bisect
    assert "**Bisecting the releases.**" in issue.bot_comments[0].body


@pytest.mark.parametrize(("outcome", "superseded"), [("not-reproduced", False), ("reproduced", True)])
def test_no_update_is_promised_that_will_not_come(github, bot, outcome, superseded):
    issue = github.open_issue(body=REPORT)
    job, bot.superseded = bot.say(issue, "/repro bisect"), superseded
    assert bot.publish(job, job.plan, result(outcome, script=SCRIPT)) is None
    assert "will be updated" not in issue.bot_comments[0].body


def test_a_real_gpu_confirms_the_posted_answer_and_its_labels_follow(github, bot, runner, monkeypatch):
    issue = github.open_issue("The GPU gives a wrong result", planted("tf32", seed=0).text)
    job, bot.card, bot.runner = bot.say(issue), AMPERE, PlayedCard(runner, "tf32")
    monkeypatch.setenv(SETTING, str(environment_for(job.plan.work.report).python))
    following = bot.publish(job, job.plan, bot.perform(job.plan))
    [comment] = issue.bot_comments
    assert (following.work.queue, bot.runner.real, issue.labels) == ("gpu", [], ["repro:emulated", "repro:tf32"])
    assert "**Running it on a real GPU.**" in comment.body

    assert bot.publish(job, following, bot.perform(following)) is None
    assert AMPERE.name in comment.body and "will be updated" not in comment.body
    assert (issue.bot_comments, issue.labels) == ([comment], ["repro:tf32", "repro:reproduced"])


@pytest.mark.parametrize(
    ("who", "command", "card", "queue"),
    [
        ("maintainer", "/repro", AMPERE, "gpu"),
        ("maintainer", None, AMPERE, "gpu"),
        ("maintainer", "/repro", None, None),
        ("maintainer", "/repro device=cpu", AMPERE, None),
        ("triager", "/repro", AMPERE, None),
        ("reporter", "/repro", AMPERE, None),
        ("reporter", None, AMPERE, None),
    ],
)
def test_the_gpu_needs_write_permission_and_a_live_worker(github, bot, who, command, card, queue):
    github.roles["triager"], bot.card = "triage", card
    issue = github.open_issue(body=ON_A_GPU, author=who)
    job = bot.say(issue, command, who) if command else bot.open(issue)
    following = bot.publish(job, job.plan, result("needs-gpu"))
    assert (following and following.work.queue) == queue
    assert ("will be updated" in issue.bot_comments[0].body) == bool(queue)


def test_the_gpu_follows_a_bisection_unless_that_was_stopped(github, bot):
    issue, bot.card = github.open_issue(body=ON_A_GPU), AMPERE
    job, first = bot.say(issue, "/repro bisect"), result("emulated", script=SCRIPT, summary="The first answer")
    bisection = bot.publish(job, job.plan, first)
    assert (bisection.work.step, bot.publish(job, bisection, first).work.step) == (Step.FOLLOW_UP, Step.GPU)
    assert bot.publish(job, bisection, Result.failure("It was stopped.")) is None
    [comment] = issue.bot_comments
    assert [words in comment.body for words in ("first answer", "was stopped", "will be updated")] == [1, 1, 0]
