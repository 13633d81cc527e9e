"""The stages of the GitHub worker, the only process with credentials. It believes only what is sealed."""

from contextlib import suppress
from dataclasses import dataclass
from socket import gethostname

from pydantic import ValidationError
from redis import RedisError

from bot import conversation
from bot.client import Client
from bot.errors import PermanentError
from bot.file_store import open_store
from bot.plan import Plan
from bot.trigger import Trigger
from bot.work import Result
from repro.verdict import Outcome
from workers.asking import answer
from workers.chores import Chores
from workers.job import GITHUB_QUEUE, Ending, Job, Stage
from workers.parcels import send_piece
from workers.seal import Sealer
from workers.store import JobStore


class GitHubStages:
    def __init__(self, store: JobStore, sealer: Sealer, client: Client) -> None:
        self.store = store
        self.sealer = sealer
        self.client = client
        self._chores = Chores(store, client)

    def run(self, job: Job) -> None:
        try:
            self._dispatch(job)
        finally:
            with suppress(RedisError):
                self.store.board.note_budgets(self.client.budgets())

    def _dispatch(self, job: Job) -> None:
        match job.stage:
            case Stage.ADMIT:
                self._admit(job)
            case Stage.PROGRESS:
                self._show_progress(job)
            case Stage.PUBLISH:
                self._publish(job)
            case Stage.PING:
                answer(self.store, job, gethostname())
            case Stage.SEND_FILE:
                send_piece(self.store, open_store(), job)
            case Stage.REDELIVER:
                self._chores.redeliver(job)
            case _:
                raise PermanentError(f"stage {job.stage} does not belong on the GitHub queue")

    def give_up(self, job: Job) -> None:
        # If it is the result that cannot be published, the issue should still hear that the job failed.
        failure = Result.failure("The bot could not publish its result.").model_dump_json()
        if job.stage is Stage.PUBLISH and job.result not in ("", failure):
            self.store.advance(job, Stage.PUBLISH, GITHUB_QUEUE, result=failure)
        elif job.stage is Stage.ADMIT and (excuse := self._excuse(job)):
            self._begin(job, excuse, outcome=Outcome.ERROR.value)
        else:
            self.store.finish(job, Ending.FAILED, job.error or f"{job.stage} kept stopping its worker")

    def is_ready(self) -> bool:
        return True

    def tend(self) -> None:
        self._chores.tend()

    def _admit(self, job: Job) -> None:
        trigger = self.sealer.open(job.id, Trigger, job.trigger)
        plan = conversation.admit(trigger, self.client, _JobHost(self.store, job, trigger))
        if plan is None:
            self.store.finish(job, Ending.DECLINED)
        else:
            self._begin(job, plan)

    def _excuse(self, job: Job) -> Plan | None:
        if job.attempts > self.store.settings.repro_max_attempts + 1:  # the excuse has crashed too
            return None
        trigger = self.sealer.open(job.id, Trigger, job.trigger)
        return conversation.excuse(trigger, self.client, _JobHost(self.store, job, trigger))

    def _begin(self, job: Job, plan: Plan, **fields: str | int) -> None:
        fields |= {"plan": self.sealer.seal(job.id, plan), "result": ""}
        if plan.work is None:
            self.store.advance(job, Stage.PUBLISH, GITHUB_QUEUE, **fields)
        else:
            self.store.advance(job, Stage.EXPERIMENT, plan.work.queue, work=plan.work.model_dump_json(), **fields)

    def _show_progress(self, side_job: Job) -> None:
        job = self.store.get(side_job.delivery_id or "")
        if job and job.stage is Stage.EXPERIMENT and not job.follow_ups and not self.store.is_cancelled(job):
            conversation.show_progress(*self._open(job), side_job.progress, self.client)
        self.store.finish(side_job, Ending.ANSWERED)

    def _publish(self, job: Job) -> None:
        trigger, plan = self._open(job)
        result = _read_result(job) if plan.work else None
        follow_up = conversation.publish(trigger, plan, result, self.client, _JobHost(self.store, job, trigger))
        outcome = result.outcome if result else job.outcome or Ending.ANSWERED
        if outcome == Outcome.ERROR:  # a follow-up that fails leaves the earlier answer standing
            outcome = job.outcome or outcome
        if follow_up:
            self._begin(job, follow_up, follow_ups=job.follow_ups + 1, outcome=outcome)
        else:
            self.store.finish(job, outcome)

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
    job: Job
    trigger: Trigger

    def cancel_earlier_work(self) -> None:
        self.store.cancel_before(self.trigger.subject, self.trigger.order)

    def is_superseded(self) -> bool:
        return self.store.is_cancelled(self.job)

    def spend(self, quota: str, *, limit: int, seconds: float) -> bool:
        return self.store.spend(quota, self.job.id, limit, seconds)

    def has_worker(self, queue: str) -> bool:
        return self.store.board.has_worker(queue)
