"""Each documented formula agrees with a healthy kernel, and names one that is broken."""

import pytest

from repro.probe.audit.formula import AGAINST

PRELUDE = """
x, y, image = torch.randn(5, 6), torch.randn(5, 6), torch.randn(2, 4, 7, 5)
square, ids, z = torch.randn(4, 4) + 4 * torch.eye(4), torch.tensor([0, 3, 3, 1, 2]), torch.complex(x, y)
"""
CALLS = [
    "F.elu(x, 0.5)",
    "F.gelu(x, approximate='tanh')",
    "F.softplus(x, 2, 1)",
    "F.prelu(image, torch.rand(4))",
    "torch.xlogy(x.relu(), y.abs())",
    "torch.special.laguerre_polynomial_l(x, 4)",
    "torch.special.hermite_polynomial_he(x, 5)",
    "torch.special.legendre_polynomial_p(x, 3)",
    "torch.special.shifted_chebyshev_polynomial_v(x, 4)",
    "torch.special.chebyshev_polynomial_w(x.tanh(), 12)",
    "torch.acosh(z)",
    "z ** y",
    "F.cross_entropy(x, ids, torch.rand(6), ignore_index=3, label_smoothing=0.2)",
    "F.cross_entropy(x, y.softmax(1), reduction='none')",
    "F.binary_cross_entropy_with_logits(x, y.sigmoid(), pos_weight=torch.rand(6))",
    "F.kl_div(x, y.softmax(1), reduction='batchmean')",
    "F.multi_margin_loss(x, ids, p=2)",
    "nn.BatchNorm2d(4)(image)",
    "nn.InstanceNorm2d(4, affine=True)(image)",
    "F.group_norm(image, 2)",
    "F.local_response_norm(image, 2, 0.5)",
    "F.max_pool2d(image, 3, 2, 1, ceil_mode=True)",
    "F.avg_pool2d(image, 3, 2, 1, ceil_mode=True)",
    "F.lp_pool2d(image, 2, 2)",
    "F.adaptive_avg_pool2d(image, (3, 2))",
    "F.interpolate(image, (9, 11))",
    "F.interpolate(image, scale_factor=1.7, mode='bicubic')",
    "F.interpolate(image, (3, 8), mode='bilinear', align_corners=True)",
    "x.median(1).values",
    "x.quantile(0.3, 1)",
    "x.logsumexp(0)",
    "torch.linalg.vector_norm(x, 3, 1)",
    "x.scatter_reduce(0, ids[:, None], y, 'mean', include_self=False)",
    "x.index_add(0, ids, y, alpha=2)",
    "F.pad(image, (1, 2, 0, 1), 'reflect')",
    "torch.bincount(ids)",
    "torch.searchsorted(x[0].sort().values, y, side='right')",
    "torch.linalg.solve(square, torch.rand(4))",
    "torch.linalg.eigvalsh(square + square.T)",
    "torch.fft.irfft(z, 9, norm='ortho')",
    "z @ z.mH",
    "torch.cdist(x, y)",
    "torch.fake_quantize_per_channel_affine(x, torch.rand(5) + 0.1, ids.int(), 0, -8, 7)",
    "F.scaled_dot_product_attention(image, image[:, :2], image[:, 2:], is_causal=True, enable_gqa=True)",
    "F.scaled_dot_product_attention(image, image, image, torch.randn(7, 7), scale=0.3)",
]


def test_healthy_kernels_fit_their_formulas(torch_probe):
    run = torch_probe(PRELUDE + "\n".join(CALLS), audit="values")
    assert not run.trouble, run.raised
    assert not run.fault


def test_every_call_has_a_formula_that_judges_it(torch_probe):
    """A formula that raises is silent, so each is made to disagree."""
    spoil = """
import sys
formulas = next(each for name, each in sys.modules.items() if name.endswith("adapters.torch.formulas")).FORMULAS
for name, formula in formulas.items():
    formulas[name] = lambda *args, formula=formula, **kwargs: formula(*args, **kwargs) * 2
"""
    script = spoil + PRELUDE + "\n".join(CALLS)
    run = torch_probe(script, audit="values")
    faulty = {check.line for check in run.checks if check.against == AGAINST}
    last = max(check.line for check in run.checks)
    assert [call for line, call in enumerate(CALLS, last - len(CALLS) + 1) if line not in faulty] == []


@pytest.mark.parametrize(
    ("call", "operator"),
    [
        ("F.lp_pool1d(torch.ones(1, 1, 7), 2, 3, ceil_mode=True)", "lp_pool1d"),
        ("torch.polygamma(1, torch.tensor([0.5, -4.0]))", "polygamma"),
        ("torch.zeros(2, dtype=torch.complex64) ** torch.zeros(2)", "pow"),
        ("torch.special.zeta(3.0, torch.tensor([2.0, torch.inf]))", "special.zeta"),
        ("torch.special.legendre_polynomial_p(torch.tensor([0.5, torch.nan]), 4)", "special.legendre_polynomial_p"),
        ("torch.distributions.Weibull(2.0, 0.2).mode", "Weibull.mode"),
        ("torch.distributions.Kumaraswamy(3.0, 4.0).mode", "Kumaraswamy.mode"),
        ("d = torch.distributions\nd.kl_divergence(d.Poisson(0.0), d.Poisson(4.0))", "kl_divergence"),
    ],
)
def test_real_faults_of_this_release_are_named(torch_probe, call, operator):
    fault = torch_probe(call, audit="values").fault
    assert (fault.operator, fault.wrong_in_float64) == (operator, True)


@pytest.mark.parametrize(
    "call",
    [
        "F.soft_margin_loss(torch.tensor([2000.0]).double(), torch.tensor([-1.0]).double())",  # a matter of range
        "F.gelu(torch.tensor([-9.0, -12.0]).double())",  # lost digits
        "F.group_norm(torch.full((1, 2, 9), 1e9 / 3).double(), 1)",
        "torch.zeros(3).scatter(0, torch.tensor([1, 1]), torch.tensor([1.0, 2.0]))",
        "F.interpolate(torch.arange(30.0).view(1, 1, 30), 90)",
        "torch.linalg.solve(torch.vander(torch.linspace(1, 2, 14).double()), torch.rand(14).double())",
    ],
)
def test_a_formula_has_no_opinion_where_two_right_answers_may_differ(torch_probe, call):
    run = torch_probe(call, audit="values")
    assert run.checks
    assert AGAINST not in [check.against for check in run.checks]


def test_healthy_distributions_fit_their_densities(torch_probe):
    families = """Normal(1e3, 1e-3) Normal(0.0, 50.0) Gamma(0.05, 2.0) Gamma(9.0, 0.1) Beta(0.4, 0.3) Beta(2.0, 5.0)
        Beta(1.0, 1.0) Uniform(-1.0, 3.0) Cauchy(0.0, 1.0) StudentT(2.1) StudentT(0.5) Poisson(3.0) Poisson(1e5)
        Binomial(9, 0.3) Bernoulli(0.5) Geometric(0.2) LogNormal(0.0, 3.0) Pareto(1.0, 1.2) Laplace(0.0, 1.0)
        Exponential(4.0) Gumbel(1.0, 2.0) HalfNormal(2.0) Weibull(2.0, 3.0) Chi2(1.0) FisherSnedecor(1.0, 9.0)
        VonMises(1.0, 2.0) VonMises(9.0, 2.0) NegativeBinomial(3, 0.4) ContinuousBernoulli(0.3) InverseGamma(3.0, 1.0)
        Categorical(torch.tensor([0.2, 0.8])) Normal(torch.zeros(3), 1.0)""".replace(", ", ",").split()
    script = f"""
        from torch.distributions import *
        for family in [{", ".join(families)}]:
            for ask in (
                lambda: family.mean, lambda: family.variance, lambda: family.mode, lambda: family.entropy(),
                lambda: kl_divergence(family, family), lambda: kl_divergence(family, Normal(0.5, 2.0)),
            ):
                try: ask()
                except NotImplementedError: pass
    """
    run = torch_probe(script, audit="values")
    assert not run.trouble, run.raised
    assert [check.operator for check in run.checks if check.against == "its own `log_prob`"] == []
