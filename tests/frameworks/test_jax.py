import pytest

from tests.support.probing import printed_json

PRELUDE = """
import json, jax, jax.numpy as jnp, numpy as np
show = lambda *values: print(json.dumps([np.asarray(each).tolist() for each in values]))
"""
# Against the identity, a product gives back its operand as the device rounded it.
PRODUCTS = """
x, eye = np.full((2, 2), 1 + 3 / 4096 + 1 / 512, "float32"), np.eye(2, dtype="float32")
first = lambda y: np.asarray(y).ravel()[0]
cpu = jax.devices("cpu")[0]
looped = lambda y: jax.lax.scan(lambda c, _: (jax.lax.cond(c[0, 0] > 0, lambda: c @ eye, lambda: c), 0), y, length=2)[0]
show(
    first(jnp.dot(x, eye)),
    first(jax.jit(looped)(x)),
    first(jax.vjp(lambda y: y @ eye, x)[1](x)[0]),
    first(jnp.dot(x, eye, precision="high")),
    first(jnp.dot(x, eye, precision="highest")),
    first(jnp.dot(x, eye[0])),
    first(jnp.dot(jax.device_put(x, cpu), eye)),
)
"""
EXACT, TF32, BFLOAT16 = 1 + 3 / 4096 + 1 / 512, 1 + 1 / 1024 + 1 / 512, 1.0


@pytest.fixture
def run(probe):
    return lambda script, *options, **about: probe(
        PRELUDE + script, *options, framework="jax", **{"version": "0.10.2", **about}
    )


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [("tf32", [TF32] * 4 + [EXACT] * 3), ("bfloat16", [BFLOAT16] * 3 + [EXACT] * 4)],
)
def test_products_round_as_the_device_and_their_precision_say(run, inputs, expected):
    assert printed_json(run(PRODUCTS, {"gemm": {"data": "float32", "inputs": inputs}}, device="gpu")) == expected


def test_the_newest_release_is_emulated_inside_loops_too(run):
    options = {"gemm": {"data": "float32", "inputs": "tf32"}}
    assert printed_json(run(PRODUCTS, options, device="gpu", version=None))[:2] == [TF32] * 2


def test_the_configured_precision_is_honoured(run):
    script = """
jax.config.update("jax_platform_name", "gpu")
jax.config.update("jax_default_matmul_precision", "float32")
show(jax.default_backend(), jnp.dot(np.full((2, 2), 1 + 2**-20, "float32"), np.eye(2, dtype="float32")))
"""
    ran = run(script, {"gemm": {"data": "float32", "inputs": "tf32"}}, device="gpu")
    assert printed_json(ran) == ["gpu", [[1 + 2**-20] * 2] * 2]
    assert "default precision" not in ran.trace.features


def test_x64_keeps_inputs_and_widens_explicit_types_in_loops_and_gradients(run):
    script = """
jax.config.update("jax_enable_x64", False)
drawn = jax.random.randint(jax.random.PRNGKey(1), (3,), 0, 1000)
step = jnp.array(0.1)
total = lambda s: jax.lax.fori_loop(0, 1000, lambda _, c: c + s, jnp.zeros((), jnp.float32))
show(drawn, step, total(step), jax.grad(total)(step))
"""
    narrow, wide = printed_json(run(script)), printed_json(run(script, {"widen": "float64"}))
    assert wide[:2] == narrow[:2]
    assert wide[2:] == pytest.approx([1000 * wide[1], 1000], rel=1e-12)
    assert narrow[2] != pytest.approx(1000 * wide[1], rel=1e-6)


def test_int64_counts_as_acting_only_where_a_value_did_not_fit(run):
    ran = run("show(jnp.arange(4).sum(), jnp.prod(jnp.array([70000, 70000])))", {"integers": "int64"})
    assert printed_json(ran) == [6, 4900000000]
    assert ran.trace.acted["integers"] == {"reduce_prod": 1}


def test_the_audit_tells_overflow_underflow_and_rewrites_apart(run):
    script = """
x = np.array([100, 95], "float32")
jax.lax.exp(-x)
show(jax.jit(lambda v: jnp.log(jnp.exp(v)))(x))
"""
    audited = run(script, audit="values")
    assert printed_json(audited) == [[100, 95]]
    assert [(each.operator, each.status) for each in audited.checks if each.status != "ok"] == [
        ("exp", "underflow"),
        ("exp", "range"),
        ("", "wrong"),
    ]
    assert printed_json(run(script, {"eager": True})) == [[float("inf")] * 2]


def test_a_library_function_is_set_against_scipy_and_names_its_primitives(run):
    script = """
import jax.scipy.special as special
from jax.scipy import stats
x = jnp.array([0.25, 0.5, 2.0])
special.gammaln(x), special.expit(x), stats.norm.logcdf(x, scale=2.0), jnp.quantile(x, 0.3), jnp.arctan2(x, -1.0)
jnp.std(x * 1e30)
"""
    healthy = run(script, audit="values")
    assert {(each.operator, each.status) for each in healthy.checks if each.status != "ok"} >= {("std", "range")}
    assert not any(each.wrong_in_float64 for each in healthy.checks)
    planted = "import jax.scipy.special\njax.scipy.special.expit = lambda x: 1 / (1.01 + jnp.exp(-x))\n"
    fault = run(planted + script, audit="values").fault
    assert (fault.against, fault.wrong_in_float64) == ("SciPy", True)


@pytest.mark.parametrize(
    "loop",
    [
        "jax.lax.scan(lambda p, k: (p * k, None), 1.0, jnp.full(60, 0.1))[0]",
        "jax.lax.while_loop(lambda s: s[0] < 60, lambda s: (s[0] + 1, s[1] * 0.1), (0, 1.0))[1]",
    ],
)
def test_a_value_that_a_late_pass_of_a_loop_loses_is_seen(run, loop):
    assert run(f"show({loop})", audit="values").first_check("underflow").operator == "mul"


def test_a_short_sum_that_cancels_is_within_its_bound(run):
    script = (
        "for sign in (1, -1):\n    for order in ([0, 1, 2], [2, 0, 1], [1, 2, 0]):\n"
        "        row, z = np.array([[5.3e6, 1.7e4, 1.1]] * 2), np.array([-0.629, 196.1, 0.5]) * sign\n"
        "        show(jnp.dot(row[:, order], z[order]))"
    )
    audited = run(script, audit="values")
    assert audited.checks
    assert audited.fault is None


def test_sound_derivatives_are_not_blamed_at_kinks_ties_or_by_design(run):
    script = """
import jax.scipy.special as special
x = jnp.array([0.0, 0.0, -1.5, 2.0])
for f in (
    lambda v: jnp.sum(jnp.abs(v) + jax.nn.relu(v) + jnp.sign(v) + jnp.round(v) + jax.nn.gelu(v)),
    lambda v: jnp.linalg.norm(v * 0) + jnp.max(v[:2]) + jnp.sort(v)[1] + jnp.sum(jnp.where(v > 0, jnp.sqrt(v), 0)),
    lambda v: jnp.sum(v + jax.lax.stop_gradient(v * v)) + special.logsumexp(v),
    lambda v: jnp.sum(jnp.linalg.cholesky(jnp.outer(v, v) + jnp.eye(4))),
):
    jax.grad(f)(x), jax.jvp(f, (x,), (x,))
jax.vmap(jax.grad(jax.grad(jnp.tanh)))(x), jax.jit(jax.grad(special.logsumexp))(x)
"""
    audited = run(script, audit="values")
    assert not audited.trouble
    assert {"gelu", "cholesky", "tanh"} <= {each.operator for each in audited.checks if each.phase == "backward"}
    assert audited.fault is None


@pytest.mark.parametrize(
    ("taken", "rule", "named"),
    [
        ("jax.grad(lambda v: 2 * cube(v))(0.7)", "2 * v * v", "reverse-mode derivative"),
        ("jax.vmap(jax.jacfwd(cube))(jnp.array([0.7, 0.2]))", "2 * v * v", "forward-mode derivative"),
        ("jax.hessian(cube)(0.7)", "3 * v * jax.lax.stop_gradient(v)", "forward-over-reverse-mode second derivative"),
        ("jax.grad(cube)(0.7)", "3 * v * jax.lax.stop_gradient(v)", None),
    ],
)
def test_a_library_rule_is_set_against_finite_differences_to_the_order_taken(run, taken, rule, named):
    script = f"""
cube = jax.custom_jvp(lambda v: v**3)
cube.defjvps(lambda t, _, v: t * {rule})
{{}}
{taken}
"""
    fault = run(script.format("cube.__module__, cube.__name__ = 'jax.nn', 'cube'"), audit="values").fault
    assert (fault and (fault.operator, fault.derivative)) == (named and ("cube", named))
    assert run(script.format(""), audit="values").fault is None, "the script's own rule may be meant"


def test_transforms_factorisations_and_scatters_are_checked_too(run):
    script = """
x = jnp.linspace(0.1, 2, 16)
a = jnp.outer(x, x) + jnp.eye(16)
show(jnp.fft.irfft(jnp.fft.rfft(x) * jnp.fft.rfft(x)), x.at[jnp.array([1, 1])].add(0.3), jnp.linalg.solve(a, x))
show(jax.lax.linalg.triangular_solve(jnp.linalg.cholesky(a), a, lower=True))
"""
    checks = run(script, audit="values").checks
    assert {each.operator for each in checks} >= {"fft", "scatter-add", "lu", "cholesky", "triangular_solve"}
    assert {each.status for each in checks} == {"ok"}


def test_an_array_method_inside_a_derivative_runs_under_the_audit(run):
    assert printed_json(run("show(jax.grad(lambda v: (v * v).sum())(jnp.ones(1)))", audit="values")) == [[2]]


def test_a_cast_by_method_is_widened_with_the_inputs(run):
    script = "show(jnp.full(1, 1e9).astype(jnp.float16))"
    assert printed_json(run(script, {"widen": "float64", "widen_inputs": True})) == [[1e9]]


@pytest.mark.parametrize("function", ["jnp.linalg.norm(v, axis=1)", "jnp.std(v, axis=1)", "jnp.round(v, 7)"])
def test_one_kink_among_many_smooth_rows_and_a_fine_staircase_are_no_fault(run, function):
    script = "x = jnp.sin(jnp.arange(6000.0)).reshape(2000, 3).at[0].set(0)\n"
    assert run(f"{script}jax.grad(lambda v: {function}.sum())(x)", audit="values").fault is None


@pytest.mark.parametrize(
    ("call", "operator"),
    [
        ("special.bessel_jn(jnp.array([120.0]), v=2)", "bessel_jn"),
        ("linalg.expm(jnp.eye(2) * 60, max_squarings=1), jnp.sort(jnp.array([1, jnp.nan]), descending=True)", None),
        ("signal.istft(jnp.ones((5, 4), 'complex64'), window='boxcar', nperseg=8, noverlap=0)", "istft"),
        ("jax.jit(lambda x: jax.lax.polygamma(1.0, x))(jnp.array([-20.5]))", "polygamma"),
        ("signal.welch(jnp.sin(jnp.arange(64.0)), nperseg=16), signal.stft(jnp.arange(64.0), nperseg=16)", None),
        (
            "linalg.expm(jnp.eye(2) * 3, max_squarings=30), jnp.unwrap(jnp.arange(9.0) * 4), special.zeta(2.0, 3.0)",
            None,
        ),
    ],
)
def test_library_functions_are_set_against_scipy(run, call, operator):
    audited = run(f"from jax.scipy import linalg, signal, special\n{call}", audit="values")
    assert not audited.trouble, audited.raised
    assert next((check.operator for check in audited.checks if check.wrong_in_float64), None) == operator


@pytest.mark.parametrize(
    "call",
    [
        "jnp.convolve(small, small), jnp.trapezoid(small), jnp.trapezoid(small > 5), jnp.sin(small)",
        "jnp.reciprocal(jnp.arange(1, 4)), jnp.sin(jnp.array([2**31 - 1])), stats.norm.pdf(small, small[::-1], 100)",
        "jnp.percentile(x[:8], 50, method='nearest')",
        "jnp.percentile(x[:11], np.float32([10, 30, 60, 70, 90]), method='lower')",
        "jnp.linspace(0, 10, 4, True, False, jnp.float16)",
        "jnp.power(np.float32([-np.inf, 4]), 0.5)",
        "signal.welch(x, nperseg=16)",
        "stats.multivariate_normal.logpdf(x[:2], x[2:4], np.float32([[2, 1], [0, 3]]))",
        "special.hyp1f1(-1.0, np.float32([-1, 2]), 1.0), stats.bernoulli.ppf(np.float32([0, 0.9]), 0.3)",
    ],
)
def test_another_convention_than_numpys_is_no_fault(run, call):
    script = """
from jax.scipy import signal, special, stats
x, small = np.random.RandomState(0).randn(64).astype("float32"), np.uint8([200, 100, 3, 250])
"""
    audited = run(script + call, audit="values")
    assert not audited.trouble, audited.raised
    assert "wrong" not in {check.status for check in audited.checks}


def test_a_wrong_formula_is_still_found_on_integers(run):
    planted = "import jax.scipy.special as special\nspecial.expit = lambda x: 1 / (1.01 + jnp.exp(-x))\n"
    assert run(planted + "special.expit(jnp.arange(3))", audit="values").fault.wrong_in_float64
