"""Puts a result on GitHub: the comment, the labels and the check run."""

from dataclasses import replace
from urllib.parse import quote

from github import UnknownObjectException

from bot.checks import write_check
from bot.client import Client, Repository, tolerating_refusal
from bot.comment import Thread
from bot.errors import PermanentError
from bot.events import read_issue
from bot.labels import labels_for, relabel
from bot.marker import Marker
from bot.plan import Plan
from bot.rendering import comparison_of
from bot.trigger import Trigger
from bot.work import Result


def post_result(
    trigger: Trigger, plan: Plan, result: Result | None, text: str, client: Client, *, is_final: bool
) -> None:
    """Unless it is final, the text starts with a line that says what is still running."""
    with client.open_repository(trigger.issue.repository, trigger.installation_id) as repository:
        comparison = comparison_of(plan, result) if result else None
        if comparison and plan.check and client.app_id:  # only an App may make check runs
            with tolerating_refusal(trigger.subject, "the check run"):
                write_check(repository, client.app_id, comparison.head, trigger.order, comparison.change, text)
        thread = Thread(client, repository.issue(trigger.issue.number))
        outcome, status = result.verdict.outcome if result else plan.outcome, "" if is_final else "running"
        wanted = labels_for(outcome, result.verdict if result else None, plan.labels)
        earlier = plan.work.earlier if plan.work else None
        if earlier and wanted == labels_for(earlier.outcome, earlier, plan.labels) and thread.marker:
            # The labels were settled with the first answer, and a person may have changed them since.
            thread.write_result(replace(thread.marker, order=trigger.order, outcome=outcome or "", status=status), text)
            return
        present = fetch_labels(trigger, repository)
        if thread.has_later_answer(trigger.order):
            return
        labels = relabel(present, thread.marker.labels if thread.marker else (), wanted)
        # In this order, the marker names every label of the bot's at whichever step a failure comes.
        for name in labels.stale:
            with tolerating_refusal(trigger.subject, "removing a label"):
                repository.send("DELETE", f"issues/{trigger.issue.number}/labels/{quote(name, safe='')}")
        thread.write_result(Marker(trigger.order, outcome or "", labels.own, status), text)
        if labels.new:
            with tolerating_refusal(trigger.subject, "adding labels"):
                repository.send("POST", f"issues/{trigger.issue.number}/labels", {"labels": labels.new})


def fetch_labels(trigger: Trigger, repository: Repository) -> tuple[str, ...]:
    """Raises PermanentError for a transferred issue: its new repository gets a delivery, and has its own rules."""
    try:
        now = read_issue(repository.name, repository.get(f"issues/{trigger.issue.number}"))
    except UnknownObjectException:  # if it is gone, the comment's own request will say so
        return trigger.issue.labels
    if None not in (now.id, trigger.issue.id) and now.id != trigger.issue.id:
        raise PermanentError("the issue was transferred")
    return now.labels
