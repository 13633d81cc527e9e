"""What someone asked of the bot, as a delivery told it. Stored with each job: add optional fields only."""

from enum import StrEnum

from pydantic import AwareDatetime, Field

from repro.values import Value

REPOSITORY_NAME = r"^[\w.-]+/[\w.-]+$"
_LAST_ORDER = "9" * 11


class Issue(Value):
    """As it read when the request was made, so a later edit cannot change what a maintainer chose to run."""

    repository: str = Field(pattern=REPOSITORY_NAME)
    number: int
    title: str = ""
    body: str = ""
    author: str | None = None
    is_pull_request: bool = False
    id: int | None = None  # a transfer changes it; renaming the repository does not
    labels: tuple[str, ...] = ()
    locked: bool = False


class Command(Value):
    comment_id: int
    arguments: str  # what follows `/repro` on its line
    body: str  # the whole comment


class Event(StrEnum):
    COMMAND = "command"
    OPENED = "opened"
    EDITED = "edited"
    LABELED = "labeled"
    REPLIED = "replied"  # the issue's author wrote or edited a comment that has no new command
    GONE = "gone"  # deleted or transferred


class Reply(Value):
    comment_id: int
    body: str
    earlier_body: str = ""


class Trigger(Value):
    issue: Issue
    sender: str
    at: AwareDatetime  # by GitHub's clock
    command: Command | None = None
    installation_id: int | None = None
    event: Event = Event.COMMAND
    earlier: Issue | None = None  # before an edit
    label: str | None = None  # just added
    reply: Reply | None = None

    @property
    def subject(self) -> str:
        """Triggers with one subject share one comment."""
        return f"{self.issue.repository.lower()}#{self.issue.number}"

    @property
    def order(self) -> str:
        """Sorts a subject's triggers as they were made, in whatever order they were delivered."""
        if self.event is Event.GONE:
            return _LAST_ORDER
        comment = self.command or self.reply
        return f"{int(self.at.timestamp()):011d}.{comment.comment_id if comment else 0:015d}"
