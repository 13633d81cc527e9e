"""What an operator does to the jobs of a running service."""

import os

from bot.settings import SettingsError
from workers.job import FORMAT_VERSION, Ending, Job, Stage
from workers.redis_server import PrivateRedis, private_directory
from workers.settings import QueueSettings
from workers.store import JobStore

CANCELLED_BY_OPERATOR = "The bot's operator cancelled this run."


class JobActionError(Exception):
    """The message tells the operator why nothing was done."""


def find_store() -> JobStore:
    """The store at REDIS_URL, or else in the private Redis of `repro serve`."""
    settings = QueueSettings.load()
    if os.environ.get("REDIS_URL"):
        return JobStore(settings)
    private = PrivateRedis.find(private_directory())
    if private is None:
        raise SettingsError(f"REDIS_URL is not set, and `repro serve` has not run in {private_directory().parent}")
    return JobStore(QueueSettings.model_validate(settings.model_dump() | {"redis_url": private.url}))


def find_job(store: JobStore, name: str) -> Job:
    """By its id, or by the start of one."""
    ids = [name] if store.knows(name) else [row["id"] for row in store.summaries() if row["id"].startswith(name)]
    if len(ids) > 1:
        raise JobActionError(f"{len(ids)} jobs have an id that starts with {name!r}.")
    try:
        job = store.get(ids[0]) if ids else None
        if job and job.version != FORMAT_VERSION:
            raise ValueError
    except ValueError:
        raise JobActionError(f"Job {ids[0]} was stored by another release of reprobot.") from None
    if job is None:
        raise JobActionError(f"There is no job {name!r}.")
    return job


def retry(store: JobStore, job: Job) -> None:
    """The job starts again from its trigger, so permissions are checked again too."""
    if not job.trigger:
        raise JobActionError(f"Job {job.id} was declined, and its request was not kept.")
    if not store.reopen(job.id):
        raise JobActionError(f"Job {job.id} has not finished.")


def cancel(store: JobStore, job: Job) -> None:
    """A running experiment stops at its worker's next heartbeat, and the issue is told."""
    from bot.work import Result
    from workers.experiment_stages import hand_over

    seized = store.seize(job.id)
    if seized is None:
        state = "has finished" if job.stage is Stage.DONE else "is talking to GitHub; try again in a moment"
        raise JobActionError(f"Job {job.id} {state}.")
    outcome = seized.outcome or Ending.CANCELLED.value
    if seized.stage is Stage.EXPERIMENT:
        hand_over(store, seized, Result.failure(CANCELLED_BY_OPERATOR), outcome=outcome)
    else:
        store.finish(seized, outcome)
