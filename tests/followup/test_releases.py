"""Real releases: mxnet-mkl 1.4.0, which leaves a frozen convolution's bias without a gradient, and mxnet 1.9.1."""

import threading

import pytest

from repro.environments.provide import environment_for
from repro.followup import bench, wants_follow_up
from repro.options import Options
from repro.render.markdown import render_comment
from repro.verdict import Cause, Verdict
from tests.support.plain_pytest import run_pytest
from tests.support.probing import report_of

OLD = "mxnet-mkl 1.4.0"
FROZEN = """
import mxnet as mx
conv = mx.sym.Convolution(mx.sym.var("x"), mx.sym.var("k"), mx.sym.var("b"), kernel=(2, 2), num_filter=3)
run = conv.simple_bind(mx.cpu(), x=(1, 2, 5, 5), grad_req={"x": "null", "k": "null", "b": "write"})
for array in run.arg_arrays:
    array[:] = 1
run.backward(mx.nd.ones(run.forward(is_train=True)[0].shape))
got = run.grad_dict["b"].asnumpy()
"""
CHECK = "import numpy as np\nnp.testing.assert_allclose(got, np.full(3, 16.0), atol=1e-3)"
ON_NEWEST = 'if mx.__version__ == "1.9.1":\n'
# On 1.9.1 this is right by default, and wrong with MKLDNN off.
DILATED = """
    spike = mx.nd.one_hot(mx.nd.array([4]), 9).reshape((1, 1, 3, 3))
    shape = dict(kernel=(3, 3), stride=(2, 2), pad=(2, 2), dilate=(2, 2), num_filter=1)
    got = 16 * mx.nd.Deconvolution(spike, mx.nd.ones((1, 1, 3, 3)), **shape).asnumpy()[0, 0, 0, ::2]
"""


@pytest.fixture(autouse=True)
def two_releases(monkeypatch):
    """The others would each be a download."""
    monkeypatch.setattr(bench, "releases", lambda report, at_hand: ["1.4.0", "1.9.1"])


@pytest.fixture(scope="module")
def frozen(first_answer):
    return first_answer(FROZEN + CHECK, OLD)


def with_script(answer, script):
    return [each.model_copy(update={"script": script}) for each in answer]


def standings(verdict):
    return {each.version: each.standing for each in verdict.timeline.releases}


def test_the_newest_release_is_tried_unasked(frozen, followed):
    verdict = followed(frozen)
    assert standings(verdict) == {"1.4.0": "bad", "1.9.1": "good"}
    assert (verdict.causes, verdict.regression_test) == (frozen[1].causes, None)
    assert "**Next step:** Upgrade to 1.9.1." in render_comment(verdict)


def test_bisecting_names_the_fix_and_verifies_a_test_on_both_sides(frozen, followed, tmp_path):
    verdict = followed(frozen, bisect=True)
    test = verdict.regression_test
    assert (verdict.fixed_in, test.fails_on, test.passes_on) == ("1.9.1", OLD, "mxnet 1.9.1")
    assert "def test_convolution_" in test.source
    assert "(https://github.com/apache/mxnet/compare/1.4.0...1.9.1)" in render_comment(verdict)
    for release, ending in [("1.4.0", "1 failed in"), ("1.9.1", "1 passed in")]:
        python = environment_for(frozen[0], release=release).python
        assert run_pytest(python, test.source, tmp_path / release).startswith(ending)


@pytest.mark.parametrize(
    ("on_newest", "standing", "words"),
    [
        ("    from mxnet import gone\n", "skipped", "cannot import name 'gone' from 'mxnet'`"),
        ("    got = got + 0.01\n", "other", "0.01"),
        (DILATED, "hidden", "with MKLDNN off"),
    ],
)
def test_a_release_that_is_not_shown_to_be_right_is_no_fix(frozen, followed, on_newest, standing, words):
    verdict = followed(with_script(frozen, FROZEN + ON_NEWEST + on_newest + CHECK))
    assert (standings(verdict)["1.9.1"], verdict.fixed_in) == (standing, None)
    assert words in verdict.timeline.releases[-1].result
    assert "Upgrade" not in render_comment(verdict)


def test_the_backend_is_kept_from_a_new_release_back_to_an_old_one():
    report = report_of("", version="1.9.1", package="mxnet")
    assert environment_for(report, release="1.4.0").package == "mxnet-mkl"


def test_a_release_that_cannot_be_installed_is_skipped(frozen, followed, monkeypatch):
    monkeypatch.setattr(bench, "releases", lambda report, at_hand: ["1.4.0", "1.4.77", "1.9.1"])
    verdict = followed(frozen, bisect=True)
    assert standings(verdict) == {"1.4.0": "bad", "1.4.77": "skipped", "1.9.1": "good"}
    assert "Fixed after 1.4.0, in 1.9.1 at the latest." in render_comment(verdict)


def test_a_fault_that_varies_gets_repeats_and_a_confidence(frozen, followed):
    noise = 'import random\ngot = got.astype("float64") + random.SystemRandom().random() * 1e-4\n'
    timeline = followed(with_script(frozen, FROZEN + noise + CHECK)).timeline
    assert timeline.releases[-1].standing == "good" and timeline.releases[-1].runs >= 3
    assert 0.9 < timeline.confidence < 1


def test_a_download_that_hangs_leaves_a_partial_answer(frozen, followed, monkeypatch):
    released, real = threading.Event(), bench.environment_for

    def hanging(report, release):
        return released.wait() if release else real(report)

    monkeypatch.setattr(bench, "environment_for", hanging)
    monkeypatch.setattr(bench, "WAITING_ALLOWED", 0.05)
    try:
        verdict = followed(frozen)
    finally:
        released.set()
    assert (verdict.timeline.partial, verdict.fixed_in, verdict.causes) == (True, None, frozen[1].causes)
    assert "It was not tried in 1.9.1" in render_comment(verdict)


def test_a_failure_of_the_follow_up_keeps_the_first_answer(frozen, followed, monkeypatch):
    monkeypatch.setattr(bench, "releases", lambda report, at_hand: ["not a version", "2"])
    verdict = followed(frozen)
    assert (verdict.outcome, verdict.causes) == ("reproduced", frozen[1].causes)
    assert "The bot itself failed while trying other releases" in verdict.follow_up_notes[0]


@pytest.mark.parametrize(
    ("changes", "options", "wanted"),
    [
        ({}, {}, True),
        ({}, {"newest": False}, False),
        ({"ran_version": "1.9.1"}, {}, False),
        ({"outcome": "emulated"}, {}, False),
        ({"outcome": "emulated"}, {"minimize": True}, True),
        ({"outcome": "not-reproduced"}, {"bisect": True}, False),
        ({"causes": [Cause(id="rounding", confidence="confirmed")]}, {}, False),
    ],
)
def test_what_is_followed_up(changes, options, wanted):
    fault = {"outcome": "reproduced", "framework": "mxnet", "reported_version": "1.4", "ran_version": "1.4.0"}
    assert wants_follow_up(Verdict(**fault | changes, script="f()"), Options(**options)) is wanted
