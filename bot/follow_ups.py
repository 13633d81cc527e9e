"""Slower work that adds to an answer after it is posted."""

from bot.plan import Host, Plan
from bot.work import Result, Step
from repro.followup import wants_follow_up
from repro.hardware.confirm import wants_gpu
from repro.verdict import Outcome


def next_plan(plan: Plan, result: Result, host: Host) -> Plan | None:
    """The follow-up comes before the GPU, since it runs on a CPU and so must start from the CPU's verdict."""
    work, verdict = plan.work, result.verdict
    if work is None or work.revisions or host.is_superseded():
        return None
    has_gpu = plan.may_use_gpu and host.has_worker("gpu")
    if work.step is Step.FIRST and wants_follow_up(verdict, work.options):
        step = Step.FOLLOW_UP
    elif has_gpu and work.step is not Step.GPU and wants_gpu(work.report, verdict, work.options):
        step = Step.GPU
    else:
        return None
    return plan.model_copy(update={"work": work.model_copy(update={"step": step, "earlier": verdict})})


def with_earlier_answer(plan: Plan, result: Result) -> Result:
    """A later step that fails leaves the answer as it was, with a note."""
    earlier = plan.work.earlier if plan.work else None
    if earlier is None or result.verdict.outcome is not Outcome.ERROR:
        return result
    caveats = (*earlier.caveats, f"A further step could not be finished. {result.verdict.summary}")
    return Result(verdict=earlier.model_copy(update={"caveats": caveats}))
