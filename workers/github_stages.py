"""The stages of the GitHub worker, the only process with credentials. It believes only what is sealed."""

from dataclasses import dataclass

from pydantic import ValidationError

from bot import conversation
from bot.client import Client
from bot.errors import PermanentError
from bot.plan import Plan
from bot.trigger import Trigger
from bot.work import Result
from workers.job import GITHUB_QUEUE, Ending, Job, Stage, parent_id
from workers.seal import Sealer
from workers.store import JobStore


@dataclass(frozen=True)
class GitHubStages:
    store: JobStore
    sealer: Sealer
    client: Client

    def run(self, job: Job) -> None:
        match job.stage:
            case Stage.ADMIT:
                self._admit(job)
            case Stage.PROGRESS:
                self._show_progress(job)
            case Stage.PUBLISH:
                self._publish(job)
            case _:
                raise PermanentError(f"stage {job.stage} does not belong on the GitHub queue")

    def give_up(self, job: Job) -> None:
        # If it is the result that cannot be published, the issue should still hear that the job failed.
        failure = Result.failure("The bot could not publish its result.").model_dump_json()
        if job.stage is Stage.PUBLISH and job.result not in ("", failure):
            self.store.advance(job, Stage.PUBLISH, GITHUB_QUEUE, result=failure)
        else:
            self.store.finish(job, Ending.FAILED, job.error or f"{job.stage} kept stopping its worker")

    def _admit(self, job: Job) -> None:
        trigger = self.sealer.open(job.id, Trigger, job.trigger)
        plan = conversation.admit(trigger, self.client, _JobHost(self.store, job.id, trigger))
        if plan is None:
            self.store.finish(job, Ending.DECLINED)
            return
        sealed = self.sealer.seal(job.id, plan)
        if plan.work is None:
            self.store.advance(job, Stage.PUBLISH, GITHUB_QUEUE, plan=sealed)
        else:
            self.store.advance(job, Stage.EXPERIMENT, plan.work.queue, plan=sealed, work=plan.work.model_dump_json())

    def _show_progress(self, side_job: Job) -> None:
        job = self.store.get(parent_id(side_job))
        if job and job.stage is Stage.EXPERIMENT and not self.store.is_cancelled(job):
            conversation.show_progress(*self._open(job), side_job.progress, self.client)
        self.store.finish(side_job, Ending.ANSWERED)

    def _publish(self, job: Job) -> None:
        trigger, plan = self._open(job)
        result = _read_result(job) if plan.work else None
        conversation.publish(trigger, plan, result, self.client)
        self.store.finish(job, result.outcome if result else Ending.ANSWERED)

    def _open(self, job: Job) -> tuple[Trigger, Plan]:
        return self.sealer.open(job.id, Trigger, job.trigger), self.sealer.open(job.id, Plan, job.plan)


def _read_result(job: Job) -> Result:
    try:
        return Result.model_validate_json(job.result)
    except ValidationError:
        return Result.failure("The experiment's result could not be read.")


@dataclass(frozen=True)
class _JobHost:
    """bot.plan.Host, for one job."""

    store: JobStore
    job_id: str
    trigger: Trigger

    def cancel_earlier_work(self) -> None:
        self.store.cancel_before(self.trigger.subject, self.trigger.order)

    def spend(self, quota: str, *, limit: int, seconds: float) -> bool:
        return self.store.spend(quota, self.job_id, limit, seconds)

    def has_worker(self, queue: str) -> bool:
        return self.store.has_worker(queue)
