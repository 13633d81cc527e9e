"""Triage that nobody asked for: delivery in, comment or silence out."""

import pytest

from tests.support.reports import NO_SCRIPT, REPORT, SCRIPT, block, result

QUESTION = "import numpy as np\nx = np.ones(3, np.float32) * 0.5"


def test_a_numerical_report_is_triaged_when_it_is_opened(github, bot):
    issue = github.open_issue(body=REPORT)
    bot.finish(bot.open(issue))
    assert "### Not reproduced" in issue.bot_comments[0].body
    assert len(github.log) <= 10


def test_anything_else_gets_silence_and_costs_no_request(github, bot):
    issues = [
        github.open_issue("Add a dark theme to the docs", "It would be easier to read at night."),
        github.open_issue("Help", None),
        github.open_issue("How do I make a float32 array of 3 ones?", f"Is this the usual way?\n\n{block(QUESTION)}"),
        github.open_issue(body=REPORT, author="importer[bot]"),
        github.open_issue(body=REPORT, state="closed"),
    ]
    assert ([bot.open(issue) for issue in issues], github.log) == ([None] * 5, [])


def test_an_edit_of_the_script_or_the_version_runs_again_and_rewording_does_not(github, bot):
    issue = github.open_issue(body=REPORT)
    bot.finish(bot.open(issue), result())
    assert bot.edit(issue, f"Sorry for the noise. {issue.body}") is None
    assert bot.edit(issue, f"{issue.body}\n\nnumpy version: 1.26.4").plan.work.report.reported_version == "1.26.4"
    bot.finish(bot.edit(issue, issue.body.replace("ones", "zeros")), result("not-reproduced"))
    [comment] = issue.bot_comments
    assert (comment.edits, bot.cancellations, issue.labels) == (1, 3, ["repro:not-reproduced"])


def test_an_edit_that_withdraws_the_report_stops_its_run(github, bot):
    issue = github.open_issue("Question", REPORT)
    bot.open(issue)
    assert bot.finish(bot.edit(issue, "Never mind.")) is None
    assert (bot.cancellations, issue.bot_comments) == (2, [])


def test_needs_info_asks_once_and_runs_when_the_author_supplies_it(github, bot):
    issue = github.open_issue(body=NO_SCRIPT)
    bot.finish(bot.open(issue))
    [comment] = issue.bot_comments
    assert ("Please supply" in comment.body, issue.labels) == (True, ["repro:needs-info"])
    assert bot.say(issue, "I will get to it tomorrow.", "reporter") is None
    assert bot.say(issue, block(SCRIPT), "stranger") is None
    bot.finish(bot.say(issue, f"Here it is:\n\n{block(SCRIPT)}", "reporter"))
    assert (issue.bot_comments, comment.edits, issue.labels) == ([comment], 1, ["repro:not-reproduced"])
    assert bot.say(issue, block(SCRIPT.replace("3", "4")), "reporter") is None


def test_a_script_supplied_before_the_bot_has_asked_is_not_lost(github, bot):
    issue = github.open_issue(body=NO_SCRIPT)
    asking = bot.open(issue)
    supplied = bot.say(issue, block(SCRIPT), "reporter")
    bot.finish(supplied, result())
    bot.finish(asking)
    assert issue.labels == ["repro:reproduced"]


def test_what_a_command_asked_for_is_run_even_with_automatic_triage_off(github, bot):
    github.config = "auto: off"
    issue = github.open_issue(body=NO_SCRIPT)
    assert bot.open(issue) is None
    bot.finish(bot.say(issue))
    assert bot.edit(issue, REPORT).plan.work.report.script


@pytest.mark.parametrize(
    ("config", "author", "triaged"),
    [
        ("auto: collaborators", "reporter", False),
        ("auto: collaborators", "maintainer", True),
        ("auto: off", "maintainer", False),
        ("auto: label", "maintainer", False),
        ("auto: of", "maintainer", False),
        ("permissions: {author: false}", "reporter", False),
        ("permissions: {author_runs_per_day: 0}", "reporter", False),
    ],
)
def test_the_mode_decides(github, bot, config, author, triaged):
    github.config = config
    assert (bot.open(github.open_issue(body=REPORT, author=author)) is not None) == triaged


def test_on_a_label_only_that_label_starts_it_and_edits_follow(github, bot):
    issue = github.open_issue(body=REPORT)
    assert bot.label(issue, "repro") is None
    github.config = "auto: label\nauto_label: Numerics"
    assert bot.edit(issue, REPORT.replace("ones", "empty")) is None
    assert bot.label(issue, "bug") is None
    assert bot.label(issue, "numerics").plan.work
    assert bot.edit(issue, REPORT).plan.work
