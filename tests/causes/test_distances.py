import numpy as np
import pytest

from repro.causes.distances import both_sides_err_alike, neither_side_is_right, rounding_comes_near
from repro.experiment.cell import Cell
from repro.experiment.run import Comparison, Run
from repro.probe.observe.comparison import describe_comparison
from repro.sandbox.protocol import Ending


def comparing(left, right):
    sides = {"left": (left,), "right": (right,), "gap": abs(left - right), "scale": max(abs(left), abs(right))}
    return Run(
        cell=Cell(), ending=Ending.FINISHED, comparisons=(Comparison(line=1, index=1, dtype="float32", **sides),)
    )


@pytest.mark.parametrize(
    ("left", "right", "exact", "alike", "neither"),
    [
        (1.001, 0.999, 1.0, True, False),
        (3e-7, -2e-7, 1e-16, True, False),
        (1.0, 1.5, 1.0, False, False),
        (0.0, 0.4, 0.0, False, False),
        (-10.4, -9.7, -16.1, False, True),
    ],
)
def test_where_two_results_stand_from_float64(left, right, exact, alike, neither):
    runs = comparing(left, right), comparing(exact, exact)
    assert (both_sides_err_alike(*runs), neither_side_is_right(*runs)) == (alike, neither)


def test_an_error_outside_the_sample_still_counts():
    exact = np.ones(10_000)
    eager, compiled = exact.copy(), exact.copy()
    eager[1], compiled[1] = 1.001, 0.998

    def run(left, right):
        record = describe_comparison((left, "float32"), (right, "float32"))
        return Run(cell=Cell(), ending=Ending.FINISHED, comparisons=(Comparison(line=1, index=1, **record),))

    assert both_sides_err_alike(run(eager, compiled), run(exact, exact))
    assert not both_sides_err_alike(run(exact, compiled), run(exact, exact))


@pytest.mark.parametrize(("eager", "is_near"), [(1.0001, True), (1.000001, False)])
def test_a_gap_that_one_unlucky_rounding_could_make(eager, is_near):
    assert rounding_comes_near(comparing(eager, 1.001), comparing(1.0, 1.0)) is is_near
