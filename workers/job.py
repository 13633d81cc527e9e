"""The stored record of one delivery's way to a result."""

from enum import StrEnum

from repro.values import Value

FORMAT_VERSION = 1
GITHUB_QUEUE, CPU_QUEUE, GPU_QUEUE = QUEUES = ("github", "cpu", "gpu")
_PROGRESS_SUFFIX = "/progress"


class Stage(StrEnum):
    ADMIT = "admit"
    EXPERIMENT = "experiment"
    PUBLISH = "publish"
    DONE = "done"
    # Each of these is the only stage of a short side job.
    PROGRESS = "progress"  # shows how far an experiment is
    PING = "ping"  # proves that a queue is served
    SEND_FILE = "send-file"  # hands a piece of a stored file to a worker on another machine
    REDELIVER = "redeliver"  # asks GitHub for the deliveries that were missed


class Job(Value):
    """A Redis hash. The bot's values stay opaque text here, so they can grow without a change to this package."""

    version: int = FORMAT_VERSION
    id: str  # the delivery's id; a side job's has a slash, which no delivery's has
    subject: str  # a queue runs one job of a subject at a time
    order: str = ""
    stage: Stage = Stage.ADMIT
    queue: str = GITHUB_QUEUE
    created: float = 0

    repository: str = ""  # repositories take turns, and so do the users within each
    user: str = ""
    weight: int = 0  # the bytes that it counts against the queue's bound; none for a side job

    trigger: str = ""  # sealed by the web process
    plan: str = ""  # sealed by the GitHub worker
    work: str = ""
    result: str = ""  # written by an experiment worker, like `progress`, and so not trusted
    progress: str = ""
    follow_ups: int = 0  # experiments begun after the first result was published

    lease: str = ""  # a token that only the worker now running the job holds
    attempts: int = 0  # runs of this stage, less those that GitHub or a shutdown put off
    retries: int = 0  # times that this stage was put off
    outcome: str = ""  # a result's outcome, or one of Ending; final once the job is done
    error: str = ""  # the last failure, for the operator

    @property
    def is_side_job(self) -> bool:
        return "/" in self.id

    @property
    def delivery_id(self) -> str | None:
        name = self.id.removesuffix(_PROGRESS_SUFFIX)
        return None if "/" in name else name


class Ending(StrEnum):
    """How a job ends other than by publishing a result."""

    DECLINED = "declined"
    ANSWERED = "answered"  # with no experiment
    CANCELLED = "cancelled"
    FAILED = "failed"  # nothing could be posted


def make_progress_job(job: Job, step: str) -> Job:
    """It shares the job's subject, so it cannot run at the same time as the job's `publish`."""
    return Job(id=job.id + _PROGRESS_SUFFIX, subject=job.subject, order=job.order, stage=Stage.PROGRESS, progress=step)


def make_side_job(stage: Stage, queue: str, name: str) -> Job:
    return Job(id=f"{stage}/{name}", subject=f"{stage}/{name}", stage=stage, queue=queue)
