"""Whole verdicts that rest on what the audit can say of one operator."""

import pytest

from tests.support.verdicts import top

ILL_CONDITIONED = "a = torch.linspace(0, 1, 50)[:, None] ** torch.arange(7)\n"


@pytest.mark.parametrize(
    "inverse", ["torch.linalg.pinv(a)", "torch.linalg.inv(torch.linalg.qr(a).R) @ torch.linalg.qr(a).Q.T"]
)
def test_a_factorisation_that_agrees_with_float64_leaves_no_doubt(judge, inverse):
    script = f"{ILL_CONDITIONED}assert torch.allclose({inverse} @ a, torch.eye(7), atol=1e-6)"
    assert top(judge("No inverse.", script, "AssertionError", framework="torch")) == ("rounding", "confirmed")


def test_one_that_rightly_differs_from_float64_is_unchecked_and_not_blamed(torch_probe):
    run = torch_probe("torch.linalg.matrix_rank(torch.diag(torch.tensor([1.0, 1e-9])))", audit="values")
    assert not run.fault
    assert run.first_check("unchecked").operator == "linalg.matrix_rank"


def test_a_running_correction_is_a_long_sum(judge):
    script = "true = np.arange(100_000) * 2.0\nseen = np.angle(np.exp(1j * true)).astype('float32')\n"
    script += "print('error', abs(np.unwrap(seen) - true).max())"
    verdict = judge("It drifts.", script, "error 50.0", framework="numpy")
    assert (top(verdict), verdict.causes[0].operator) == (("rounding", "confirmed"), "unwrap")


def test_a_kernel_whose_two_loops_disagree_on_nan(judge):
    script = "x = torch.full((35,), torch.nan, requires_grad=True)\nnn.functional.elu(x).backward(torch.ones(35))\n"
    verdict = judge("These should agree.", script + "print(x.grad[[0, -1]])", "tensor([nan, 1.])", framework="torch")
    assert (top(verdict), verdict.causes[0].operator) == (("backend", "likely"), "elu")


def test_operators_that_treat_nan_alike_everywhere_or_are_not_pointwise_pass(torch_probe):
    script = """
        x = torch.tensor([1.0, torch.nan, torch.inf, -torch.inf], requires_grad=True)
        for f in (torch.exp, torch.sigmoid, torch.abs, lambda v: v * v, lambda v: v.cumsum(0), lambda v: v.cumprod(0),
                  lambda v: v.softmax(0), lambda v: v.sort().values, lambda v: v.flip(0), lambda v: v.cummax(0)[0]):
            f(x).sum().backward()
    """
    run = torch_probe(script, audit="values")
    assert not run.trouble
    assert not any(check.by_position for check in run.checks)


def test_the_magnitude_of_a_signed_determinant_is_what_is_checked(torch_probe):
    script = """
        f = lambda t: torch.linalg.slogdet(torch.eye(2) + t * torch.tensor([[1.0, 0.5], [0.2, 2.0]]))[1]
        torch.func.jacfwd(torch.func.jacfwd(f))(torch.tensor(0.3))
    """
    assert torch_probe(script, audit="values").fault.operator == "linalg.slogdet"


def test_what_is_left_of_a_zero_is_rounding_though_a_scalar_kernel_leaves_none(judge):
    script = (
        "torch.manual_seed(0)\nout = nn.GroupNorm(8, 8)(torch.randn(3, 8, 1)).detach()\nprint('error', out.abs().max())"
    )
    assert top(judge("It should be 0.", script, "error tensor(1.5e-05)", framework="torch"))[0] == "rounding"


@pytest.mark.parametrize(("shift", "cause"), [("0", ("rounding", "likely")), ("1e-7", None)])
def test_a_root_of_a_negative_value_is_rounding_only_if_that_shrinks_in_float64(judge, shift, cause):
    script = "torch.manual_seed(0)\nx = torch.rand(500) + 1\nsmall = x.sqrt() * x.sqrt() - x\n"
    script += f"print((torch.cat([small, x]) - {shift}).sqrt().sum())"
    assert top(judge("It is NaN.", script, "tensor(nan)", framework="torch")) == cause


def test_a_fused_optimiser_that_is_wrong_in_one_type(judge):
    script = (
        "for fused in (False, True):\n    w = nn.Parameter(torch.ones(64, dtype=torch.bfloat16))\n"
        "    w.sum().backward()\n    torch.optim.SGD([w], lr=2, fused=fused).step()\n    print(w[0].item())"
    )
    assert top(judge("They should agree.", script, "-1.0\n1.0", framework="torch")) == ("backend", "likely")


@pytest.mark.parametrize(("layer", "blamed"), [("Embedding", None), ("EmbeddingBag", "embedding_bag")])
def test_a_gradient_scaled_by_frequency_is_checked_with_the_scaling_undone(torch_probe, layer, blamed):
    script = f"torch.nn.{layer}(5, 2, scale_grad_by_freq=True)(torch.tensor([[0, 0, 3], [0, 3, 4]])).sum().backward()"
    fault = torch_probe(script, audit="values").fault
    assert (fault and fault.operator) == blamed


def test_an_operator_whose_input_is_on_the_edge_of_its_domain_is_checked(torch_probe):
    run = torch_probe("F.binary_cross_entropy(torch.tensor([1.0, 0.3] * 9), torch.ones(18))", audit="values")
    assert [check.status for check in run.checks] == ["ok"]


def test_a_pointwise_call_too_large_to_check_whole_is_sampled(torch_probe):
    run = torch_probe("x = torch.rand(11_000_000)\nx * x", audit="values")
    assert [(check.operator, check.status) for check in run.checks] == [("mul", "ok")]


@pytest.mark.parametrize("call", ["v.cumsum(1)", "v.sum(1)", "v @ v.T"])
def test_float64_on_a_gpu_is_summed_in_another_order(judge, call):
    script = f"torch.manual_seed(0)\nx, f = torch.rand(40, 60, dtype=torch.float64), lambda v: {call}\n"
    script += "print((f(x.cuda()).cpu() - f(x)).abs().max().item())"
    verdict = judge("They should be equal.", script, "1.0658141036401503e-14", framework="torch")
    assert (verdict.outcome, top(verdict)) == ("emulated", ("rounding", "likely"))
