"""The stored record of one delivery's way to a result."""

from enum import StrEnum

from repro.values import Value

FORMAT_VERSION = 1
GITHUB_QUEUE = "github"
QUEUES = (GITHUB_QUEUE, "cpu", "gpu")
_PROGRESS_SUFFIX = "/progress"  # no delivery id has a slash


class Stage(StrEnum):
    ADMIT = "admit"
    EXPERIMENT = "experiment"
    PUBLISH = "publish"
    PROGRESS = "progress"  # the only stage of a short side job, which shows how far an experiment is
    DONE = "done"


class Job(Value):
    """A Redis hash. The bot's values stay opaque text here, so they can grow without a change to this package."""

    version: int = FORMAT_VERSION
    id: str  # the delivery's id
    subject: str  # a queue runs one job of a subject at a time
    order: str
    stage: Stage = Stage.ADMIT
    queue: str = GITHUB_QUEUE
    created: float = 0

    trigger: str = ""  # sealed by the web process
    plan: str = ""  # sealed by the GitHub worker
    work: str = ""
    result: str = ""  # written by an experiment worker, like `progress`, and so not trusted
    progress: str = ""

    lease: str = ""  # a token that only the worker now running the job holds
    attempts: int = 0  # runs of this stage, less those that GitHub put off
    retries: int = 0  # times that this stage was put off
    outcome: str = ""  # once done: a result's outcome, or one of Ending
    error: str = ""  # the last failure, for the operator


class Ending(StrEnum):
    """How a job ends other than by publishing a result."""

    DECLINED = "declined"
    ANSWERED = "answered"  # with no experiment
    CANCELLED = "cancelled"
    FAILED = "failed"  # nothing could be posted


def make_progress_job(job: Job, step: str) -> Job:
    """It shares the job's subject, so it cannot run at the same time as the job's `publish`."""
    return Job(id=job.id + _PROGRESS_SUFFIX, subject=job.subject, order=job.order, stage=Stage.PROGRESS, progress=step)


def parent_id(side_job: Job) -> str:
    return side_job.id.removesuffix(_PROGRESS_SUFFIX)
