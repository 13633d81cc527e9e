"""Tests over many seeds, under real pytest."""

import numpy as np
import pytest

from repro.render.comparison import render_comparison
from repro.revisions.comparison import Count
from repro.revisions.rates import interval, judge, p_value
from tests.support.tiny_library import FILES, FIXED, TEST

FLAKY = """\
import unittest
import numpy as np

class TestDraws(unittest.TestCase):
    def test_draw(self):
        self.assertLess(np.random.rand(), {limit})
"""
DECONVOLUTION = """\
import mxnet as mx
import numpy as np

def test_gradient():
    ctx = mx.test_utils.default_context()
    x, w = np.random.randn(1, 16, 4, 4), np.random.randn(16, 8, 1, 1)
    y = mx.nd.Deconvolution(mx.nd.array(x, ctx), mx.nd.array(w, ctx), kernel=(1, 1), num_filter=8)
    np.testing.assert_allclose(y.asnumpy(), np.einsum('nchw,cf->nfhw', x, w[:, :, 0, 0]), atol={atol})
"""


def test_a_flaky_test_gets_rates_intervals_and_its_true_failing_seeds(compare):
    path = "tests/unit/test_draws.py"
    comparison = compare({path: FLAKY.format(limit=0.8)}, {path: FLAKY.format(limit=1)}, seeds=100)
    expected = tuple(seed for seed in range(100) if np.random.RandomState(seed).rand() >= 0.8)
    line = comparison.lines[0]
    assert (comparison.change, line.base.failing_seeds, line.head) == ("fixed", expected, Count(runs=100)), comparison
    comment = render_comparison(comparison)
    assert "0 of 100 fail (0%; 95% interval 0% to 3.7%) | significant" in comment
    assert "each side ran its own version" in comment


def test_a_gpu_test_is_run_under_the_emulated_precision_modes(compare):
    path = "tests/python/gpu/test_operator_gpu.py"
    files, change = ({path: DECONVOLUTION.format(atol=atol)} for atol in (1e-4, 1))
    comparison = compare(files, change, options={"release": "1.9.1"}, mentioned=["test_gradient"], seeds=20)
    failures = {line.setting: (line.base.failures, line.head.failures, line.head.runs) for line in comparison.lines}
    assert failures["as written"] == failures["float64"] == (0, 0, 20), comparison
    assert failures["TF32"] == (20, 0, 20)
    assert (comparison.change, comparison.as_verdict().outcome) == ("fixed", "emulated")
    assert "No GPU ran" in comparison.caveats[-1]


def test_a_new_test_runs_on_both_sides_and_a_skipped_one_is_no_pass(compare):
    skipped = "\n\ndef test_skipped():\n    import pytest\n    pytest.skip('needs two cards')\n"
    comparison = compare(FILES, {"python/tiny/sums.py": FIXED, "tests/test_sums.py": TEST + skipped})
    assert "`test_long_sum` fails on 20 of 20 seeds on the base, and on 0 on the head" in comparison.summary
    assert ("needs two cards" in comparison.summary, comparison.change) == (True, "cannot-tell")


def test_a_crash_fails_its_seed_and_the_rest_go_on(compare):
    test = "import os, random\n\ndef test_kernel():\n    if os.environ['MXNET_TEST_SEED'] == '2':\n        os.abort()\n"
    comparison = compare({"test_a.py": "def test_kernel():\n    pass\n"}, {"test_a.py": test}, seeds=6)
    head = comparison.lines[0].head
    assert (head.runs, head.failing_seeds, "SIGABRT" in head.result) == (6, (2,), True), comparison
    assert comparison.change == "cannot-tell"


@pytest.mark.parametrize(
    ("test", "words"),
    [("tests/test_b.py::test_a", "There is no file"), ("tests/test_a.py::test_a", "No module named 'absent'")],
)
def test_a_test_that_cannot_load_is_no_failure(compare, test, words):
    comparison = compare({"tests/test_a.py": "import absent\n\ndef test_a():\n    pass\n"}, {}, tests=[test])
    assert (comparison.change, words in comparison.summary) == ("cannot-tell", True), comparison


def test_the_statistics_agree_with_published_values():
    assert interval(Count(runs=263, failures=81)) == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe, 1998
    # Fisher's tea tasting: 1 in 70 on one side.
    assert p_value(Count(runs=4, failures=4), Count(runs=4)) == pytest.approx(2 / 70)


@pytest.mark.parametrize(
    ("base", "head", "change"),
    [(0, 0, "no-change"), (3, 0, "cannot-tell"), (12, 0, "fixed"), (0, 12, "newly-broken"), (60, 1, "still-failing")],
)
def test_only_a_significant_difference_is_a_change(base, head, change):
    counts = Count(runs=200, failures=base), Count(runs=200, failures=head)
    assert judge(*counts, p_value(*counts)) == change
