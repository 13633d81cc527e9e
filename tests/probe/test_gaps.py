import ast

import numpy as np
import pytest

from repro.probe.observe.comparison import CHUNK_SIZE, describe_comparison
from repro.probe.observe.gaps import Gaps


@pytest.mark.parametrize(
    ("source", "count"),
    [
        ("print(a, b, abs(a - b).max())", 1),
        ("d = abs(a - b); print(f'{step} {d.min()} {d.max():.1e}')", 2),
        ("print('%g against %g' % ((a - b).max(), a.max()))", 1),
        ("print(abs(a - a.T).max())", 1),
        ("def gap(a, b): return abs(a - b).max()\nprint(gap(a, b))", 1),
        ("print((a == b).float().mean().item())", 0),
        ("hits = np.isclose(a, b).sum()\nprint(hits, abs(a - b).max())", 1),
        ("print((a != b).sum(), (~np.isclose(a, b)).sum())", 2),
        ("print((a == b).all())", 1),
        ("def growth(a, b): return a * a - b * b\nprint(growth(a, b))", 0),
    ],
)
def test_the_gaps_that_a_statement_prints_are_counted(source, count):
    assert sum(Gaps(ast.parse(source)).lines.values()) == count


def test_a_comparison_sees_the_whole_of_a_large_tensor():
    left = np.ones(3 * CHUNK_SIZE + 1, "float32")
    right = left.copy()
    right[-1] = 5
    found = describe_comparison((left, "float32"), (right, "float32"))
    assert (found["gap"], found["scale"]) == (4, 5)
