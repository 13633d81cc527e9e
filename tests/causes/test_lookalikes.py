"""Healthy or differently broken scripts that resemble a cause's evidence, and must not get that cause."""

import pytest

from tests.support.verdicts import top


@pytest.mark.parametrize(
    "call", ["x.gather(0, torch.tensor([3, 0, 1, 2]))", "x.scatter(0, torch.arange(4), x * 2)", "x[torch.arange(4)]"]
)
def test_an_operator_that_moves_elements_does_not_depend_on_position(torch_probe, call):
    script = f"x = torch.tensor([1.0, -torch.inf, 2.0, 0.5], requires_grad=True)\n{call}.sum().backward()"
    assert not torch_probe(script, audit="values").fault


def test_a_shuffle_that_only_changes_the_order_of_a_sum(judge):
    script = "x = torch.arange(1.0, 5000).sqrt()\nfor _ in range(6):\n    print(x[torch.randperm(len(x))].sum().item())"
    output = "235666.703125\n235666.6875\n235666.71875\n235666.6875\n235666.703125\n235666.671875"
    verdict = judge("It gives different results each time.", script, output, framework="torch")
    assert "unseeded-rng" not in [cause.id for cause in verdict.causes]


def test_a_hash_that_is_meant_to_wrap(judge):
    script = (
        "keys = np.arange(1, 9, dtype='uint32') * np.uint32(2654435761)\nkeys ^= keys >> np.uint32(15)\n"
        "weights = keys.astype('float32') / 2**32\nprint(weights[:3])\nprint(np.cumsum(weights)[:3])"
    )
    output = "[0.61801565 0.2360618  0.8541236 ]\n[0.61801565 0.85407746 1.708201  ]"
    assert top(judge("These disagree with my C code.", script, output, framework="numpy")) is None


def test_a_negative_value_that_is_small_only_beside_a_fill_value(judge):
    script = "x = np.array([4.0, -999.0, 1e20]) * 2\nprint(np.sqrt(x))"
    assert top(judge("It is NaN.", script, "[2.82842712e+00 nan 1.41421356e+10]", framework="numpy")) is None


def test_the_ordinary_error_of_quantising(judge, torch_probe):
    script = (
        "torch.manual_seed(0)\nnet, x = torch.nn.Sequential(torch.nn.Linear(64, 8)), torch.randn(4, 64)\n"
        "small = torch.ao.quantization.quantize_dynamic(net, {torch.nn.Linear})\n"
        "assert torch.allclose(net(x), small(x), atol=0.015)"
    )
    verdict = judge("They should agree.", script, "AssertionError", framework="torch")
    assert verdict.outcome == "reproduced"
    assert top(verdict) is None


def test_class_numbers_given_as_probabilities_are_a_matter_of_type(judge, torch_probe):
    script = "torch.nn.CrossEntropyLoss()(torch.rand(2, 3), torch.tensor([[0, 1, 0], [1, 0, 0]]))"
    verdict = judge("It raises.", script, f"RuntimeError: {torch_probe(script).raised.message}", framework="torch")
    assert top(verdict) == ("unsupported-dtype", "confirmed")
