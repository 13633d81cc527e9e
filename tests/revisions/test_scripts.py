"""A script on two real commits, laid over real releases."""

import pytest

from repro.environments.provide import environment_for
from repro.intake.report import Report
from repro.render.comparison import render_comparison
from repro.revisions.layers import site_packages
from tests.support.tiny_library import BROKEN, FILES, FIXED, SCRIPT

SUMS = "python/tiny/sums.py"
PRINTS = "import numpy as np\nimport tiny\nprint(tiny.total(np.ones(4096)))"


@pytest.mark.parametrize(
    ("before", "after", "script", "change", "words"),
    [
        (BROKEN, BROKEN + "# A remark\n", SCRIPT, "still-failing", "on the base and on the head"),
        (FIXED, BROKEN, SCRIPT, "newly-broken", "shows on the head"),
        (FIXED, FIXED + "# A remark\n", SCRIPT, "no-change", "no evidence of a fix"),
        (FIXED, None, SCRIPT, "newly-broken", "ModuleNotFoundError"),
        (BROKEN, "def total(values):\n    raise KeyError\n", SCRIPT, "cannot-tell", "KeyError"),
        (BROKEN, FIXED, PRINTS, "cannot-tell", "nothing says which is right"),
    ],
    ids=["still failing", "newly broken", "no change", "deleted", "another failure is no fix", "no oracle"],
)
def test_each_change(compare, before, after, script, change, words):
    comparison = compare(FILES | {SUMS: before}, {SUMS: after}, script)
    assert (comparison.change, words in comparison.summary) == (change, True), comparison


def test_a_fault_that_comes_and_goes_is_counted(compare):
    racy = "import os\n\ndef total(values):\n    return len(values) - (os.urandom(1)[0] < 200)\n"
    comparison = compare(FILES | {SUMS: racy}, {SUMS: FIXED}, SCRIPT, options={"repeat": 20})
    [line] = comparison.lines
    assert (comparison.change, line.head.failures, line.head.runs) == ("fixed", 0, line.base.runs), comparison


def test_a_fault_that_only_moves_to_other_inputs_is_not_fixed(compare):
    """NumPy's first draw is 0.55 with seed 0 and 0.42 with seed 1."""
    lucky = "import numpy as np\n\ndef total(values):\n    return len(values) - (np.random.rand() {} 0.5)\n"
    script = "import numpy as np\nimport tiny\ntotal = tiny.total(np.ones(9))\nprint(total)\nassert total == 9"
    comparison = compare(FILES | {SUMS: lucky.format(">")}, {SUMS: lucky.format("<")}, script)
    assert comparison.change == "still-failing", comparison


def test_a_fix_laid_over_the_real_mxnet_wheel(compare):
    """In that release, `MSE` squares its errors in the inputs' type, so float16 overflows."""
    release = environment_for(Report(numerical=True, framework="mxnet"), release="1.9.1")
    package = site_packages(release.python) / "mxnet"
    files = {f"python/mxnet/{name}": (package / name).read_text() for name in ("__init__.py", "metric.py")}
    original = files["python/mxnet/metric.py"]
    fixed = original.replace("((label - pred)**2.0).mean()", "((label.astype('float64') - pred)**2.0).mean()")
    script = (
        "import mxnet as mx\nmetric = mx.metric.MSE()\n"
        "metric.update([mx.nd.full(4, 300, dtype='float16')], [mx.nd.zeros(4, dtype='float16')])\n"
        "assert metric.get()[1] == 90000"
    )
    comparison = compare(files, {"python/mxnet/metric.py": fixed}, script, options={"release": "1.9.1"})
    assert (comparison.change, comparison.as_verdict().outcome) == ("fixed", "reproduced"), comparison
    assert "`python/mxnet` was laid over mxnet 1.9.1" in render_comparison(comparison)
    assert (package / "metric.py").read_text() == original


@pytest.mark.parametrize(
    "path", ["src/sum.cc", "python/tiny/fast.pyx", "tools/generate_kernels.py", "CMakeLists.txt", ".gitattributes"]
)
def test_what_a_release_cannot_carry_is_never_run_on_one(compare, path):
    comparison = compare(FILES, {SUMS: FIXED, path: "# changed", "docs/sums.md": "Text"}, SCRIPT)
    assert (comparison.change, comparison.lines) == ("cannot-tell", ())
    assert f"It changes `{path}`, which cannot be laid over" in comparison.summary


def test_a_change_that_the_archives_leave_out_is_refused_even_with_a_build(compare):
    comparison = compare(FILES, {}, SCRIPT, {"build": {"command": "true"}}, changed=["3rdparty/mkldnn"])
    assert "`3rdparty/mkldnn`, which a commit's archive leaves out" in comparison.summary


def test_sources_that_the_wheel_arranges_otherwise_are_refused(compare):
    files = {f"numpy/{name}.py": "" for name in ("__init__", "python/sums", "python/means")}
    comparison = compare(files, {"numpy/python/sums.py": "x = 1"}, "import numpy\nassert numpy.ones(1) == 1")
    assert "only 1 of the 3 modules" in comparison.summary
