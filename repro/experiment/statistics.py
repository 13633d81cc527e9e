"""Significance and bounds for counted runs."""

from math import comb

SIGNIFICANT = 0.01
MAX_EXACT_RUNS = 2000


def fisher_p(hits: int, runs: int, control_hits: int, control_runs: int) -> float:
    """One-sided exact test: the chance of so few hits in the control if the switch changed nothing."""
    if control_hits * runs >= hits * control_runs:
        return 1.0
    if max(runs, control_runs) > MAX_EXACT_RUNS:  # the counts come from a script, and may be absurd
        share = MAX_EXACT_RUNS / max(runs, control_runs)
        return fisher_p(
            min(hits, int(runs * share)),
            int(runs * share),
            min(control_hits, int(control_runs * share)),
            int(control_runs * share),
        )
    total = hits + control_hits
    ways = sum(comb(control_runs, k) * comb(runs, total - k) for k in range(control_hits + 1))
    return ways / comb(runs + control_runs, total)


def rate_bound(clean_trials: int) -> float:
    """The highest rate that so many clean trials leave possible, at 95% confidence."""
    return float(1 - 0.05 ** (1 / clean_trials))
