"""Slower work that adds to an answer after it is posted."""

from bot.plan import Plan
from bot.work import Result
from repro.verdict import Outcome


def next_plan(plan: Plan, result: Result) -> Plan | None:
    """There is nothing to bisect or to minimise unless the symptom showed."""
    if not plan.later or result.verdict.outcome not in (Outcome.REPRODUCED, Outcome.EMULATED):
        return None
    return plan.model_copy(update={"work": plan.later[0], "later": plan.later[1:], "earlier": result.verdict})


def with_earlier_answer(plan: Plan, result: Result) -> Result:
    """A follow-up that fails leaves the answer as it was, with a note."""
    if plan.earlier is None or result.verdict.outcome is not Outcome.ERROR:
        return result
    caveats = (*plan.earlier.caveats, f"A further step could not be finished. {result.verdict.summary}")
    return Result(verdict=plan.earlier.model_copy(update={"caveats": caveats}))
