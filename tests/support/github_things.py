"""What the stand-in for GitHub holds."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from flask import abort, make_response

APP_ID = "4242"
APP_SLUG = "reprobot-test"
APP_LOGIN = f"{APP_SLUG}[bot]"
INSTALLATION_ID = 77
TOKEN = "personal-token"
TOKEN_LOGIN = "token-owner"
REPOSITORY = "acme/tensors"


def timestamp(seconds_ahead=0):
    return (datetime.now(UTC) + timedelta(seconds=seconds_ahead)).strftime("%Y-%m-%dT%H:%M:%SZ")


def refuse(status, message):
    abort(make_response({"message": message}, status))


@dataclass
class Comment:
    id: int
    author: str
    body: str
    created_at: str = field(default_factory=timestamp)
    updated_at: str | None = None
    edits: int = 0
    reactions: list = field(default_factory=list)


@dataclass
class Issue:
    repository: str
    number: int
    title: str
    body: str | None
    author: str
    id: int = 0
    updated_at: str = field(default_factory=timestamp)
    is_pull_request: bool = False
    branch: str | None = None  # of a pull request
    state: str = "open"
    locked: bool = False
    deleted: bool = False
    moved_to: "Issue | None" = None
    labels: list = field(default_factory=list)
    comments: list = field(default_factory=list)

    @property
    def bot_comments(self):
        return [comment for comment in self.comments if comment.author in (APP_LOGIN, TOKEN_LOGIN)]


@dataclass
class Fault:
    method: str
    path: str  # a regular expression, searched for in the path
    status: int | None = None  # None leaves the answer as it is
    message: str = "Server Error"
    headers: dict = field(default_factory=dict)
    after_acting: bool = False  # the request takes effect, though its sender is not told so
    delay: float = 0
    times: int = 1


@dataclass
class Exchange:
    method: str
    path: str
    body: object
    status: int | None = None
    reply: object = None
