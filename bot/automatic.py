"""Decides whether to triage an issue unasked. Whatever is in doubt gets silence."""

import logging

from bot.arguments import Arguments
from bot.client import Client, Repository
from bot.comment import Thread
from bot.config import Config
from bot.config_file import ConfigError, fetch_config
from bot.permissions import Sender
from bot.plan import Host, Plan
from bot.planning import make_plan
from bot.reports import Telling, UnreadableReportError, fingerprint, follow_ups
from bot.trigger import Event, Trigger
from repro.intake.topic import complains_of_values
from repro.verdict import Outcome

log = logging.getLogger(__name__)


def admit_unasked(trigger: Trigger, repository: Repository, client: Client, host: Host) -> Plan | None:
    try:
        return _admit(trigger, repository, Thread(client, repository.issue(trigger.issue.number)), host)
    except ConfigError as error:  # the file may be there to say `auto: off`
        log.warning("%s: not triaged. %r", trigger.subject, str(error))
    except UnreadableReportError:
        log.exception("%s: the report could not be parsed", trigger.subject)
    return None


def _admit(trigger: Trigger, repository: Repository, thread: Thread, host: Host) -> Plan | None:
    config = fetch_config(repository) if trigger.event is Event.LABELED else None
    if config and not (config.auto == "label" and (trigger.label or "").lower() == config.auto_label.lower()):
        return None
    earlier, telling = _tellings(trigger, thread)
    before, report = earlier.parse() if earlier else None, telling.parse()
    if before and fingerprint(before) == fingerprint(report):
        return None
    marker = thread.marker if before else None
    was_asked = marker is not None and marker.outcome == Outcome.NEEDS_INFO
    # A quick reporter can supply what is missing before the bot has asked for it.
    about_to_ask = before is not None and bool(before.missing) and not (marker and marker.outcome)
    if trigger.event is Event.REPLIED and not (was_asked or about_to_ask):
        return None
    if not complains_of_values(report) and not (before and complains_of_values(before)):
        return None
    config = config or fetch_config(repository)
    sender = Sender(trigger, repository, config.permissions, host)
    if not (was_asked or _is_wanted(trigger, config, sender)) or not sender.may_run():
        return None
    host.cancel_earlier_work()
    plan = make_plan(telling, Arguments(), repository, config) if complains_of_values(report) else Plan(kind="cancel")
    return plan.model_copy(update={"dry_run": config.dry_run, "may_use_gpu": sender.may_use_gpu})


def _tellings(trigger: Trigger, thread: Thread) -> tuple[Telling | None, Telling]:
    """Before the event, where it changed something, and after it."""
    issue, reply = trigger.issue, trigger.reply
    if trigger.event is Event.OPENED:
        return None, Telling(issue)
    said = follow_ups(issue, (comment for comment in thread.comments if comment.created_at <= trigger.at))
    if reply is None:
        later = tuple(said.values())
        return Telling(trigger.earlier, later) if trigger.earlier else None, Telling(issue, later)

    def with_reply(body: str) -> Telling:
        return Telling(issue, tuple(text for _, text in sorted((said | {reply.comment_id: body}).items()) if text))

    return with_reply(reply.earlier_body), with_reply(reply.body)


def _is_wanted(trigger: Trigger, config: Config, sender: Sender) -> bool:
    if config.auto == "label":
        # An issue that is opened with the label also gets a `labeled` delivery.
        has_label = config.auto_label.lower() in (label.lower() for label in trigger.issue.labels)
        return has_label and trigger.event is not Event.OPENED
    return config.auto == "all" or (config.auto == "collaborators" and sender.is_collaborator)
