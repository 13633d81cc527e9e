import pytest

from repro.causes.distances import both_sides_err_alike, neither_side_is_right
from repro.experiment.cell import Cell
from repro.experiment.run import Comparison, Run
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
