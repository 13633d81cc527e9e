"""What counts of failures allow one to say."""

import math

from repro.experiment.statistics import SIGNIFICANT, fisher_p
from repro.revisions.comparison import Change, Count

Z_95 = 1.959964


def interval(count: Count) -> tuple[float, float]:
    """Wilson's 95% interval for the failure rate."""
    spread = Z_95 * math.sqrt(count.failures * (count.runs - count.failures) / count.runs + Z_95**2 / 4)
    centre, weight = count.failures + Z_95**2 / 2, count.runs + Z_95**2
    return max(0, (centre - spread) / weight), min(1, (centre + spread) / weight)


def p_value(base: Count, head: Count, settings: int = 1) -> float:
    """Fisher's exact test, doubled to be two-sided, and multiplied by the settings that had a chance to differ."""
    fewer = fisher_p(base.failures, base.runs, head.failures, head.runs)
    more = fisher_p(head.failures, head.runs, base.failures, base.runs)
    return min(1, 2 * settings * min(fewer, more))


def is_significant(p: float | None) -> bool:
    return p is not None and p < SIGNIFICANT


def judge(base: Count, head: Count, p: float | None) -> Change:
    """`p` is None where every run gives the same result, so that one run settles a side."""
    if not (base.runs and head.runs):
        return Change.CANNOT_TELL
    if bool(base.failures) == bool(head.failures):
        return Change.STILL_FAILING if head.failures else Change.NO_CHANGE
    if p is not None and not is_significant(p):
        return Change.CANNOT_TELL
    return Change.NEWLY_BROKEN if head.failures else Change.FIXED
