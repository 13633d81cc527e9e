"""Decides what a command gets: a run, a short reply, or a refusal."""

import logging

from bot import wording
from bot.arguments import Arguments, UsageError, Verb, parse_arguments
from bot.client import Client, Repository, tolerating_refusal
from bot.comment import Thread
from bot.config import Config
from bot.config_file import ConfigError, fetch_config
from bot.permissions import Sender
from bot.plan import Host, Plan
from bot.planning import make_plan
from bot.pulls import fetch_pull, was_head_at
from bot.reports import Telling, follow_ups
from bot.trigger import Command, Trigger

log = logging.getLogger(__name__)


def admit_command(
    trigger: Trigger, command: Command, repository: Repository, client: Client, host: Host
) -> Plan | None:
    config, fault = _config_and_fault(repository)
    plan = _Admission(trigger, command, repository, client, host, config).decide(fault)
    return plan and plan.model_copy(update={"dry_run": config.dry_run})


def excuse_command(trigger: Trigger, repository: Repository, host: Host) -> Plan | None:
    """Reads neither the report nor its files, which are the likely cause of the crash."""
    config, _ = _config_and_fault(repository)
    if not Sender(trigger, repository, config.permissions, host).may_be_answered():
        return None
    return Plan(notice=wording.UNREADABLE_REPORT, kind="reply", dry_run=config.dry_run)


def _config_and_fault(repository: Repository) -> tuple[Config, str]:
    try:
        return fetch_config(repository), ""
    except ConfigError as error:
        return Config(), str(error)


class _Admission:
    def __init__(
        self, trigger: Trigger, command: Command, repository: Repository, client: Client, host: Host, config: Config
    ) -> None:
        self._trigger = trigger
        self._command = command
        self._repository = repository
        self._host = host
        self._config = config
        self._issue = repository.issue(trigger.issue.number)
        self._thread = Thread(client, self._issue)
        self._sender = Sender(trigger, repository, config.permissions, host)

    def decide(self, config_fault: str) -> Plan | None:
        try:
            arguments = parse_arguments(self._command.arguments, on_pull_request=self._trigger.issue.is_pull_request)
        except UsageError as error:
            return self._reply(wording.usage(str(error)))
        if arguments.verb is Verb.HELP:
            return self._reply(wording.HELP, "eyes")
        if arguments.verb is Verb.CANCEL:
            return self._cancel()
        if config_fault:
            return self._reply(wording.nothing_run(config_fault))
        # A locked issue takes edits but no new comment, so there might be nowhere to answer.
        unanswerable = self._trigger.issue.locked and not self._thread.marker
        if unanswerable or not self._sender.may_run(on_gpu=arguments.device == "gpu"):
            self._react("confused")
            return None
        self._react("eyes")
        plan = self._plan(arguments)
        if plan.kind == "result":
            self._host.cancel_earlier_work()
        return plan.model_copy(update={"may_use_gpu": self._sender.may_use_gpu})

    def _plan(self, arguments: Arguments) -> Plan:
        issue, repository = self._trigger.issue, self._repository
        if not issue.is_pull_request:
            said = follow_ups(issue, self._thread.comments)
            before = tuple(body for comment_id, body in said.items() if comment_id < self._command.comment_id)
            return make_plan(Telling(issue, before, self._command.body), arguments, repository, self._config)
        pull = fetch_pull(repository, issue.number)
        if not (
            pull.head.startswith(arguments.commit)
            if arguments.commit
            else was_head_at(pull, self._trigger.at, repository)
        ):
            return Plan(notice=wording.head_moved(pull.head), kind="reply")
        return make_plan(Telling(issue, command=self._command.body), arguments, repository, self._config, pull)

    def _cancel(self) -> Plan | None:
        if not self._sender.may_cancel():
            self._react("confused")
            return None
        self._host.cancel_earlier_work()
        self._react("eyes")
        return Plan(kind="cancel")

    def _reply(self, text: str, reaction: str | None = None) -> Plan | None:
        if not self._sender.may_be_answered():
            self._react("confused")
            return None
        if reaction:
            self._react(reaction)
        return Plan(notice=text, kind="reply")

    def _react(self, reaction: str) -> None:
        if self._config.dry_run:
            log.info("%s: dry run, so no %s reaction", self._trigger.subject, reaction)
            return
        with tolerating_refusal(self._trigger.subject, "the reaction"):
            self._issue.get_comment(self._command.comment_id).create_reaction(reaction)
