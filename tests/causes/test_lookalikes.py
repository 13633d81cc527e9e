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


def test_a_comparison_that_agrees_says_nothing_of_the_printed_gap_beside_it(judge):
    script = (
        "def backend(graph, inputs):\n    return lambda x: (graph(x)[0], graph(x)[1] * 2)\n"
        "f, x = lambda x: (x.exp(), x.sin()), torch.linspace(1, 2, 3)\n"
        "plain, compiled = f(x), torch.compile(f, backend=backend)(x)\n"
        "print(torch.allclose(plain[0], compiled[0]))\nprint(plain[1])\nprint(compiled[1])"
    )
    output = "True\ntensor([0.8415, 0.9975, 0.9093])\ntensor([1.6829, 1.9950, 1.8186])"
    assert top(judge("They differ.", script, output, framework="torch"))[0] == "graph-optimization"


@pytest.mark.parametrize("bad", ["~y.isfinite()", "y.isnan() | y.isinf()"])
def test_a_count_of_values_that_are_not_finite_is_no_rounding(judge, bad):
    script = "x = torch.full((8,), 1e-4).half()\ny = x / (x * x).sqrt()\n"
    script += f"print('bad:', ({bad}).sum().item(), 'of', y.numel())"
    assert top(judge("They should be 1.", script, "bad: 8 of 8", framework="torch"))[0] == "overflow"


def test_a_rare_draw_that_equal_draws_would_hide(judge):
    script = "torch.manual_seed(0)\np = torch.tensor([0.97, 0.03])\n"
    script += "print('bad picks:', sum(torch.multinomial(p, 1).item() for _ in range(300)))"
    verdict = judge("I expected 0.", script, "bad picks: 9", framework="torch")
    assert verdict.outcome == "reproduced"
    assert all(cause.confidence == "suspected" for cause in verdict.causes)


LOOKALIKES = {
    "an overflow that does no harm": (
        "x = torch.tensor([[-100.0, 2], [1, -1]])\nprint((1 / (1 + torch.exp(-x))).mean(0))",
        "tensor([0.3655, 0.5749])",
    ),
    "an alias that float64 breaks": (
        "w = torch.ones(3)\nold = w.float()\nw.add_(0.5)\nassert torch.allclose(w - old, torch.full((3,), 0.5))",
        "AssertionError",
    ),
    "an epsilon that depends on the type": (
        "p = torch.tensor([25.0, 0]).softmax(0)\n"
        "assert torch.allclose(p.clamp(min=torch.finfo(p.dtype).eps).log()[1], torch.tensor(-25.0))",
        "AssertionError",
    ),
    "a row that dropout empties": (
        "torch.manual_seed(0)\nrows = [nn.Dropout(0.3)(torch.ones(4)) for _ in range(500)]\n"
        "print('bad steps:', sum(int((a / a.sum()).isnan().any()) for a in rows))",
        "bad steps: 4",
    ),
    "a probability of 1 beside one of 0": (
        "print(-torch.log(1 - torch.tensor([20.0, 0, -100]).softmax(0))[0].item())",
        "inf",
    ),
    "squares lost to zero": (
        "torch.manual_seed(0)\nd = (torch.randn(1000) * 1e-4).half()\n"
        "assert torch.allclose((d * d).float().mean(), (d.float() ** 2).mean(), rtol=1e-2, atol=0)",
        "AssertionError",
    ),
    "an inverted mask": (
        "print(torch.tensor([1.0, 2]) * ~torch.tensor([1, 0], dtype=torch.uint8))",
        "tensor([254., 510.])",
    ),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_a_wider_type_that_changes_something_else_gives_no_confident_cause(judge, name):
    verdict = judge("This is wrong.", *LOOKALIKES[name], framework="torch")
    assert verdict.outcome == "reproduced"
    assert all(cause.confidence == "suspected" for cause in verdict.causes)


def test_bytes_read_as_another_type_have_not_wrapped(judge):
    script = "print(np.frombuffer(np.array([1, 2, 3]).tobytes(), dtype=np.int32)[:3] + 0)"
    assert top(judge("I expected `[1 2 3]`.", script, "[1 0 2]", framework="numpy")) is None


def test_a_scale_lost_to_zero_is_not_surely_rounding(judge, torch_probe):
    script = "torch.distributions.Normal(0, torch.nn.functional.softplus(torch.tensor([0.5, -120.0])))"
    verdict = judge("It raises.", script, f"ValueError: {torch_probe(script).raised.message}", framework="torch")
    assert [cause.confidence for cause in verdict.causes] == ["suspected"]


def test_a_constant_that_does_not_fit_is_an_overflow(judge, torch_probe):
    script = "torch.ones(2).half().masked_fill(torch.tensor([True, False]), -1e9)"
    verdict = judge("It raises.", script, f"RuntimeError: {torch_probe(script).raised.message}", framework="torch")
    assert (top(verdict), verdict.causes[0].operator) == (("overflow", "confirmed"), "masked_fill")


def test_a_stray_underflow_does_not_explain_a_gap_between_whole_tensors(judge):
    script = (
        "x = torch.linspace(10, 11, 5000)\nx[0] = -1e-4\n"
        "err = ((x.half() ** 2)[1:] - 110 - ((x**2)[1:] - 110)).abs()\n"
        "print('max err', err.max().item(), 'mean', err.mean().item())"
    )
    assert top(judge("I expected less.", script, "max err 0.11 mean 0.043", framework="torch"))[0] == "rounding"


def test_weights_that_a_backend_scrambled_are_not_an_overflow(judge):
    # The large weights meet only small inputs, until MKLDNN reorders the view in place.
    script = (
        "data, weights = np.ones((2, 16, 7, 7)), np.ones((32, 16, 3, 3))\n"
        "data[:, ::2], weights[:, 1::2] = 1e25, 1e25\n"
        "x, bank = mx.nd.array(data), mx.nd.array(weights)\n"
        "for _ in range(3):\n"
        "    y = mx.nd.Convolution(x, bank[16:32], kernel=(3, 3), num_filter=16, no_bias=True)\n"
        "    print('largest', y.asnumpy().max())"
    )
    verdict = judge("Later calls give inf.", script, "largest 1.44e+27\nlargest inf\nlargest inf")
    assert top(verdict)[0] == "backend"
