"""What someone asked of the bot, as a delivery told it. Stored with each job: add optional fields only."""

from pydantic import AwareDatetime, Field

from repro.values import Value


class Issue(Value):
    """As it read when the request was made, so a later edit cannot change what a maintainer chose to run."""

    repository: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    number: int
    title: str = ""
    body: str = ""
    author: str | None = None
    is_pull_request: bool = False


class Command(Value):
    comment_id: int
    arguments: str  # what follows `/repro` on its line
    body: str  # the whole comment


class Trigger(Value):
    issue: Issue
    sender: str
    at: AwareDatetime  # by GitHub's clock
    command: Command
    installation_id: int | None = None

    @property
    def subject(self) -> str:
        """Triggers with one subject share one comment."""
        return f"{self.issue.repository.lower()}#{self.issue.number}"

    @property
    def order(self) -> str:
        """Sorts a subject's triggers as they were made, in whatever order they were delivered."""
        return f"{int(self.at.timestamp()):011d}.{self.command.comment_id:015d}"
