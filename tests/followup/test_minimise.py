"""Minimising and the tests that come of it, on mxnet 1.9.1."""

import subprocess

import pytest

from repro.environments.provide import environment_for
from repro.followup.bench import Bench, OutOfTimeError
from repro.render.markdown import render_comment

PADDING = "\n".join(f"state = np.tanh(state @ np.eye(4) + {step})\nhistory.append(state.sum())" for step in range(20))
OVERFLOW = f"""
import numpy as np
import mxnet as mx
state, history = np.ones(4), []
def embed(rows):
    table = mx.nd.ones((rows, 64), dtype="float16")
    return table * 300
{PADDING}
for epoch in range(3):
    features = embed(48)
    unit = mx.nd.L2Normalization(features)
print("history", len(history))
np.testing.assert_allclose(unit.asnumpy()[0, 0], features.shape[1] ** -0.5, atol=0.01)
"""
ROUNDING = """
import numpy as np
import mxnet as mx
x = np.random.RandomState(0).rand(4000).astype("float32")
assert mx.nd.dot(mx.nd.array(x), mx.nd.array(x)).asscalar() == x.astype("float64") @ x.astype("float64")
"""


@pytest.fixture(scope="module")
def overflow(first_answer):
    return first_answer(OVERFLOW)


def in_plain_python(report, source):
    """The scripts are this file's own, so they need no sandbox."""
    return subprocess.run([environment_for(report).python, "-c", source], capture_output=True, text=True)


def test_a_padded_script_shrinks_and_keeps_its_cause(overflow, followed):
    verdict = followed(overflow, minimize=True)
    script, reduction, test = verdict.minimal_script, verdict.reduction, verdict.regression_test
    assert (verdict.causes[0].id, reduction.partial) == ("overflow", False)
    assert (
        reduction.lines_before > 45
        and reduction.lines_after == len([line for line in script.splitlines() if line]) <= 10
    )
    assert "L2Normalization" in script and "tanh" not in script and "48" not in script
    assert (test.fails_on, test.passes_on) == ("mxnet 1.9.1", "mxnet 1.9.1 with float64")
    assert "AssertionError" in in_plain_python(overflow[0], script).stderr
    assert script in render_comment(verdict)


def test_when_the_budget_ends_the_best_so_far_is_shown_as_partial(overflow, followed, monkeypatch):
    def progress(step):
        if step.startswith("Removing statements"):
            monkeypatch.setattr(Bench, "check_clock", out_of_time)

    def out_of_time(bench):
        monkeypatch.undo()
        raise OutOfTimeError

    verdict = followed(overflow, progress, minimize=True)
    assert verdict.reduction.partial and verdict.reduction.lines_after < verdict.reduction.lines_before
    assert "**Minimal script:** Partial: the time budget ran out." in render_comment(verdict)


def test_no_budget_at_all_leaves_the_first_answer_with_a_note(overflow, followed):
    verdict = followed(overflow, minimize=True, seconds=1e-6)
    assert (verdict.causes, verdict.minimal_script) == (overflow[1].causes, None)
    assert verdict.follow_up_notes[0].startswith("Partial")


def test_rounding_gets_a_corrected_assertion_that_still_tests_something(first_answer, followed):
    answer = first_answer(ROUNDING)
    test = followed(answer, minimize=True).regression_test
    name = test.source.split("def ")[1].split("(")[0]
    wrong = test.source.replace(".asscalar()", ".asscalar() * 1.001")
    assert (answer[1].causes[0].id, test.corrected) == ("rounding", True)
    calls = f"{test.source}\n{name}()\nprint('passed')\n{wrong}\n{name}()"
    done = in_plain_python(answer[0], calls)
    assert "passed" in done.stdout and "AssertionError" in done.stderr


def test_a_printed_whole_number_becomes_an_exact_assertion(first_answer, followed):
    script = "import mxnet as mx\nx = mx.nd.array([200], dtype='uint8')\nprint((x + x).asnumpy())"
    said = "The sum is wrong. Output:\n```\n[144]\n```\nExpected:\n```\n[400]\n```"
    verdict = followed(first_answer(script, said=said), minimize=True)
    assert "assert_array_equal((x + x).asnumpy(), [400.0])" in verdict.regression_test.source


def test_a_symptom_that_did_not_show_is_not_minimised(first_answer, followed):
    verdict = followed(first_answer("import mxnet as mx\nassert mx.nd.ones(2).sum() == 2"), minimize=True)
    assert verdict.minimal_script is None and "nothing to bisect or to minimise" in render_comment(verdict)
