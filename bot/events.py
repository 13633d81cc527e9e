"""Turns a delivery into a trigger. Runs in the web process: no I/O, no engine."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import AwareDatetime, BaseModel, ValidationError

from bot.commands import find_commands
from bot.marker import read_marker
from bot.trigger import Command, Issue, Trigger


class MalformedDeliveryError(Exception):
    """The body is not what GitHub sends for this event. The message quotes none of it."""


class _User(BaseModel):
    login: str
    type: str = "User"


class _Issue(BaseModel):
    number: int
    title: str = ""
    body: str | None = None
    user: _User | None = None
    pull_request: dict[str, Any] | None = None


class _Comment(BaseModel):
    id: int
    body: str | None = None
    user: _User | None = None
    created_at: AwareDatetime


class _Repository(BaseModel):
    full_name: str


class _Installation(BaseModel):
    id: int


class _CommentEvent(BaseModel):
    issue: _Issue
    comment: _Comment
    repository: _Repository
    installation: _Installation | None = None


def read_trigger(event: str, body: bytes) -> Trigger | None:
    """None for a delivery that asks nothing of the bot, which includes events and actions that it does not know."""
    try:
        payload = json.loads(body)
    except (ValueError, RecursionError):
        raise MalformedDeliveryError("The body is not JSON. Set the webhook's content type to JSON.") from None
    if not isinstance(payload, dict):
        raise MalformedDeliveryError("The body is not a JSON object.")
    reader = _READERS.get((event, str(payload.get("action"))))
    try:
        return reader(body) if reader else None
    except ValidationError as error:
        fields = ", ".join(".".join(map(str, fault["loc"])) or "body" for fault in error.errors())
        raise MalformedDeliveryError(f"Missing or invalid in the payload: {fields}.") from None


def _read_new_comment(body: bytes) -> Trigger | None:
    event = _CommentEvent.model_validate_json(body)
    comment, text = event.comment, event.comment.body or ""
    # With a personal token, the bot's own comments come from a user, and only the marker tells them apart.
    if comment.user is None or comment.user.type == "Bot" or read_marker(text):
        return None
    commands = find_commands(text)
    if not commands:
        return None
    return Trigger(
        issue=_describe_issue(event.repository, event.issue),
        sender=comment.user.login,
        at=comment.created_at,
        command=Command(comment_id=comment.id, arguments=commands[0], body=text),
        installation_id=event.installation.id if event.installation else None,
    )


def _describe_issue(repository: _Repository, issue: _Issue) -> Issue:
    return Issue(
        repository=repository.full_name,
        number=issue.number,
        title=issue.title,
        body=issue.body or "",
        author=issue.user.login if issue.user else None,
        is_pull_request=issue.pull_request is not None,
    )


_READERS: dict[tuple[str, str], Callable[[bytes], Trigger | None]] = {
    ("issue_comment", "created"): _read_new_comment,
}
