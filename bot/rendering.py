"""The text of the comment for a plan and its result. No I/O."""

from bot import wording
from bot.plan import Plan
from bot.work import Result
from repro.render.comparison import render_comparison
from repro.render.markdown import render_comment
from repro.revisions.comparison import Change, Comparison


def render(plan: Plan, result: Result | None) -> str:
    if result is None:
        return plan.notice
    comparison = comparison_of(plan, result)
    if comparison is None:
        return render_comment(result.verdict)
    return render_comparison(comparison, plan.diff) + (wording.ONLY_THIS_HEAD if comparison.base else "")


def comparison_of(plan: Plan, result: Result) -> Comparison | None:
    """The commits are those of the sealed plan, whatever the worker says."""
    request = plan.work.revisions if plan.work else None
    if request is None:
        return None
    comparison = result.comparison or Comparison(change=Change.CANNOT_TELL, summary=result.verdict.summary)
    return comparison.model_copy(update={"head": request.head, "base": request.base})
