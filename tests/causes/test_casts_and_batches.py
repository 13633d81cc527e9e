"""Casts that do not fit, batching rules, and faults that lie beside the symptom."""

import pytest

from tests.support.verdicts import top

# `vmap` sums over the batch here, as a batching rule that takes the wrong axis would.
WRONG_RULE = """from torch._functorch import vmap as batching
unwrap = batching._unwrap_batched
batching._unwrap_batched = lambda *given: unwrap(*given).cumsum(0)
"""
BATCHED = """x, w = torch.arange(12.0).view(3, 4).sin(), torch.arange(3.0)
f = lambda column, w: {body}
looped = torch.stack([f(column, w) for column in x.T])[:{rows}]
print("diff", (torch.vmap(f, in_dims=({axis}, None))(x, w) - looped).abs().max())"""


def test_a_float_that_does_not_fit_its_integer_type(report):
    script = "x = torch.tensor([12.0, 300.0])\nprint('error', (x.to(torch.uint8) - x).abs().max().item())"
    verdict = report("The error should be zero.", script)
    assert (top(verdict), verdict.causes[0].operator) == (("overflow", "likely"), "to")


def test_an_integer_that_does_not_fit_a_narrower_type(judge):
    script = "x = np.array([70, 40000])\nprint(x.astype('int16'))\nprint(x)"
    verdict = judge("They should be equal.", script, "[    70 -25536]\n[   70 40000]", framework="numpy")
    assert top(verdict)[0] == "overflow"


@pytest.mark.parametrize("beside", ["", "unused = torch.tensor([300.0]).byte()\n"])
def test_a_fraction_that_is_cut_off_is_no_overflow(report, beside):
    script = beside + "x = torch.tensor([12.5, 30.75])\nprint('error', (x.byte() - x).abs().max().item())"
    assert top(report("The error should be zero.", script)) is None


def test_a_wrong_batching_rule(report):
    verdict = report("It should be zero.", WRONG_RULE + BATCHED.format(body="column @ w", axis=1, rows=4))
    assert (top(verdict), verdict.causes[0].operator) == (("kernel-bug", "likely"), "vmap")


def test_a_batch_along_the_wrong_axis_is_not_the_rules_fault(report):
    assert top(report("It should be zero.", BATCHED.format(body="column.sum()", axis=0, rows=3))) is None


def test_a_function_with_state_is_not_confidently_the_rules_fault(report):
    script = """draws = iter(np.linspace(1, 9, 20))
f = lambda row: row * 0 + next(draws)
print(torch.vmap(f)(torch.ones(3)))
print(torch.tensor(np.linspace(1, 9, 20)[:3]).float())"""
    assert top(report("They should be equal.", script)) in (None, ("kernel-bug", "suspected"))


@pytest.mark.parametrize(
    ("shown", "confidence"), [("wrong - 1 / (1 + np.exp(-x))", "confirmed"), ("x - 1", "suspected")]
)
def test_a_jax_function_is_blamed_only_for_what_it_spoils(report_on_jax, shown, confidence):
    script = f"""import jax.scipy.special
jax.scipy.special.expit = lambda x: 1 / (1.5 + jnp.exp(-x))
x = jnp.array([0.25, 0.5, 3.0])
wrong = jax.scipy.special.expit(x)
print("diff", float(abs({shown}).max()))"""
    assert top(report_on_jax("It should be zero.", script)) == ("kernel-bug", confidence)


def test_a_wrap_that_both_sides_share_is_not_the_cause(judge):
    script = """ramp = np.arange(700.0).astype("uint8")
print("error", abs(np.sqrt(ramp) - np.sqrt(ramp.astype(float))).max())"""
    verdict = judge("It should be zero.", script, "error 0.0038902670393007", framework="numpy")
    assert verdict.outcome == "reproduced"
    assert "overflow" not in [cause.id for cause in verdict.causes]


def test_a_cast_that_does_not_fit_on_jax(report_on_jax):
    script = "x = jnp.array([12.0, 300.0])\nprint('error', float(abs(x.astype('uint8') - x).max()))"
    assert top(report_on_jax("The error should be zero.", script))[0] == "overflow"


def test_a_draw_under_vmap_is_not_confidently_the_rules_fault(report_on_jax):
    script = """noisy = lambda row: row + maker.normal()
maker = np.random.default_rng(0)
batched = jax.vmap(noisy)(jnp.ones(3))
maker = np.random.default_rng(0)
print("diff", float(abs(batched - jnp.stack([noisy(row) for row in jnp.ones(3)])).max()))"""
    assert top(report_on_jax("It should be zero.", script)) == ("kernel-bug", "suspected")
