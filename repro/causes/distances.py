"""How far each of a script's answers is from the one that float64 gives."""

from repro.causes.base import WHOLLY_WRONG
from repro.experiment.run import Comparison, Run
from repro.experiment.symptom.base import rounding_level
from repro.experiment.symptom.printed import distance, magnitude, rows_of
from repro.figures import figure

MAX_ANSWERS_SHOWN = 3
ALIKE = 5  # times
LUCK = 30  # times
NOISE_SHRINKS = 1e6


def worst_comparison(run: Run) -> Comparison | None:
    return max(run.comparisons, key=lambda each: each.relative_gap, default=None)


def _in_both(run: Run, wide: Run) -> tuple[Comparison, Comparison] | None:
    ours = worst_comparison(run)
    same = (each for each in wide.comparisons if ours and (each.line, each.index) == (ours.line, ours.index))
    exact = next(same, None)
    return (ours, exact) if ours and exact else None


def both_sides_err_alike(run: Run, wide: Run) -> bool:
    """Then neither is the right one, and a switch that makes them agree has only made them round alike."""
    if not (pair := _in_both(run, wide)):
        return False
    ours, exact = pair
    for nearer, farther in _errors(ours, exact):
        is_zero = magnitude(exact.left, exact.right) * NOISE_SHRINKS < nearer  # both are what rounding leaves of it
        if 0 < max(farther, ours.gap) <= ALIKE * nearer and (is_zero or ALIKE * nearer < exact.scale):
            return True
    return False


def _errors(ours: Comparison, exact: Comparison) -> list[list[float]]:
    """Of the two sides, the smaller first: in the sample, then over all elements."""
    views = [((ours.left, ours.right), (exact.left, exact.right)), (ours.folded, exact.folded)]
    return [sorted(map(distance, mine, truth)) for mine, truth in views if len(mine) == len(truth) == 2]


def rounding_comes_near(run: Run, wide: Run, times: float = LUCK) -> bool:
    """The better side is not much nearer to float64 than to the other. One element can do that by luck."""
    if not (pair := _in_both(run, wide)):
        return False
    return any(nearer * times > pair[0].gap > 0 for nearer, _ in _errors(*pair))


def neither_side_is_right(run: Run, wide: Run) -> bool:
    """Each is about as far from float64 as from the other, or farther."""
    return rounding_comes_near(run, wide, times=2)


def describe_distances(run: Run, wide: Run, baseline: Run) -> list[str]:
    if pair := _in_both(run, wide):
        ours, exact = pair
        pairs = [(ours.left, exact.left), (ours.right, exact.right)]
        subject = f"The two values compared on line {ours.line}"
    else:
        rows, exact_rows = rows_of(run.outputs), rows_of(wide.outputs)
        pairs = [
            (row.values, exact_rows[key].values)
            for key, row in rows.items()
            if key in exact_rows and row.kind == "real" and not row.gap
        ]
        subject = "The printed results"
    sizes = [distance(mine, truth) / (magnitude(truth) or 1) for mine, truth in pairs]
    gaps = [figure(size) if size <= 1 else "more than 1" for size in sizes if size < WHOLLY_WRONG][-MAX_ANSWERS_SHOWN:]
    if not gaps:
        return []
    level = rounding_level(baseline)
    beyond = (
        ", and cancellation or a long chain of steps makes more of it"
        if any(level < each < WHOLLY_WRONG for each in sizes)
        else ""
    )
    allowed = figure(level) + beyond
    return [f"{subject}: {' and '.join(gaps)} from float64, as a share of its size. The type explains {allowed}."]
