"""What the bot decides on admitting a trigger, and what it may ask of the service that runs it."""

from typing import Protocol

from bot.work import Work
from repro.values import Value


class Plan(Value):
    """Stored with the job and handed back to `publish`. Only `work` is read by anyone else."""

    work: Work | None = None  # with none, the job goes straight to `publish`
    notice: str = ""  # the bot's own Markdown, posted when there is no work


class Host(Protocol):
    """State that outlives a job. Each call is made for the current job, and is safe to repeat."""

    def cancel_earlier_work(self) -> None:
        """Stop the experiments of earlier triggers with the same subject, running or still to come."""

    def spend(self, quota: str, *, limit: int, seconds: float) -> bool:
        """Count this job against a quota, unless `limit` others were counted in the last `seconds`."""

    def has_worker(self, queue: str) -> bool:
        """Whether a live worker takes work from this queue."""
