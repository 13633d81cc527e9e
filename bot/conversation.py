"""The bot's side of a job: admit a trigger, show progress, publish the result.

Each step is safe to run twice, and fails with the errors of bot.errors. The caller runs one step at a time per subject.
"""

import logging

from github import GithubException
from github.Issue import Issue

from bot import wording
from bot.client import Client, classify
from bot.comment import write_comment
from bot.errors import RetryableError
from bot.marker import read_marker
from bot.permissions import may_run
from bot.plan import Host, Plan
from bot.trigger import Trigger
from bot.work import Result, Work
from repro.intake.parse import parse_report
from repro.render.markdown import render_comment

log = logging.getLogger(__name__)


def admit(trigger: Trigger, client: Client, host: Host) -> Plan | None:
    """None ends the job with nothing run and nothing more to say."""
    with client.open_issue(trigger) as issue:
        if not may_run(trigger, issue, host):
            _react(issue, trigger, "confused")
            return None
        _react(issue, trigger, "eyes")
        if trigger.issue.is_pull_request:
            return Plan(notice=wording.NO_PULL_REQUESTS)
        follow_ups = _fetch_follow_ups(issue, trigger)
    host.cancel_earlier_work()
    return _plan_triage(trigger, follow_ups)


def show_progress(trigger: Trigger, plan: Plan, step: str, client: Client) -> None:
    """Called now and then during a long experiment, and never after its `publish`."""
    with client.open_issue(trigger) as issue:
        write_comment(client, issue, trigger.order, wording.describe_progress(step))


def publish(trigger: Trigger, plan: Plan, result: Result | None, client: Client) -> None:
    """`result` is None exactly when the plan had no work."""
    text = render_comment(result.verdict) if result else plan.notice
    with client.open_issue(trigger) as issue:
        write_comment(client, issue, trigger.order, text)


def _react(issue: Issue, trigger: Trigger, reaction: str) -> None:
    try:
        issue.get_comment(trigger.command.comment_id).create_reaction(reaction)
    except GithubException as error:
        if isinstance(classify(error), RetryableError):
            raise
        log.warning("%s: the reaction was refused with %s", trigger.subject, error.status)


def _fetch_follow_ups(issue: Issue, trigger: Trigger) -> tuple[str, ...]:
    """The reporter's comments from before the command."""
    return tuple(
        comment.body
        for comment in issue.get_comments()
        if comment.id < trigger.command.comment_id
        and comment.user
        and comment.user.login == trigger.issue.author
        and comment.body
        and not read_marker(comment.body)
    )


def _plan_triage(trigger: Trigger, follow_ups: tuple[str, ...]) -> Plan:
    text = f"# {trigger.issue.title}\n\n{trigger.issue.body}"
    try:
        report = parse_report(text, command=trigger.command.body, follow_ups=follow_ups)
    except Exception:
        log.exception("%s: the report could not be parsed", trigger.subject)
        return Plan(notice=wording.UNREADABLE_REPORT)
    # Where there is a numerical report to read, the engine can say more exactly what is missing.
    if report.script is None and not (report.numerical and trigger.issue.body.strip()):
        return Plan(notice=wording.NEEDS_SCRIPT)
    return Plan(work=Work(report=report))
