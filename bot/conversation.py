"""The bot's side of a job: admit a trigger, show progress, publish the result.

Each step is safe to run twice, and fails with the errors of bot.errors. The caller runs one step at a time per subject.
"""

import logging

from bot import wording
from bot.admission import admit_command, excuse_command
from bot.automatic import admit_unasked
from bot.client import Client
from bot.comment import Thread
from bot.follow_ups import next_work, with_earlier_answer
from bot.plan import Host, Plan
from bot.publishing import fetch_labels, post_result
from bot.rendering import render
from bot.trigger import Event, Trigger
from bot.work import Result, Step, Work

log = logging.getLogger(__name__)


def admit(trigger: Trigger, client: Client, host: Host) -> Plan | None:
    """None ends the job with nothing run and nothing more to say."""
    if trigger.event is Event.GONE:
        host.cancel_earlier_work()
        return None
    with client.open_repository(trigger.issue.repository, trigger.installation_id) as repository:
        if trigger.command:
            return admit_command(trigger, trigger.command, repository, client, host)
        return admit_unasked(trigger, repository, client, host)


def excuse(trigger: Trigger, client: Client, host: Host) -> Plan | None:
    """In place of an `admit` that keeps crashing. Whoever did not ask hears nothing."""
    if trigger.command is None:
        return None
    with client.open_repository(trigger.issue.repository, trigger.installation_id) as repository:
        return excuse_command(trigger, repository, host)


def show_progress(trigger: Trigger, plan: Plan, step: str, client: Client) -> None:
    """Called now and then during a long experiment, and never after its `publish`."""
    if plan.dry_run:
        return
    with client.open_repository(trigger.issue.repository, trigger.installation_id) as repository:
        thread = Thread(client, repository.issue(trigger.issue.number))
        if not thread.marker:
            fetch_labels(trigger, repository)  # a first comment must not follow a transferred issue
        thread.write_status(trigger.order, "running", wording.describe_progress(step))


def publish(trigger: Trigger, plan: Plan, result: Result | None, client: Client, host: Host) -> Plan | None:
    """`result` is None exactly when the plan had no work. Returns the plan that is to follow, if any."""
    following = None
    if plan.work and result:
        following = _if_it_may_run(next_work(plan.work, result.verdict), plan, host)
        result = with_earlier_answer(plan.work, result)
    status = wording.describe_follow_up(following) if following else ""
    text = "\n\n".join(filter(None, [status, render(plan, result)]))
    if plan.dry_run:
        log.info("%s: dry run, so this was not posted: %r", trigger.subject, text)
    elif plan.kind == "result":
        post_result(trigger, plan, result, text, client, is_final=not status)
    else:
        with client.open_issue(trigger) as issue:
            thread = Thread(client, issue)
            if plan.kind == "reply":
                thread.reply(trigger.order, text)
            elif thread.marker and thread.marker.status == "running":
                thread.write_status(trigger.order, "cancelled", wording.CANCELLED)
    return plan.model_copy(update={"work": following}) if following else None


def _if_it_may_run(work: Work | None, plan: Plan, host: Host) -> Work | None:
    if work is None or host.is_superseded():
        return None
    return work if work.step is not Step.GPU or (plan.may_use_gpu and host.has_worker(work.queue)) else None
