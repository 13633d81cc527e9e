"""Whole verdicts on output whose first reading would point at the wrong cause."""

import numpy as np
import pytest

from tests.support.verdicts import top


def test_a_count_of_nans_after_an_underflow_is_no_rounding(judge):
    script = "w = torch.exp(-torch.arange(200.0))\nprint('nans:', (w / w).isnan().sum().item())"
    verdict = judge("Each weight over itself is 1.", script, "nans: 96", framework="torch")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("overflow", "exp")


def test_a_nan_that_only_the_compiled_graph_loses_is_no_kernel_bug(judge):
    script = (
        "def fold(graph, examples):\n    return lambda x: (torch.zeros_like(x),)\n"
        "f, x = lambda x: x * 0, torch.tensor([1.0, float('inf')])\n"
        "print('eager', f(x))\nprint('compiled', torch.compile(f, backend=fold)(x))"
    )
    output = "eager tensor([0., nan])\ncompiled tensor([0., 0.])"
    assert top(judge("They should agree.", script, output, framework="torch"))[0] == "graph-optimization"


def test_two_statistics_in_a_row_are_not_two_results(judge):
    script = (
        "torch.manual_seed(0)\ntorch.backends.cuda.matmul.allow_tf32 = True\nx = torch.randn(256, 256)\n"
        "for device in ('cpu', 'cuda'):\n    y = x.to(device)\n    d = ((y * y).sum(1) - (y @ y.T).diag()).abs()\n"
        "    print(f'{device}: max {d.max():.5f}, mean {d.mean():.5f}')"
    )
    output = "cpu: max 0.00015, mean 0.00004\ncuda: max 0.03600, mean 0.00900"
    verdict = judge("This is on an A100.", script, output, framework="torch")
    assert (verdict.outcome, top(verdict)) == ("emulated", ("tf32", "likely"))


def test_a_narrow_reduction_is_told_from_rounding_on_the_same_inputs(judge):
    draws = np.random.RandomState(0)
    left, right = (draws.randn(*shape).astype("float16").astype(float) for shape in ((16, 8192), (8192, 32)))
    exact, total = left @ right, np.zeros((16, 32), "float16")
    for part in np.split(np.arange(8192), 8):
        total += (left[:, part] @ right[part]).astype("float16")
    script = (
        "draws = np.random.RandomState(0)\n"
        "a, b = (torch.tensor(draws.randn(*shape)).half() for shape in ((16, 8192), (8192, 32)))\n"
        "exact = a.double() @ b.double()\n"
        "for name, y in (('best', exact.half()), ('mm', torch.mm(a.cuda(), b.cuda()).cpu())):\n"
        "    print(f'{name} error {(y - exact).abs().mean():.4f}')"
    )
    best, split = (np.abs(each - exact).mean() for each in (exact.astype("float16"), total))
    verdict = judge("On a V100.", script, f"best error {best:.4f}\nmm error {split:.4f}", framework="torch")
    assert (verdict.outcome, top(verdict)) == ("emulated", ("gemm-mode", "likely"))


@pytest.mark.parametrize(
    ("framework", "script"),
    [
        ("torch", "x = torch.tensor([0.1, 0.7])\nprint('gap', abs(x.sum().item() - x.cuda().sum().item()))"),
        (
            "mxnet",
            "x = nd.array([0.1, 0.7])\nprint('gap', abs(x.sum().asscalar() - x.copyto(mx.gpu()).sum().asscalar()))",
        ),
    ],
)
def test_a_gpu_sum_may_round_the_other_way_unless_it_is_exact(judge, framework, script):
    verdict = judge("On a T4.", script, "gap 5.9604645e-08", framework=framework)
    assert (verdict.outcome, top(verdict), verdict.causes[0].operator) == ("emulated", ("rounding", "likely"), "sum")
    exact = script.replace("0.1, 0.7", "0.25, 0.5")
    assert judge("On a T4.", exact, "gap 5.9604645e-08", framework=framework).outcome == "needs-gpu"


def test_a_second_derivative_is_checked_where_the_first_is_zero(judge):
    script = (
        "x = torch.zeros((), dtype=torch.float64, requires_grad=True)\n"
        "slope, = torch.autograd.grad(x.sinc(), x, create_graph=True)\nprint(torch.autograd.grad(slope, x)[0].item())"
    )
    verdict = judge("It is smooth there.", script, "nan", framework="torch")
    assert (top(verdict), verdict.causes[0].operator) == (("kernel-bug", "confirmed"), "sinc")


def test_a_write_to_an_overlapping_view_is_no_operators_fault(judge):
    script = (
        "def bump(x):\n    return x.clone().as_strided((3, 2), (1, 1)).add_(1.5)\n"
        "torch.testing.assert_close(bump(torch.zeros(4)), torch.compile(bump, backend='aot_eager')(torch.zeros(4)))"
    )
    verdict = judge("They differ.", script, "AssertionError: Tensor-likes are not close!", framework="torch")
    assert top(verdict)[0] == "graph-optimization"


def test_a_label_before_two_arrays_is_not_compared(judge):
    script = (
        "class Scale(mx.gluon.HybridBlock):\n    def hybrid_forward(self, F, x):\n        return x * self.by\n"
        "net, x = Scale(), nd.array([1.5, 2.5])\nnet.hybridize()\nfor net.by in (1.0, 3.0):\n"
        "    print(net.by, net(x).asnumpy(), (x * net.by).asnumpy())"
    )
    verdict = judge("The factor is ignored.", script, "1.0 [1.5 2.5] [1.5 2.5]\n3.0 [1.5 2.5] [4.5 7.5]")
    assert top(verdict)[0] == "graph-optimization"


def test_mx_np_is_held_to_numpy_and_nd_is_not(judge):
    script = "print({0}.rint({0}.array([1.5, 3.5])).asnumpy())\nprint(np.rint([1.5, 3.5]))"
    assert top(judge("These differ.", script.format("mx.np"), "[1. 3.]\n[2. 4.]")) == ("kernel-bug", "confirmed")
    assert top(judge("These differ.", script.format("nd"), "[1. 3.]\n[2. 4.]")) is None


def test_the_output_of_the_machine_that_works_is_no_symptom(judge):
    words = "On my laptop it prints `[6.]`. The same script gives garbage on the cluster."
    assert judge(words, "print(nd.ones(6).sum().asnumpy())", "").outcome == "not-reproduced"


def test_output_that_nothing_shows_to_be_wrong_is_said_to_be_that(judge):
    verdict = judge("This looks odd.", "print((nd.ones(2) * 3.5).asnumpy())", "[3.5 3.5]")
    assert "nothing was found that shows it to be wrong" in verdict.summary
    assert "which result is the right one" in verdict.next_step


def test_a_draw_that_is_sometimes_surprising_is_not_a_missing_seed(judge):
    script = "d = torch.distributions.Normal(0.0, 0.1)\nprint(d.log_prob(d.sample()))"
    verdict = judge("The log of a probability is sometimes positive.", script, "tensor(1.2041)", framework="torch")
    assert top(verdict) is None


def test_a_script_that_only_observing_breaks_is_the_bots_fault(judge):
    script = "from mxnet.ndarray import register\n{'mxnet': 1}[register._imperative_invoke.__module__[:5]]\nprint(1.5)"
    verdict = judge("It should be 2.", script, "1.5")
    assert verdict.outcome == "error"
    assert not verdict.missing


def test_an_error_about_no_value_gets_no_confident_cause(judge):
    script = "net = torch.compile(nn.Sequential(nn.Linear(2, 2)))\nprint(net[0])"
    error = "TypeError: 'OptimizedModule' object is not subscriptable"
    verdict = judge("The layer is lost.", script, error, framework="torch")
    assert top(verdict) == ("graph-optimization", "suspected")


def test_the_one_operator_that_wrapped_is_named_though_it_was_given_a_list(judge):
    output = "got 1864712049423024128"
    verdict = judge("It should be 1e22.", "print('got', np.prod([100] * 11))", output, framework="numpy")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("overflow", "prod")


def test_values_that_differ_in_any_two_runs_do_not_follow_the_poison(judge):
    script = "import os\na, b = (np.frombuffer(os.urandom(64), 'uint8') / 7 for _ in 'ab')\nassert np.allclose(a, b)"
    verdict = judge("They should agree.", script, "AssertionError", framework="numpy")
    assert "uninitialized-memory" in [each.id for each in verdict.ruled_out]


def test_a_count_of_nans_is_known_by_its_statement(judge):
    script = "w = torch.exp(-torch.arange(200.0))\nprint((w / w).isnan().sum())"
    verdict = judge("Each weight over itself is 1.", script, "tensor(96)", framework="torch")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("overflow", "exp")


def test_a_gap_that_a_loop_prints_need_close_only_at_the_end(judge):
    script = (
        "x, goal = np.zeros(2, 'float16'), np.ones(2, 'float16')\nfor step in range(1, 3001):\n"
        "    x = x + (goal - x) * np.float16(2**-7)\n"
        "    if step in (50, 100, 3000):\n        print(step, 'gap', float(np.abs(goal - x).max()))"
    )
    x = np.float16(0)
    trail = [float(1 - (x := x + (1 - x) * np.float16(2**-7))) for _ in range(3000)]
    verdict = judge(
        "It never arrives.", script, "\n".join(f"{n} gap {trail[n - 1]}" for n in (50, 100, 3000)), framework="numpy"
    )
    assert top(verdict)[0] == "rounding"


def test_the_gradient_of_nearest_interpolation_must_fit_its_own_result(judge):
    script = (
        "x = torch.arange(4.0).view(1, 1, 4).requires_grad_()\n"
        "y = nn.functional.interpolate(x, scale_factor=2.2)\ny.sum().backward()\n"
        "print('diff', (x.grad.flatten() - y.detach().long().flatten().bincount()).abs().max().item())"
    )
    verdict = judge("They should agree.", script, "diff 1.0", framework="torch")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("kernel-bug", "interpolate")


def test_an_unchecked_operator_after_the_nan_leaves_its_cause_known(judge):
    script = (
        "torch.manual_seed(1)\nv = nn.functional.normalize(torch.randn(500, 3))\nangles = (v * v).sum(1).acos()\n"
        "print('nans:', angles.isnan().sum().item())\nangles.nan_to_num()"
    )
    verdict = judge("Each angle should be 0.", script, "nans: 90", framework="torch")
    assert (top(verdict), verdict.causes[0].operator) == (("rounding", "likely"), "acos")


def test_integers_times_a_python_float_are_widened_too(judge):
    script = "print('diff', abs((torch.arange(100000) * 0.1)[-1].item() - 9999.9))"
    verdict = judge("The last step is off.", script, "diff 0.0003906250003637979", framework="torch")
    assert top(verdict)[0] == "rounding"


def test_the_healthy_last_case_of_a_sweep_does_not_stand_for_the_others(judge):
    script = (
        "x = np.random.RandomState(0).rand(9, 9).astype('float32')\nfor shift in (2, 1, 0):\n"
        "    print('diff', abs(np.exp(x) - np.exp(x.astype('float64') + shift)).max())"
    )
    x = np.random.RandomState(0).rand(9, 9).astype("float32")
    output = "\n".join(f"diff {abs(np.exp(x) - np.exp(x.astype('float64') + shift)).max()}" for shift in (2, 1, 0))
    assert not judge("The first two are far off.", script, output, framework="numpy").causes


def test_a_check_that_passes_is_the_premise_and_its_failing_in_float64_is_no_cure(judge):
    script = (
        "view = torch.arange(12.0).reshape(6, 2).sin()[:, 0]\ncopy = torch.tensor(view.tolist())\n"
        "print(torch.equal(view, copy))\nprint(view.as_strided((3,), (1,)) * 2)\nprint(copy.as_strided((3,), (1,)) * 2)"
    )
    output = "True\ntensor([0.0000, 1.6829, 1.8186])\ntensor([ 0.0000,  1.8186, -1.5136])"
    assert top(judge("Equal inputs, other results.", script, output, framework="torch")) == ("layout", "confirmed")


def test_a_table_whose_late_rows_wrap(judge):
    script = "for n in (2, 30, 45):\n    print(n, np.power(np.int64(3), n), 3**n)"
    output = "2 9 9\n30 205891132094649 205891132094649\n45 2833654757305440083 2954312706550833698643"
    assert top(judge("The last is wrong.", script, output, framework="numpy"))[0] == "overflow"


def test_a_function_that_draws_anew_in_each_pass(judge):
    script = "def score(x):\n    return (x * torch.randn_like(x)).sum().item()\n"
    script += "for _ in range(3):\n    print(score(torch.ones(4)))"
    verdict = judge("It gives different results each time.", script, "0.31\n-1.72\n2.05", framework="torch")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("unseeded-rng", "randn_like")


def test_a_distance_from_the_expected_number_is_a_gap(judge):
    script = "f, x = nn.Dropout(0.1), torch.ones(99)\nratio = (f(x) - f(x)).exp()\n"
    script += "print('|ratio - 1| =', (ratio - 1).abs().mean().item())"
    assert top(judge("The ratio should be 1.", script, "|ratio - 1| = 0.21", framework="torch"))[0] == "unseeded-rng"
