"""Whole verdicts on reports whose first reading names no cause, or whose fault no adapter's cast reaches."""

from tests.support.verdicts import top


def test_figures_that_float64_turns_into_the_scripts_own_numbers_are_rounding(judge):
    verdict = judge(
        "These are not my keys.", "print(nd.array([33554433, 33554435]).asnumpy().astype(int))", "[33554432 33554436]"
    )
    assert top(verdict) == ("rounding", "likely")
    assert "33554433" in verdict.symptom


def test_last_digits_do_not_explain_a_mistaken_expectation(judge):
    script = "print('%.8f' % nd.cumsum(nd.full((10,), 0.1))[-1].asscalar())"
    verdict = judge("It is about 1, and it should be 5.5.", script, "1.00000012")
    assert verdict.outcome == "reproduced"
    assert top(verdict) is None


def test_a_formula_with_a_subtraction_is_a_result_beside_its_twin(judge):
    script = (
        "x = np.linspace(0.1, 1, 7)\nprint('mxnet %.12f' % nd.array(x).square().mean().asscalar())\n"
        "print('numpy %.12f' % ((x - np.zeros(7)) ** 2).mean())"
    )
    verdict = judge("Why do they differ?", script, "mxnet 0.392499983311\nnumpy 0.392500000000")
    assert top(verdict)[0] == "rounding"


def test_a_nan_that_the_reference_has_too_is_not_the_fault(judge):
    script = (
        "x = np.array([np.nan, 2], 'float32')\nprint('numpy', np.minimum(x, 1))\n"
        "print('mxnet', nd.minimum(nd.array(x), nd.ones(2)).asnumpy())"
    )
    verdict = judge("The gaps in my data vanish.", script, "numpy [nan  1.]\nmxnet [1. 1.]", "1.4.1")
    assert top(verdict) == ("kernel-bug", "confirmed")
    assert "minimum" in verdict.causes[0].operator


def test_a_refused_float64_is_cured_by_writing_float32(judge):
    script = "x = nd.ones((1, 2, 3, 3), dtype='float64')\nprint(nd.InstanceNorm(x, x[0, :, 0, 0], x[0, :, 0, 0]))"
    error = "MXNetError: Check failed: in_type->at(i) == mshadow::default_type_flag: Unsupported data type 1"
    verdict = judge("It fails for my data.", script, error)
    assert top(verdict) == ("unsupported-dtype", "confirmed")
    assert "`float32` written for `float64`" in [row.setting for row in verdict.matrix if row.state == "absent"]


def test_a_gradient_that_is_lost_to_zero_has_left_the_range(judge):
    script = (
        "w = nd.ones(2, dtype='float16')\nw.attach_grad()\nwith mx.autograd.record():\n"
        "    loss = (w * 3).astype('float32').sum() * 1e-9\nloss.backward()\nprint(w.grad.asnumpy())"
    )
    assert top(judge("My weights never move.", script, "[0. 0.]")) == ("overflow", "likely")


def test_figures_far_from_float64_are_rounding_though_none_is_expected(judge):
    script = "w = nd.full(2, 8, dtype='float16')\nfor _ in range(500):\n    w = w - 0.001\nprint(w.asnumpy())"
    assert top(judge("Why does nothing happen?", script, "[8. 8.]")) == ("rounding", "likely")


def test_an_integer_result_that_int64_changes_has_wrapped(judge):
    script = "print(np.histogram([1, 1, 5], [0, 2, 6], weights=np.array([200, 100, 7], np.uint8))[0])"
    assert top(judge("The first bin is too low.", script, "[44  7]", framework="numpy"))[0] == "overflow"


def test_float64_is_no_reference_for_a_script_that_reads_raw_memory(judge):
    script = (
        "import ctypes\nx = np.arange(6, dtype='float32').reshape(2, 3).T\n"
        "print(np.array((ctypes.c_float * 3).from_address(x.ctypes.data)) * 2)"
    )
    assert not judge("That is not the first column.", script, "[0. 2. 4.]", framework="numpy").causes
