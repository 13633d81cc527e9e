"""A large gap from rounding is laid to the call that makes it, and not to the one that errs most."""

import pytest

from tests.support.verdicts import top

ABSORBED = {
    "mxnet": "small = nd.sqrt(nd.array([2e-14, 3e-14]))\nnear_one = small + 1\nback = nd.log(near_one)\n"
    "print('gap', ((back - small) / small).abs().max().asscalar())",
    "torch": "small = torch.tensor([2e-14, 3e-14]).sqrt()\nnear_one = small + 1\nback = near_one.log()\n"
    "print('gap', ((back - small) / small).abs().max().item())",
    "numpy": "\nsmall = np.sqrt(np.array([2e-14, 3e-14], 'float32'))\nnear_one = small + 1\nback = np.log(near_one)\n"
    "print('gap', np.abs((back - small) / small).max())",
}


@pytest.mark.parametrize("framework", ABSORBED)
def test_the_addition_that_absorbs_a_small_value_is_named(judge, framework):
    verdict = judge("log(1 + x) should be close to x.", ABSORBED[framework], "gap 0.31", framework=framework)
    cause = verdict.causes[0]
    assert top(verdict) == ("rounding", "confirmed")
    assert (cause.operator, cause.line) == ("_plus_scalar" if framework == "mxnet" else "add", 4)
    assert verdict.next_step.index("wider") < verdict.next_step.index("tolerance")


def test_an_update_too_small_for_its_weight_is_named(judge):
    script = (
        "w = nd.array([3000.0])\nstep = nd.sqrt(nd.array([2e-9]))\nfor _ in range(5000):\n"
        "    nd.sgd_update(w, step, lr=1, out=w)\nprint('got', w.asscalar())\n"
        "print('expected', 3000 - 5000 * 2e-9**0.5)"
    )
    verdict = judge("It never moves.", script, "got 3000.0\nexpected 2999.77639320225")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("rounding", "sgd_update")


def test_a_legacy_constructor_that_rounds_its_data(judge):
    script = (
        "a = np.array([[1, 1], [1, 1.00001]])\n"
        "x = torch.linalg.solve(torch.Tensor(a), torch.FloatTensor(a @ [0.3, 0.7]))\n"
        "print('error', np.abs(x.numpy() - [0.3, 0.7]).max())"
    )
    verdict = judge("The solution is off.", script, "error 0.0024", framework="torch")
    assert (top(verdict)[0], verdict.causes[0].operator) == ("rounding", "linalg.solve")


def test_a_cosine_just_past_one_is_rounding_in_any_type(judge):
    script = (
        "v = nd.array(np.random.RandomState(0).randn(300, 5))\nv = v / v.norm(axis=1, keepdims=True)\n"
        "print(nd.arcsin((v * v).sum(axis=1)).mean().asscalar())"
    )
    verdict = judge("These are unit vectors.", script, "nan")
    assert (top(verdict), verdict.causes[0].operator) == (("rounding", "likely"), "arcsin")
    assert "Clamp" in verdict.next_step


def test_a_value_far_outside_a_domain_is_not_rounding(judge):
    verdict = judge("Why?", "print(nd.arcsin(nd.array([0.6, 0.7]) * 2).mean().asscalar())", "nan")
    assert (verdict.outcome, top(verdict)) == ("reproduced", None)
