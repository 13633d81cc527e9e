import ast

import pytest

from repro.probe.observe.gaps import Gaps


@pytest.mark.parametrize(
    ("source", "count"),
    [
        ("print(a, b, abs(a - b).max())", 1),
        ("d = abs(a - b); print(f'{step} {d.min()} {d.max():.1e}')", 2),
        ("print('%g against %g' % ((a - b).max(), a.max()))", 1),
        ("def gap(a, b): return abs(a - b).max()\nprint(gap(a, b))", 1),
        ("def growth(a, b): return a * a - b * b\nprint(growth(a, b))", 0),
    ],
)
def test_the_gaps_that_a_statement_prints_are_counted(source, count):
    assert sum(Gaps(ast.parse(source)).lines.values()) == count
