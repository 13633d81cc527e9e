"""The audit passes healthy operators, and names a faulty one."""

import pytest

from tests.probe.torch.support import FIRST_LINE

HEALTHY = """
    def r(*shape): return torch.randn(*shape, dtype=torch.{dtype}).to("{device}").requires_grad_()
    def on(layer): return layer.to("{device}", torch.{dtype})
    x, image, ids = r(6, 40), r(2, 4, 8, 8), torch.tensor([0, 3, 3, 1, 0, 2]).to("{device}")
    results = [
        on(nn.Linear(40, 8))(x), x @ x.T, torch.einsum("ij,kj->ik", x, x), x.softmax(1), F.log_softmax(x, 0),
        on(nn.Conv2d(4, 6, 3, 2, 1, groups=2))(image), on(nn.ConvTranspose2d(4, 2, 3, 2))(image),
        on(nn.Conv2d(4, 4, 3, padding="same"))(image.to(memory_format=torch.channels_last)),
        on(nn.BatchNorm2d(4))(image), on(nn.GroupNorm(2, 4))(image), on(nn.LayerNorm(40))(x + 20),
        on(nn.RMSNorm(40))(x),
        F.max_pool2d(image, 2), F.avg_pool2d(image, 3), F.interpolate(image, scale_factor=1.5, mode="bilinear"),
        on(nn.LSTM(40, 8))(x)[0], on(nn.GRU(40, 8))(x)[0], F.scaled_dot_product_attention(image, image, image),
        on(nn.Embedding(4, 3, padding_idx=0))(ids), F.cross_entropy(x, ids), F.mse_loss(x, x.flip(0)), F.dropout(x),
        x[ids], x.clone().index_add_(0, ids, x), x.gather(0, ids[:, None]), x.sort().values, x.max(1).values,
        x.sum(), x.mean(0), x.var(1), x.cumsum(1), x.norm(), x.logsumexp(0), torch.cat([x, x]), x.clamp(-0.3, 0.7),
        F.gelu(x), F.silu(x), x.relu(), x.clone().relu_(), x.tanh(), x.exp(), x.sin(), x.abs().add(1).log(), x.erf(),
        2 ** x, x ** 2, 1 - x, 1 / (x.abs() + 1), x % 0.1, torch.where(x > 0.1, x, 0), F.normalize(x), x.floor(),
        torch.cdist(x.float().repeat(5, 1), x.float()), torch.linalg.svd(x.float(), full_matrices=False).S,
        torch.linalg.inv(x.float()[:, :6]), torch.fft.rfft(x.float()).abs(), x.detach() // 0.1,
    ]
    sum(each.float().square().mean() for each in results).backward()
"""


@pytest.mark.parametrize(("dtype", "device"), [("float32", "cpu"), ("bfloat16", "cpu"), ("float16", "cuda")])
def test_healthy_operators_are_within_their_bounds(torch_probe, dtype, device):
    run = torch_probe(HEALTHY.format(dtype=dtype, device=device), audit="values")
    assert not run.trouble, run.raised
    assert not run.fault
    unchecked = {check.operator for check in run.checks if check.status not in ("ok", "underflow")}
    assert unchecked <= (set() if dtype == "float32" else {"floor_divide"})  # a narrow quotient may floor otherwise
    assert {(check.operator, check.phase) for check in run.checks} >= {("conv2d", "forward"), ("lstm", "backward")}


def test_a_kernel_that_misreads_strides_is_named(torch_probe):
    script = """
        @torch.library.custom_op("lab::first_row", mutates_args=())
        def first_row(x: torch.Tensor) -> torch.Tensor:
            return x.as_strided((x.shape[1],), (1,)).clone()
        torch.ops.lab.first_row(torch.randn(3, 3))
        torch.ops.lab.first_row(torch.randn(3, 3).T)
    """
    fault = torch_probe(script, audit="values").fault
    assert (fault.operator, fault.line, fault.wrong_in_float64) == ("first_row", FIRST_LINE + 4, False)


def test_a_kernel_that_is_wrong_in_float64_too_is_caught_by_numpy(torch_probe):
    script = """
        library = torch.library.Library("aten", "IMPL")
        library.impl("cosh", lambda x: x.exp() / 2, "CPU")
        torch.randn(5).cosh()
    """
    fault = torch_probe(script, audit="values").fault
    assert (fault.operator, fault.against, fault.wrong_in_float64) == ("cosh", "numpy", True)


def test_a_wrong_gradient_is_caught_by_finite_differences(torch_probe):
    script = """
        library = torch.library.Library("aten", "IMPL")
        library.impl("tanh_backward", lambda head, y: head * (1 - y), "CPU")
        torch.randn(5, requires_grad=True).tanh().sum().backward()
    """
    fault = torch_probe(script, audit="values").fault
    assert (fault.operator, fault.phase, fault.against) == ("tanh", "backward", "finite differences")


def test_an_overflow_is_told_from_a_wrong_kernel(torch_probe):
    fault = torch_probe("torch.full((4,), 300.0).half().square()", audit="values").fault
    assert (fault.operator, fault.status, fault.dtype) == ("square", "range", "float16")


def test_a_constant_that_float16_cannot_hold_is_a_matter_of_range(torch_probe):
    run = torch_probe("F.normalize(torch.tensor([[3.0, 4.0], [0.0, 0.0]]).half())", audit="values")
    assert (run.fault.operator, run.fault.status) == ("normalize", "range")


def test_a_result_that_cancels_to_nothing_is_no_fault(torch_probe):
    script = "torch.linalg.det(torch.tensor([[907., 311, 653], [173, 821, 467], [1080, 1132, 1120]]))"
    assert [check.status for check in torch_probe(script, audit="values").checks] == ["ok"]


DIFFERENTIATED = """
    from torch.func import grad, hessian, jacfwd, jacrev, vmap
    x, w = torch.randn(4), torch.randn(4, 4)
    def network(t):
        h = F.gelu(w @ t).softmax(0) + t.sin() * t.exp() / (1 + t * t) + t.relu() + (t * 0).abs() + t.cumsum(0) ** 3
        return (h.tanh() + h.sort().values + t.clamp(-0.1, 0.2) + t.sign() + t.floor()).logsumexp(0) + h.norm()
    {call}
"""


@pytest.mark.parametrize(
    ("call", "derivative"),
    [
        ("vmap(grad(network))(w)", "reverse-mode derivative"),
        ("jacfwd(network)(x)", "forward-mode derivative"),
        ("hessian(network)(x)", "forward-over-reverse-mode second derivative"),
        ("torch.autograd.functional.hessian(network, x)", "reverse-over-reverse-mode second derivative"),
    ],
)
def test_healthy_derivatives_pass_in_the_mode_that_the_script_uses(torch_probe, call, derivative):
    run = torch_probe(DIFFERENTIATED.format(call=call), audit="values")
    assert not run.trouble, run.raised
    assert not run.fault
    assert derivative in {check.derivative for check in run.checks}


@pytest.mark.parametrize(("times", "blamed"), [(2, None), (3, "batch_norm")])
def test_repeated_differentiation_is_checked_to_the_order_that_the_script_reaches(torch_probe, times, blamed):
    """This release gets only the third derivative wrong."""
    script = f"""
        x, w = torch.randn(5, 2, requires_grad=True), torch.randn(5, 2)
        for _ in range(2):
            y = F.batch_norm(x, None, None, training=True)
            for _ in range({times}):
                (y,) = torch.autograd.grad((y * w).sum(), x, create_graph=True)
    """
    fault = torch_probe(script, audit="values").fault
    assert (fault and fault.operator) == blamed


def test_a_wrong_forward_mode_derivative_is_named(torch_probe):
    script = "torch.func.jvp(lambda v: v.logcumsumexp(0), (torch.tensor([-900.0, -1.0]),), (torch.ones(2),))"
    fault = torch_probe(script, audit="values").fault
    assert (fault.operator, fault.derivative) == ("logcumsumexp", "forward-mode derivative")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_healthy_operators_agree_with_their_independent_references(torch_probe, dtype):
    script = f"""
        torch.set_default_dtype(torch.{dtype})
        x, image, S = torch.randn(4, 4), torch.randn(2, 3, 7, 6), torch.special
        p = x.abs() + 0.1
        x.erf(), x.erfc(), p.lgamma(), p.digamma(), p.polygamma(2), torch.polygamma(3, p), S.ndtr(x), S.log_ndtr(x)
        x.tanh().erfinv(), S.erfcx(x), x.i0(), S.i1e(x), x.sinc(), S.zeta(p + 1, p), torch.igamma(p, p.T)
        (x * 2).matrix_exp(), x.det(), x.inverse(), x.var(), x.std(0), x.var(1, False), x.var(False), x.logcumsumexp(1)
        torch.var(x, (0, 1), correction=2), x @ x, x.sum(), (x * 50).sin(), x.softmax(0), p ** x, (p + 1e4).var()
        F.avg_pool2d(image, 3, 2, 1), F.avg_pool2d(image, 3, 1, 1, False, False), F.avg_pool1d(x, 2)
        F.layer_norm(image + 100, (6,)), F.conv2d(image, torch.randn(2, 3, 3, 3)), (x * 1e6) % 0.7, x.exp().log1p()
        torch.linspace(-1, 1, 101), torch.arange(-3, 3, 0.1), torch.logspace(-3, 3, 20), torch.arange(5)
    """
    run = torch_probe(script, audit="values")
    assert not run.trouble, run.raised
    assert not run.fault
    assert {check.operator for check in run.checks if check.against == "float64"} == {"linspace", "arange", "logspace"}


def test_a_special_function_that_is_wrong_in_float64_is_named(torch_probe):
    fault = torch_probe("torch.special.ndtr(torch.tensor([-1.0, -12.0]).double())", audit="values").fault
    assert (fault.operator, fault.against, fault.wrong_in_float64) == ("special.ndtr", "Python's math", True)


def test_gradients_of_special_matrices_are_checked_along_their_own_kind(torch_probe):
    script = """
        x = torch.randn(4, 4, requires_grad=True)
        factor = torch.linalg.cholesky(x @ x.T + torch.eye(4))
        layer = nn.utils.parametrizations.weight_norm(nn.Linear(4, 2))
        (layer(torch.cholesky_inverse(factor)).sum() + torch.cholesky_solve(x, factor).sum()).backward()
    """
    run = torch_probe(script, audit="values")
    assert not run.trouble and not run.fault
    checked = {check.operator for check in run.checks if check.against == "finite differences"}
    assert checked >= {"linalg.cholesky", "cholesky_inverse", "cholesky_solve", "_weight_norm"}


def test_a_random_initialiser_has_no_derivative_to_check(torch_probe):
    script = "torch.autograd.functional.hessian(lambda x: nn.Linear(3, 3)(x).tanh().sum(), torch.ones(3))"
    run = torch_probe(script, audit="values")
    assert not run.fault
    differentiated = {check.operator for check in run.checks if check.derivative}
    # A site keeps only its largest error. A sum's gradient is exact, so its derivative check is always the one kept.
    assert "sum" in differentiated
    assert not [name for name in differentiated if "uniform" in name]


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("x = torch.full((900,), 300.0).half()\nx[0] = torch.nan\nx.nanmean()", "range"),
        ("x = torch.tensor([1.0, 1e30])\ntorch.where(x < 9, x * x, x)", None),
        ("x = torch.tensor([1.0, 1e30], requires_grad=True)\ntorch.where(x < 9, x * x, x)", "range"),
        ("torch.linalg.cond(torch.full((2, 2), 0.7))", None),
        ("torch.ones(3, 1).to_sparse() * torch.ones(3, 4)", "wrong"),
        ("torch.eye(3).to_sparse_csr() @ torch.ones(3, 4), torch.eye(3).to_sparse() * torch.ones(3, 3)", None),
    ],
)
def test_faults_beside_nan_in_a_dropped_branch_at_a_singular_matrix_and_in_sparse_tensors(torch_probe, script, status):
    run = torch_probe(script, audit="values")
    assert run.checks
    assert (run.fault and run.fault.status) == status


@pytest.mark.parametrize(
    "script",
    [
        "x = 500 + torch.randn(30, 3) / 10\ntorch.cdist(x, x)",
        "w = torch.ones(1, requires_grad=True)\nF.layer_norm(torch.tensor([3e6]), (1,), w).sum().backward()",
    ],
)
def test_a_kernel_that_loses_as_many_digits_in_float64_is_not_broken(torch_probe, script):
    fault = torch_probe(script, audit="values").fault
    assert not fault or (fault.program and not fault.wrong_in_float64)
