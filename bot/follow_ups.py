"""The order of the slower steps that add to a first answer, for the service and for `repro run` alike."""

from bot.work import Result, Step, Work
from repro.followup import wants_follow_up
from repro.hardware.confirm import wants_gpu
from repro.verdict import Outcome, Verdict


def next_work(work: Work, verdict: Verdict) -> Work | None:
    """The GPU comes last, since the follow-up runs on a CPU and so must start from the CPU's verdict."""
    if work.revisions:
        return None
    if work.step is Step.FIRST and wants_follow_up(verdict, work.options):
        step = Step.FOLLOW_UP
    elif work.step is not Step.GPU and wants_gpu(work.report, verdict, work.options):
        step = Step.GPU
    else:
        return None
    return work.model_copy(update={"step": step, "earlier": verdict})


def with_earlier_answer(work: Work, result: Result) -> Result:
    """A later step that fails leaves the answer as it was, with a note."""
    if work.earlier is None or result.verdict.outcome is not Outcome.ERROR:
        return result
    caveats = (*work.earlier.caveats, f"A further step could not be finished. {result.verdict.summary}")
    return Result(verdict=work.earlier.model_copy(update={"caveats": caveats}))
