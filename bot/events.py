"""Turns a delivery into a trigger. Runs in the web process: no I/O, no engine."""

import json
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from typing import Any

from pydantic import AwareDatetime, BaseModel, ValidationError

from bot.commands import find_commands
from bot.marker import has_marker
from bot.trigger import Command, Event, Issue, Reply, Trigger


class MalformedDeliveryError(Exception):
    """The body is not what GitHub sends for this event. The message quotes none of it."""


class _User(BaseModel):
    login: str
    type: str = "User"


class _Label(BaseModel):
    name: str


class _Issue(BaseModel):
    number: int
    id: int | None = None
    title: str = ""
    body: str | None = None
    user: _User | None = None
    pull_request: dict[str, Any] | None = None
    labels: list[_Label | None] | None = None
    locked: bool = False
    state: str = "open"
    updated_at: AwareDatetime | None = None


class _Comment(BaseModel):
    id: int
    body: str | None = None
    user: _User | None = None
    created_at: AwareDatetime
    updated_at: AwareDatetime | None = None


class _Repository(BaseModel):
    full_name: str


class _Installation(BaseModel):
    id: int


class _Delivery(BaseModel):
    action: str
    issue: _Issue
    repository: _Repository
    sender: _User | None = None
    installation: _Installation | None = None
    changes: dict[str, Any] = {}
    label: _Label | None = None

    def earlier(self, field: str) -> str | None:
        """What an edit replaced; None if it left the field alone."""
        change = self.changes.get(field)
        return str(change.get("from") or "") if isinstance(change, dict) else None

    def trigger(self, sender: _User, at: datetime, **details: Any) -> Trigger:
        return Trigger(
            issue=_describe(self.repository.full_name, self.issue),
            sender=sender.login,
            at=at,
            installation_id=self.installation.id if self.installation else None,
            **details,
        )


class _CommentDelivery(_Delivery):
    comment: _Comment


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


def read_issue(repository: str, fields: object) -> Issue:
    """From an answer of the API, which has a delivery's form."""
    return _describe(repository, _Issue.model_validate(fields))


def _read_comment(body: bytes) -> Trigger | None:
    delivery = _CommentDelivery.model_validate_json(body)
    comment, text, is_edit = delivery.comment, delivery.comment.body or "", delivery.action == "edited"
    # Whoever edits a command in is the one who gives it.
    sender, earlier = (delivery.sender, delivery.earlier("body")) if is_edit else (comment.user, "")
    # With a personal token, the bot's own comments come from a user, and only the marker tells them apart.
    if sender is None or earlier is None or not (_is_person(sender) and _is_person(comment.user)) or has_marker(text):
        return None
    at = (comment.updated_at if is_edit else None) or comment.created_at
    if added := Counter(find_commands(text)) - Counter(find_commands(earlier)):
        return delivery.trigger(
            sender, at, command=Command(comment_id=comment.id, arguments=next(iter(added)), body=text)
        )
    if comment.user == delivery.issue.user and _is_open_issue(delivery.issue):
        reply = Reply(comment_id=comment.id, body=text, earlier_body=earlier)
        return delivery.trigger(sender, at, event=Event.REPLIED, reply=reply)
    return None


def _read_issue_change(body: bytes) -> Trigger | None:
    delivery = _Delivery.model_validate_json(body)
    issue, sender = delivery.issue, delivery.sender or delivery.issue.user
    if sender is None or not _is_person(sender) or not _is_open_issue(issue):
        return None
    label = delivery.label.name if delivery.label else None
    trigger = delivery.trigger(sender, _time_of(issue), event=Event(delivery.action), label=label)
    if trigger.event is not Event.EDITED:
        return trigger
    earlier = {field: text for field in ("title", "body") if (text := delivery.earlier(field)) is not None}
    return trigger.model_copy(update={"earlier": trigger.issue.model_copy(update=earlier)}) if earlier else None


def _read_removal(body: bytes) -> Trigger:
    delivery = _Delivery.model_validate_json(body)
    return delivery.trigger(delivery.sender or _User(login="ghost"), _time_of(delivery.issue), event=Event.GONE)


def _time_of(issue: _Issue) -> datetime:
    if issue.updated_at is None:
        raise MalformedDeliveryError("Missing or invalid in the payload: issue.updated_at.")
    return issue.updated_at


def _is_person(user: _User | None) -> bool:
    return user is not None and user.type != "Bot"


def _is_open_issue(issue: _Issue) -> bool:
    return issue.pull_request is None and issue.state == "open" and not issue.locked


def _describe(repository: str, issue: _Issue) -> Issue:
    return Issue(
        repository=repository,
        number=issue.number,
        id=issue.id,
        title=issue.title,
        body=issue.body or "",
        author=issue.user.login if issue.user else None,
        is_pull_request=issue.pull_request is not None,
        labels=tuple(label.name for label in issue.labels or () if label),
        locked=issue.locked,
    )


_READERS: dict[tuple[str, str], Callable[[bytes], Trigger | None]] = {
    ("issue_comment", "created"): _read_comment,
    ("issue_comment", "edited"): _read_comment,
    ("issues", "opened"): _read_issue_change,
    ("issues", "edited"): _read_issue_change,
    ("issues", "labeled"): _read_issue_change,
    ("issues", "deleted"): _read_removal,
    ("issues", "transferred"): _read_removal,
}
