"""Causes that no single operator's check shows, and the reports that only resemble them."""

import pytest

from repro.engine import triage_report
from repro.intake.parse import parse_report
from tests.support.verdicts import top

CTC = """torch.manual_seed(1)
scores = torch.randn(7, 2, 5, dtype=torch.float64).log_softmax(-1).requires_grad_()
loss = lambda z: F.ctc_loss({inner}, torch.tensor([[1, 2], [4, 4]]), [7, 5], [2, 2])
(grad,), step = torch.autograd.grad(loss(scores), scores), torch.zeros_like(scores)
step[1, 1, 4] = 1e-6
print("autograd", grad[1, 1, 4].item())
print("central difference", ((loss(scores + step) - loss(scores - step)) / {width}).item())"""


def test_ctc_is_blamed_for_a_gradient_that_is_not_its_slope(report):
    verdict = report("They disagree.", CTC.format(inner="z", width="2e-6"))
    assert (top(verdict), verdict.causes[0].operator) == (("kernel-bug", "likely"), "ctc_loss")


@pytest.mark.parametrize("inner", ["z", "z.log_softmax(-1)"])
def test_ctc_is_not_blamed_for_a_mistaken_quotient(report, inner):
    assert top(report("They disagree.", CTC.format(inner=inner, width="1e-5"))) is None


def test_a_second_derivative_that_does_not_fit(report):
    script = """x = torch.tensor([2.0, 1e-25], requires_grad=True)
(slope,) = torch.autograd.grad(x.log().sum(), x, create_graph=True)
print(torch.autograd.grad(slope.sum(), x)[0])"""
    assert top(report("The curvature is inf.", script))[0] == "overflow"


def test_a_float16_gradient_that_bfloat16_gets_right(report):
    script = (
        "w = torch.tensor([2e-4, -1e-4], dtype=torch.float16, requires_grad=True)\nw.norm(3).backward()\nprint(w.grad)"
    )
    assert top(report("The gradient is NaN.", script))[0] == "overflow"


def test_an_export_that_took_two_inputs_for_one(report):
    script = """class Gap(nn.Module):
    def forward(self, a, b): return a * 2 + b
one, a, b = torch.ones(2), torch.tensor([1.5, 2.5]), torch.tensor([7.5, 9.5])
print("module", Gap()(a, b))
print("export", torch.export.export(Gap(), (one, one)).module()(a, b))"""
    assert top(report("They differ.", script))[0] == "graph-optimization"


def test_two_backends_that_are_given_different_gradients(report):
    script = """from torch.nn.attention import SDPBackend, sdpa_kernel
torch.manual_seed(0)
x = torch.randn(2, 9, 2, 8)
def gradient(backend):
    q = x.transpose(1, 2).detach().requires_grad_()
    with sdpa_kernel(backend): out = F.scaled_dot_product_attention(q, q, q)
    torch.manual_seed(0)
    return torch.autograd.grad(out, q, torch.empty_like(out).uniform_())[0]
print("diff", (gradient(SDPBackend.MATH) - gradient(SDPBackend.FLASH_ATTENTION)).abs().max().item())"""
    assert top(report("They differ.", script)) == ("backend", "suspected")


def test_a_shuffled_loader_that_is_seeded_once(report):
    script = """torch.manual_seed(0)
loader = torch.utils.data.DataLoader(torch.linspace(0.1, 9, 50), batch_size=5, shuffle=True)
for _ in range(3):
    print("first batch", next(iter(loader)).mean().item())"""
    assert top(report("The same code three times gives different numbers.", script))[0] == "unseeded-rng"


@pytest.mark.parametrize(
    ("words", "script", "output"),
    [
        (
            "It makes NaN.",
            "for keep in (True, False):\n    print(f'keep={keep} NaN rows:', int(torch.ones(3).isnan().sum()))",
            "keep=True NaN rows: 0\nkeep=False NaN rows: 2",
        ),
        ("The second should be -inf.", "print(torch.tensor([2.5, 0.0]).log())", "tensor([0.9163, nan])"),
        (
            "The middle one has a hole: tables give 0.5370496 there.",
            "for x in (0.5, 0.6, 0.7):\n    print(x, torch.tensor(x).tanh().item())",
            "0.5 0.46211716532707214\n0.6 0.0\n0.7 0.6043677926063538",
        ),
        (
            "They are zero.",
            "for x in (-9.0, -20.0):\n    print(x, torch.tensor(x).double().exp().item(), np.exp(x))",
            "-9.0 0.0 0.00012340980408667956\n-20.0 0.0 2.061153622438558e-09",
        ),
    ],
)
def test_right_figures_are_not_taken_for_the_pasted_wrong_ones(report, words, script, output):
    assert report(words, script, output).outcome == "not-reproduced"


def test_a_compiled_inverse_that_is_no_worse_than_the_eager_one(report):
    script = """torch.manual_seed(0)
x = torch.randn(24, 3)
def backend(graph, inputs): return lambda x: graph(x * (1 + 2**-23 * torch.arange(3).remainder(2)))
f = lambda x: torch.linalg.inv(x @ x.T + 1e-4 * torch.eye(24))
print("diff", (f(x) - torch.compile(f, backend=backend)(x)).abs().max().item())"""
    assert top(report("The compiled one is wrong.", script))[0] == "rounding"


def test_a_whole_number_that_is_printed_as_the_expected_value(judge):
    script = "for n in (500, 4100):\n    print(n, float(np.ones(n - 1, 'float16').sum()), 'expected', n - 1)"
    output = "500 499.0 expected 499\n4100 4100.0 expected 4099"
    assert top(judge("The count is wrong.", script, output, framework="numpy"))[0] == "rounding"


@pytest.mark.parametrize(
    "beside",
    [
        "F.lp_pool1d(torch.ones(1, 1, 5), 2, 3, ceil_mode=True)",  # a real fault, which the check never sees
        "torch.distributions.Bernoulli(torch.tensor([0.0, 0.5])).mean",
        "d = torch.distributions\nd.kl_divergence(d.Normal(0.0, 0.1), d.Uniform(-9.0, 9.0))",
        "w = torch.zeros(2)\nd = torch.distributions.Bernoulli(logits=w)\nd.mean\nw += 1\nd.mean",
        "F.hardshrink(torch.tensor([0.3]).bfloat16(), 0.3)",
        "F.interpolate(torch.rand(1, 1, 8, 8), scale_factor=1.1, mode='bilinear')",
    ],
)
def test_a_mistake_of_the_scripts_own_is_not_put_on_another_operator(report, beside):
    script = f"{beside}\nx = torch.arange(4.0).view(2, 2)\nprint('diff', (x.cumsum(0) - x.cumsum(1)).abs().max())"
    assert top(report("It should be zero.", script)) in (None, ("kernel-bug", "suspected"))


def test_an_overflow_that_chooses_the_branch_still_counts(report):
    script = """x = torch.tensor([3.0, 300.0]).half()
y = torch.where(torch.isfinite(x * x), x * x, torch.zeros_like(x))
print("error", (y.double() - x.double() ** 2).abs().max().item())"""
    assert top(report("The error is huge.", script))[0] == "overflow"


def test_an_overflow_that_a_sampler_refuses(report, torch_probe):
    script = "torch.multinomial(torch.tensor([1.0, 120.0]).exp(), 1)"
    verdict = report("It raises.", script, f"RuntimeError: {torch_probe(script).raised.message}")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("overflow", "exp")


def test_a_gradient_that_divides_by_a_square_lost_to_zero(report):
    script = "z = torch.tensor([1 + 1j, 1e-25 + 2e-25j], requires_grad=True)\nz.angle().sum().backward()\n"
    assert top(report("It is NaN.", script + "print(torch.view_as_real(z.grad))"))[0] == "overflow"


def test_results_that_vary_within_each_run_are_no_rounding(report):
    script = """torch.manual_seed(0)
torch.set_num_threads(2)
values, bins = torch.rand(900_000), torch.randint(3, (900_000,))
totals = {tuple(torch.zeros(3).index_put_((bins,), values, accumulate=True).tolist()) for _ in range(6)}
print("distinct results:", len(totals))"""
    assert top(report("It differs on every call.", script, "distinct results: 6"))[0] == "nondeterminism"


@pytest.mark.parametrize(("test", "outcome"), [("x, x + 1e-4", "reproduced"), ("x, x", "not-reproduced")])
def test_of_two_truths_in_the_prose_the_failed_check_is_the_complaint(runner, test, outcome):
    script = f"import numpy as np\nx = np.ones(3)\nprint(np.allclose({test}))"
    text = f"# Wrong result\n\nMy colleague gets `True` here, but I get `False`.\n\n```python\n{script}\n```\n"
    assert triage_report(parse_report(text), runner=runner).outcome == outcome


def test_a_residual_that_only_the_graph_loses_is_not_confidently_rounding(runner):
    script = """import jax, jax.numpy as jnp
lost = lambda a, b: a.astype("float32") + b.astype("float32") - (a + b).astype("float32")
a, b = jnp.array([8, 9], "bfloat16"), jnp.array([1, 3], "bfloat16") / 512
print(lost(a, b))
print(jax.jit(lost)(a, b))"""
    blocks = f"```python\n{script}\n```\n\n```\n[0.00195312 0.00585938]\n[0. 0.]\n```"
    verdict = triage_report(parse_report(f"# Wrong result\n\n{blocks}\n\njax 0.10.2"), runner=runner)
    assert verdict.outcome == "reproduced"
    assert top(verdict) not in (("rounding", "confirmed"), ("rounding", "likely"))


def test_a_check_of_the_type_does_not_stop_the_float64_run(report):
    script = "x = torch.tensor([4097.0]).half()\nassert x.dtype == torch.half\nprint('error', (x + 1 - x - 1).item())"
    assert top(report("The error should be zero.", script))[0] == "rounding"


def test_a_check_of_the_type_that_fails_is_not_cured_by_float64(report):
    script = "y = torch.ones(2).half() + torch.ones(2)\nassert y.dtype == torch.half"
    assert top(report("The type is wrong.", script, "AssertionError")) is None


def test_a_fused_optimiser_on_a_transposed_parameter(report):
    script = """def stepped(fused):
    w = nn.Parameter(torch.arange(12.0).view(3, 4).t())
    w.grad = torch.arange(12.0).view(4, 3).cos()
    torch.optim.Adam([w], lr=0.5, fused=fused).step()
    return w.detach()
print("diff", (stepped(True) - stepped(False)).abs().max().item())"""
    assert top(report("It should be zero.", script))[0] == "layout"


def test_a_figure_that_is_meant_for_one_element_is_met_here(report):
    script = "print(torch.tensor([2.0, 2.1, 2.2]).tanh() / 9)"
    verdict = report("The middle value should be 0.108.", script, "tensor([0.1071, 0.0000, 0.1084])")
    assert verdict.outcome == "not-reproduced"


def test_a_small_block_that_nothing_wrote(report):
    script = """for _ in range(5):
    torch.rand(7, 7) * 9
    print(torch.Tensor(7, 7).abs().sum().item())"""
    assert (
        top(report("It is different every time.", script, "3.5\n201.25\n0.0\n190.5\n7.75"))[0] == "uninitialized-memory"
    )


def test_a_failed_check_that_the_script_catches_and_prints(report):
    script = """torch.manual_seed(0)
try:
    torch.autograd.gradcheck(torch.sin, torch.rand(2, requires_grad=True))
except RuntimeError as error:
    print(error)"""
    assert top(report("The gradient is wrong.", script))[0] == "rounding"


def test_a_bound_that_is_lost_to_zero_is_not_confidently_rounding(runner):
    script = "import numpy as np\nerror = abs(np.float16(0.5) - np.float16(1) / np.float16(2))\nassert error < 1e-12"
    text = f"# Wrong result\n\n```python\n{script}\n```\n\n```\nAssertionError\n```\n\nnumpy 2.4.6"
    verdict = triage_report(parse_report(text), runner=runner)
    assert verdict.outcome == "reproduced"
    assert top(verdict) not in (("rounding", "confirmed"), ("rounding", "likely"))


def test_a_model_that_draws_is_no_rounding(runner):
    script = """import numpy as np, onnx.parser, onnxruntime as ort
model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["": 17]>
    g (float[3] x) => (float[3] y) { e = RandomUniformLike(x)  s = Sqrt(x)  y = Add(s, e) }''')
session, x = ort.InferenceSession(model.SerializeToString()), {"x": np.float32([2, 3, 5])}
print("diff", abs(session.run(None, x)[0] - session.run(None, x)[0]).max())"""
    text = f"# Wrong result\n\n```python\n{script}\n```\n\n```\ndiff 0.4375\n```\n\nonnxruntime 1.27.0"
    assert top(triage_report(parse_report(text), runner=runner))[0] == "unseeded-rng"


@pytest.mark.parametrize(
    "check",
    [
        "assert y.dtype == torch.float32, 'off by 0.25'",
        "assert y.dtype == torch.ones(1).dtype, 'off by 0.25'",
        "np.testing.assert_equal(y.numpy().dtype, np.float16); assert y.sum() > 9, 'off by 0.25'",
    ],
)
def test_a_caught_check_that_types_decide_is_not_confidently_rounding(report, check):
    script = (
        f"y = torch.rand(3).half() * torch.tensor(1.1)\ntry:\n    {check}\nexcept AssertionError as e:\n    print(e)"
    )
    assert top(report("It is wrong.", script)) in (None, ("rounding", "suspected"))


def test_an_inf_that_the_script_means_is_an_input_like_any_other(report):
    script = """softsign = lambda x: x / (1 + x.abs()) if x.dtype == torch.float32 else x.tanh()
print(softsign(torch.tensor([3.0, 5.0]) / torch.tensor([0.0, 2.0])))"""
    assert top(report("The first is NaN.", script)) in (None, ("rounding", "suspected"))


def test_an_eight_bit_float_that_joins_no_promotion(report, torch_probe):
    script = "torch.ones(2).to(torch.float8_e5m2) * torch.ones(2).half()"
    verdict = report("It raises.", script, f"RuntimeError: {torch_probe(script).raised.message}")
    assert top(verdict) == ("unsupported-dtype", "confirmed")


def test_garbage_that_outweighs_every_pass_is_not_cured_by_a_layout(report):
    script = """torch.manual_seed(0)
for _ in range(4):
    rows = torch.randint(0, 90, (500, 1)).expand(-1, 3)
    print(torch.empty(100, 3).scatter_reduce_(0, rows, torch.rand(500, 3), "mean", include_self=False).max().item())"""
    verdict = report("The values change from run to run.", script, "0.91\n1.0\n0.99\n2.75")
    assert top(verdict)[0] == "uninitialized-memory"
