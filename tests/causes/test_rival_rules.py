"""Whole verdicts where the first cure that comes to hand points at the wrong cause, or at none."""

import pytest

from repro.engine import triage_report
from repro.intake.parse import parse_report
from tests.support.verdicts import top

TWO_MODELS = {
    "mxnet": "def build():\n    net = mx.gluon.nn.Dense(2, in_units=5)\n    net.initialize()\n    return net\n"
    "x = nd.ones((1, 5))\nprint('gap', (build()(x) - build()(x){}).abs().max().asscalar())",
    "torch": "x = torch.ones(1, 5)\nprint('gap', (nn.Linear(5, 2)(x) - nn.Linear(5, 2)(x){}).abs().max().item())",
}


@pytest.mark.parametrize("framework", TWO_MODELS)
def test_two_models_that_draw_their_own_weights(judge, framework):
    verdict = judge("They should agree.", TWO_MODELS[framework].format(""), "gap 0.21", framework=framework)
    assert top(verdict) == ("unseeded-rng", "likely")
    assert "unseeded-rng" not in [each.id for each in verdict.ruled_out]


@pytest.mark.parametrize("framework", TWO_MODELS)
def test_weights_are_not_blamed_for_a_gap_that_equal_ones_leave(judge, framework):
    verdict = judge("They should agree.", TWO_MODELS[framework].format(" - 3"), "gap 3.1", framework=framework)
    assert (verdict.outcome, top(verdict)) == ("reproduced", None)


def test_an_operator_that_truncates_its_scalar_for_integers(judge):
    script = (
        "x = [3, 8]\nprint('mxnet', (nd.array(x, dtype='int32') * 1.5).asnumpy())\nprint('numpy', np.array(x) * 1.5)"
    )
    verdict = judge("These differ.", script, "mxnet [3 8]\nnumpy [ 4.5 12. ]")
    assert (top(verdict), verdict.causes[0].operator) == (("unsupported-dtype", "likely"), "_mul_scalar")


def test_a_wrap_in_int64_is_no_unsupported_type(judge):
    script = "x = nd.array([2**40], dtype='int64')\nprint('mxnet', (x * x).asnumpy())\nprint('python', [2.0**80])"
    verdict = judge("These differ.", script, "mxnet [0]\npython [1.2089258196146292e+24]")
    assert verdict.outcome == "reproduced"
    assert "unsupported-dtype" not in [cause.id for cause in verdict.causes]


def test_mixed_integers_and_floats_are_cast_together(judge):
    script = "print(mx.np.arange(3) >= mx.np.array([1], dtype='int32'))"
    verdict = judge("It raises.", script, "MXNetError: Type inconsistent, Provided = float32, inferred type = int32")
    assert top(verdict) == ("unsupported-dtype", "confirmed")


def test_a_kernel_that_ignores_add_is_not_the_graphs_fault(judge):
    script = (
        "net, grad = mx.sym.SVMOutput(mx.sym.var('x'), mx.sym.var('y')), nd.full((1, 2), 10)\n"
        "run = net.bind(mx.cpu(), [nd.zeros((1, 2)), nd.zeros(1)], {'x': grad}, {'x': 'add', 'y': 'null'})\n"
        "run.forward(True)\nrun.backward()\nprint(grad.asnumpy())"
    )
    verdict = judge("It should be `[[8. 12.]]`.", script, "[[-2.  2.]]")
    assert (top(verdict), verdict.causes[0].operator) == (("kernel-bug", "confirmed"), "SVMOutput")


def test_an_overflow_in_an_operators_second_output(judge):
    script = "print(nd.moments(nd.array([300, -300, 0, 0], dtype='float16'), axes=0)[1].asnumpy())"
    assert top(judge("The variance is 45000.", script, "[nan]"))[0] == "overflow"


def test_a_write_that_a_memory_format_loses(judge):
    script = (
        "x = torch.ones(1, 2, 2, 2).to(memory_format=torch.channels_last)\nx.reshape(-1).mul_(3)\nprint(x.sum().item())"
    )
    assert top(judge("I expect 24.0.", script, "8.0", framework="torch"))[0] == "layout"


def test_another_release_that_the_report_names_is_tried(judge):
    script = (
        "x = np.array([np.nan, 2], 'float32')\nprint('numpy', np.minimum(x, 1))\n"
        "print('mxnet', nd.minimum(nd.array(x), nd.ones(2)).asnumpy())"
    )
    words = "My laptop has mxnet 1.9.1 and the cluster 1.4.1."
    verdict = judge(words, script, "numpy [nan  1.]\nmxnet [1. 1.]", version=None)
    assert (verdict.outcome, verdict.ran_version) == ("reproduced", "1.4.1")
    assert "The report names 1.9.1 too, where the symptom did not show." in verdict.caveats


def test_the_cpus_own_figure_is_not_a_gpus_symptom(runner):
    text = (
        "# Large error on my GTX 1080\n\n```python\nimport mxnet as mx, numpy as np\nx = np.linspace(0, 1, 999)\n"
        "print('%.1e' % abs(mx.nd.array(x, mx.gpu()).sqrt().asnumpy() - np.sqrt(x)).max())\n```\n\n"
        "It is far off on the GPU. The CPU prints 4.3e-08.\n\nmxnet 1.9.1"
    )
    verdict = triage_report(parse_report(text), runner=runner)
    assert (verdict.outcome, top(verdict)) == ("needs-gpu", None)


def test_the_same_nan_in_two_runs_is_no_sign_of_unwritten_memory(judge):
    script = (
        "q, mask = torch.ones(1, 1, 2, 4), torch.zeros(2).masked_fill(torch.tensor([False, True]), -torch.inf)\n"
        "for scale in (0.3, 0.0):\n"
        "    y = nn.functional.scaled_dot_product_attention(q, q, q, is_causal=True, scale=scale)\n"
        "    print(scale, (y - q).abs().max().item())"
    )
    verdict = judge("The second is NaN.", script, "0.3 0.0\n0.0 nan", framework="torch")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("backend", "scaled_dot_product_attention")


def test_a_check_that_wants_a_gap_does_not_fail_by_rounding(judge):
    script = (
        "net, x = mx.gluon.rnn.LSTM(8, 2, dropout=0.5), nd.ones((3, 2, 8))\nnet.initialize(mx.init.Xavier())\n"
        "with mx.autograd.record():\n    trained = net(x)\n"
        "assert abs(trained.asnumpy() - net(x).asnumpy()).max() > 1e-3"
    )
    assert top(judge("Dropout does nothing.", script, "AssertionError"))[0] == "backend"


def test_a_kernel_that_gives_the_types_limit_for_inf_does_not_overflow(judge):
    script = "print(nd.Pooling(nd.full((1, 1, 2), -np.inf), kernel=(2,), pool_type='max').asnumpy())"
    assert top(judge("I expect -inf.", script, "[[[-3.4028235e+38]]]"))[0] == "kernel-bug"


def test_a_path_with_no_float64_kernel_can_still_be_shown_right(judge):
    script = (
        "x = nd.ones((1, 4, 2, 2))\nx.attach_grad('add')\nfor _ in range(2):\n"
        "    with mx.autograd.record():\n        y = nd.LRN(x, nsize=3)\n    y.backward()\n"
        "print('total %.2f' % x.grad.sum().asscalar())"
    )
    assert top(judge("We run with MXNET_MKLDNN_ENABLED=0.", script, "total 9.51"))[0] == "backend"


def test_integers_that_lose_their_last_digits_are_not_within_rounding(judge):
    script = "x = nd.array([2**26 + 1], dtype='int32')\nprint(x.asnumpy())\nprint(nd.ceil(x).asnumpy())"
    assert top(judge("It changes them.", script, "[67108865]\n[67108864]", "1.4.1")) == ("kernel-bug", "likely")


def test_an_epsilon_that_float16_loses(judge):
    script = (
        "w, g, m, v = (nd.zeros(2, dtype='float16') for _ in range(4))\n"
        "print(nd.adam_update(w, g, m, v, lr=0.1, epsilon=1e-9).asnumpy())"
    )
    assert top(judge("It should stay zero.", script, "[nan nan]"))[0] == "overflow"


@pytest.mark.parametrize(
    ("script", "output", "operator"),
    [
        (
            "total = torch.full((1,), 2.0**24)\ntotal.scatter_add_(0, torch.zeros(10**6).long(), torch.ones(10**6))\n"
            "print('got', total.item())\nprint('expected', 2.0**24 + 10**6)",
            "got 16777216.0\nexpected 17777216.0",
            "scatter_add_",
        ),
        (
            "print('counted', int(torch.histc(torch.ones(9000).half(), 2, 0, 3).sum()), 'of 9000')",
            "counted 2048 of 9000",
            "histc",
        ),
    ],
)
def test_a_count_that_stalls(judge, script, output, operator):
    verdict = judge("Some are lost.", f"torch.set_num_threads(1)\n{script}", output, framework="torch")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("rounding", operator)


def test_passes_that_one_row_lists(judge):
    script = (
        "mx.random.seed(0)\n"
        "print([nd.Dropout(nd.arange(99), mode='always').mean().asscalar().item() for _ in range(3)])"
    )
    first = judge("It changes between calls.", script, "[1.5, 2.5, 3.5]")
    printed = next(output.text for output in first.outputs)
    assert top(judge("It changes between calls.", script, printed.strip()))[0] == "unseeded-rng"


def test_an_inf_is_no_stalled_sum(judge):
    script = "print(nn.functional.softplus(torch.tensor([0.5, 3.0]), beta=40, threshold=900))"
    assert top(judge("I expect 3.", script, "tensor([0.5000, inf])", framework="torch"))[0] == "overflow"


def test_a_constant_that_is_too_large_for_float16(judge):
    script = "print(nd.LeakyReLU(nd.array([-0.25], dtype='float16'), slope=2e5).asnumpy())"
    assert top(judge("It should be finite.", script, "[-inf]"))[0] == "overflow"


def test_a_matrix_that_rounding_makes_indefinite(judge):
    script = "x = torch.tensor([[1.0, 1.0], [1.0, 1.0]]) + 1e-9 * torch.eye(2)\nprint(torch.linalg.cholesky(x))"
    error = (
        "torch._C._LinAlgError: linalg.cholesky: The factorization could not be completed because the input is not "
        "positive-definite (the leading minor of order 2 is not positive-definite)."
    )
    assert top(judge("It has jitter.", script, error, framework="torch")) == ("rounding", "likely")
    indefinite = judge("It has jitter.", script.replace("+ 1e-9", "- 1e-2"), error, framework="torch")
    assert (indefinite.outcome, top(indefinite)) == ("reproduced", None)


def test_a_tiny_loss_that_is_lost_beside_one(judge):
    script = "print(nn.functional.cross_entropy(torch.tensor([[20.0, 0.0]]), torch.tensor([0])).item())"
    assert top(judge("I expect 2.0611536e-09.", script, "0.0", framework="torch")) == ("rounding", "likely")


def test_a_temporary_that_numpy_writes_over_is_no_fault(judge):
    script = "x = np.float32(1e4) + np.ones(200000, 'float32') / 3\nprint('error', abs(x - 1e4 - 1 / 3).max())"
    verdict = judge("Too large.", script, "error 0.00032553077", framework="numpy")
    assert top(verdict)[0] == "rounding"
    assert {check.status for check in verdict.operator_checks} == {"ok"}


def test_a_row_that_float64_leaves_alone_is_the_reference(judge):
    script = "t = [1700000001, 1700000020]\na = nd.array(t)\nprint((a[1:] - a[:1]).asnumpy())\nprint(np.diff(t))"
    assert top(judge("The gap is nonsense.", script, "[0.]\n[19]"))[0] == "rounding"


def test_a_gpus_scan_rounds_where_the_cpus_does_not(judge):
    script = (
        "torch.manual_seed(0)\nx = torch.rand(4096)\n"
        "print('max error', (x.cuda().cumsum(0).cpu() - x.cumsum(0)).abs().max().item())"
    )
    verdict = judge("On a T4.", script, "max error 0.00024", framework="torch")
    assert (verdict.outcome, top(verdict)) == ("emulated", ("rounding", "likely"))


def test_an_inf_from_a_value_lost_to_zero_is_no_rounding(judge):
    script = (
        "x = torch.tensor([[1.0, 0.0], [200.0, 0.0]])\n"
        "print((x - 200).exp().sum(1).log() + 200 - x[:, 0])\nprint(x.logsumexp(1) - x[:, 0])"
    )
    output = "tensor([-inf, 0.])\ntensor([0.3133, 0.0000])"
    assert top(judge("The first is infinite.", script, output, framework="torch"))[0] == "overflow"


def test_the_last_digit_of_float64(judge):
    script = "print(repr((torch.tensor(0.1, dtype=torch.float64) * 3).item()))"
    assert top(judge("I expect 0.3.", script, "0.30000000000000004", framework="torch")) == ("rounding", "likely")


def test_integers_that_wrap_in_place_beside_floats(judge):
    script = "x = np.full(2, 200, np.uint8)\nx += x\nprint((x / 2).mean())"
    assert top(judge("I expect 200.0.", script, "72.0", framework="numpy"))[0] == "overflow"


def test_a_backward_kernel_that_misreads_a_strided_gradient(judge):
    script = (
        "torch.manual_seed(1)\nx, w = torch.randn(1, 2, 4, 4, requires_grad=True), torch.randn(1, 4, 4, 2)\n"
        "norm = nn.functional.instance_norm\n"
        "losses = (w * norm(x).permute(0, 2, 3, 1)).sum(), (w.permute(0, 3, 1, 2).contiguous() * norm(x)).sum()\n"
        "a, b = (torch.autograd.grad(each, x)[0] for each in losses)\nprint('gap', (a - b).abs().max().item())"
    )
    verdict = judge("They should agree.", script, "gap 3.1", framework="torch")
    assert verdict.outcome == "not-reproduced" or top(verdict)[0] == "layout"  # a later release may mend the kernel


def test_a_nan_is_not_rounding_where_a_backend_errs_in_the_smallest_elements(judge):
    """MKLDNN's `softrelu` dips below zero in its tail, by far less than the largest element's last digit."""
    script = (
        "x = np.array([9, -20], 'float32')\nprint('numpy', np.sqrt(np.logaddexp(0, x)))\n"
        "print('mxnet', nd.sqrt(nd.Activation(nd.array(x), 'softrelu')).asnumpy())"
    )
    verdict = judge("The second is NaN.", script, "numpy [3.0000205e+00 4.5399931e-05]\nmxnet [3.0000205       nan]")
    assert (top(verdict), verdict.causes[0].operator) == (("backend", "confirmed"), "Activation")


def test_a_graph_that_is_as_near_to_float64_as_eager_is_not_at_fault(judge):
    script = (
        "def reordered(graph, examples):\n    return lambda x, y: ((y + 2000 + x) - 2000,)\n"
        "torch.manual_seed(0)\nx, y = torch.rand(2, 200) / 10\nf = lambda x, y: (x + 2000 + y) - 2000\n"
        "x = x + 100.0\n"
        "torch.testing.assert_close(torch.compile(f, backend=reordered)(x, y) - x, f(x, y) - x)"
    )
    verdict = judge("They should agree.", script, "AssertionError: Tensor-likes are not close!", framework="torch")
    assert top(verdict)[0] == "rounding"


def test_a_type_in_a_quoted_tensor_is_not_the_one_refused(judge):
    script = "torch.manual_seed(0)\ntorch.distributions.Categorical(torch.rand(200, 3).half())"
    error = "ValueError: Expected parameter probs to satisfy the constraint Simplex(), but found invalid values:"
    assert top(judge("The weights are positive.", script, error, framework="torch"))[0] == "rounding"


def test_a_high_norm_overflows_beside_an_inf_that_the_script_wrote(judge):
    script = (
        "a, b = torch.full((1, 4), 9.0), torch.zeros(1, 4)\nfor p in (2, 4, 50, float('inf')):\n"
        "    print(p, nn.functional.triplet_margin_loss(a, b, b + 1, p=p).item())"
    )
    verdict = judge("It should converge.", script, "2 3.0\n4 2.4142141\n50 nan\ninf 2.0", framework="torch")
    assert top(verdict)[0] == "overflow"


@pytest.mark.parametrize(("flag", "cause"), [("cudnn", "tf32"), ("cuda.matmul", None)])
def test_only_a_flag_that_reaches_the_gemm_speaks_against_tf32(judge, flag, cause):
    script = (
        "torch.manual_seed(0)\ntorch.set_float32_matmul_precision('high')\nx = torch.randn(256, 256)\n"
        "print('diff', ((x.cuda() @ x.cuda()).cpu() - x @ x).abs().max().item())"
    )
    words = f"This is on an A100. `torch.backends.{flag}.allow_tf32 = False` does not help."
    verdict = judge(words, script, "diff 0.021", framework="torch")
    assert next((each.id for each in verdict.causes), None) == cause


def test_a_strided_gradient_is_a_layout_fault_though_every_input_is_plain(judge):
    script = (
        "torch.manual_seed(0)\nx, w = torch.randn(1, 4, 5, 5, requires_grad=True), torch.randn(100)\n"
        "norm = nn.functional.instance_norm\n"
        "(got,) = torch.autograd.grad(norm(x).permute(0, 2, 3, 1).reshape(-1) @ w, x)\n"
        "(want,) = torch.autograd.grad(norm(x), x, w.view(1, 5, 5, 4).permute(0, 3, 1, 2).contiguous())\n"
        "print('diff', (got - want).abs().max().item())"
    )
    verdict = judge("They should agree.", script, "diff 4.1", framework="torch")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("layout", "instance_norm")


def test_an_expected_total_that_float64_meets_explains_the_other_rows_too(judge):
    script = (
        "steps = nd.floor(nd.array([1.05, 1.3, 2.1, 4.45]) * 100)\nprint(steps.asnumpy())\nprint(steps.sum().asnumpy())"
    )
    verdict = judge("The total should be 890.", script, "[104. 130. 209. 444.]\n[887.]")
    assert top(verdict) == ("rounding", "likely")


def test_the_gradient_of_an_operator_with_two_results_is_checked(judge):
    script = (
        "x = nd.array([[1, 5]])\nx.attach_grad('add')\nfor _ in range(2):\n    with mx.autograd.record():\n"
        "        y = nd.moments(x, axes=(1,))[0]\n    y.backward()\nprint(x.grad.asnumpy())"
    )
    verdict = judge("It should be [[1. 1.]].", script, "[[0.75 0.75]]")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("kernel-bug", "moments")


def test_a_cast_alone_can_lose_the_digits(judge):
    script = "ids = np.array([50000001, 50000003])\nprint('diff', ids.astype('float32').astype('int64') - ids)"
    assert top(judge("They should come back.", script, "diff [-1  1]", framework="numpy")) == ("rounding", "likely")


def test_rounding_is_not_ruled_out_while_an_operator_stays_narrow(judge):
    script = (
        "grid = nd.GridGenerator(nd.array([[1, 0, 0, 0, 1, 0]]), transform_type='affine', target_shape=(2, 1000))\n"
        "print('diff', abs(grid.asnumpy()[0, 0, 0] - np.linspace(-1, 1, 1000)).max())"
    )
    verdict = judge("It should be exact.", script, "diff 1e-07")
    assert verdict.outcome == "reproduced"
    assert "rounding" not in [each.id for each in verdict.ruled_out]


@pytest.mark.parametrize(
    ("framework", "cut"), [("numpy", "(x / 49 * 49).astype(int)"), ("torch", "(x / 49.0 * 49).long()")]
)
def test_a_value_just_short_of_a_whole_number_is_cut_down(judge, framework, cut):
    script = f"x = {'np' if framework == 'numpy' else 'torch'}.arange(500)\nprint('wrong:', int(({cut} != x).sum()))"
    verdict = judge("Some are one too low.", script, "wrong: 40", framework=framework)
    assert top(verdict) == ("rounding", "likely")
    assert "nearest whole number" in verdict.next_step


def test_a_real_fraction_that_is_cut_off_is_no_rounding(judge):
    script = "x = np.arange(500)\nprint('wrong:', ((x * 0.999).astype(int) != x).sum())"
    assert top(judge("They are too low.", script, "wrong: 499", framework="numpy")) is None


def test_an_error_that_names_a_type_and_refuses_values(judge):
    script = "p = np.array([1, 1, 1, 0], 'float32') / 3\nnp.random.default_rng(0).multinomial(1, p)"
    error = "ValueError: sum(pvals[:-1].astype(np.float64)) > 1.0. The pvals array is cast to 64-bit floating point"
    assert top(judge("It raises.", script, error, framework="numpy")) == ("rounding", "likely")


def test_a_mean_that_wraps_in_its_own_type(judge):
    script = "x = np.full(5, 90, 'int8')\nprint('error', abs(int(x.mean(dtype=x.dtype)) - x.mean()))"
    verdict = judge("It is far off.", script, "error 102.0", framework="numpy")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("overflow", "mean")


@pytest.mark.parametrize(
    "script",
    [
        "nn.BCELoss()(torch.rand(3), torch.tensor([0, 1, 1]))",
        "nn.NLLLoss()(torch.rand(2, 3), torch.tensor([0.0, 2.0]))",
    ],
)
def test_an_error_that_a_cast_between_integers_and_floats_cures(judge, torch_probe, script):
    message = torch_probe(script.replace("nn.", "torch.nn.")).raised.message
    verdict = judge("It raises.", script, f"RuntimeError: {message}", framework="torch")
    assert top(verdict) == ("unsupported-dtype", "confirmed")


def test_fractions_are_not_cut_to_make_a_call_pass(judge, torch_probe):
    script = "torch.nn.NLLLoss()(torch.rand(2, 3), torch.tensor([0.5, 1.5]))"
    verdict = judge("It raises.", script, f"RuntimeError: {torch_probe(script).raised.message}", framework="torch")
    assert top(verdict) == ("unsupported-dtype", "suspected")


def test_zeros_from_terms_that_cancel_are_no_overflow(torch_probe):
    run = torch_probe("torch.cdist(torch.rand(40, 2) + 9000, torch.rand(40, 2) + 9000)", audit="values")
    assert run.checks
    assert not run.first_check("range")


def test_a_wrap_that_moves_figures_with_no_stated_right_value(judge):
    script = "a = np.array([[70000, 0, 0], [0, 70000, 0]], 'int32')\nprint(np.cross(*a))\nprint(np.cross(*a / 1000))"
    output = "[        0         0 605032704]\n[   0.    0. 4900.]"
    assert top(judge("These disagree.", script, output, framework="numpy")) == ("overflow", "likely")


def test_an_assertion_inside_a_library_is_no_check_of_the_scripts(judge):
    script = "nn.MultiheadAttention(5, 2)"
    verdict = judge("Wrong.", script, "AssertionError: embed_dim must be divisible by num_heads", framework="torch")
    assert verdict.symptom.startswith("the script raises")
    assert top(verdict) is None


def test_an_exported_model_that_draws(judge):
    script = (
        "class Noisy(nn.Module):\n    def forward(self, x):\n        return x + torch.randn_like(x)\n"
        "x = torch.ones(9)\nexported = torch.export.export(Noisy(), (x,)).module()\n"
        "print('gap', (Noisy()(x) - exported(x)).abs().max().item())"
    )
    assert top(judge("They should agree.", script, "gap 2.4", framework="torch"))[0] == "unseeded-rng"


def test_a_missing_integer_kernel_is_cured_by_another_integer_type(judge, torch_probe):
    script = "torch.ones(2, dtype=torch.uint16).argmax()"
    raised = torch_probe(script).raised
    verdict = judge("It raises.", script, f"{raised.type}: {raised.message}", framework="torch")
    assert top(verdict) == ("unsupported-dtype", "confirmed")


def test_integers_that_wrap_inside_a_function_of_floats(judge):
    script = "y = np.array([100, 120], 'int8')\nprint(np.trapezoid(y), np.trapezoid(y.tolist()))"
    verdict = judge("They should agree.", script, "-18.0 110.0", framework="numpy")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("overflow", "trapezoid")


def test_dropout_inside_a_traced_model(judge):
    script = "net, x = nn.Dropout(0.5), torch.ones(99)\ntraced = torch.jit.trace(net, x, check_trace=False)\n"
    script += "print('gap', (net(x) - traced(x)).abs().max().item())"
    assert top(judge("They should agree.", script, "gap 2.0", framework="torch"))[0] == "unseeded-rng"
