"""The audit must stay silent on right operators, whatever their conditioning, and name what is not."""

import pytest

from repro.experiment.cell import Cell
from tests.support.probing import report_of, run_cell

PRELUDE = """
import mxnet as mx, numpy as np
from mxnet import nd
from mxnet.gluon import nn, rnn
r = lambda *shape: nd.random.normal(shape=shape)
def train(block, *inputs):
    if hasattr(block, "initialize"):
        block.initialize()
    for x in inputs:
        x.attach_grad()
    with mx.autograd.record():
        y = block(*inputs)
        loss = (y * nd.random.normal(shape=y.shape).astype(y.dtype)).sum()
    loss.backward()
"""
HEALTHY = {
    "convolutions": """
train(nn.Conv2D(4, 3, 2, 1, dilation=2, groups=2), r(2, 4, 9, 9))
train(nn.Conv1D(3, 2), r(2, 2, 7))
train(nn.Conv3D(2, 2), r(1, 2, 3, 3, 3))
train(nn.Conv2DTranspose(4, 3, 2, 1, output_padding=1, groups=2, in_channels=4), r(2, 4, 4, 4))
""",
    "normalisation": """
for layer in (nn.BatchNorm(), nn.BatchNorm(scale=False), nn.LayerNorm(), nn.InstanceNorm(), nn.LayerNorm(axis=1)):
    train(layer, r(4, 3, 5, 5))
train(lambda x: nd.L2Normalization(x) + nd.softmax(x, temperature=2) + nd.log_softmax(x, axis=0), r(4, 50))
""",
    "a gradient that cancels": """
train(lambda x: nd.L2Normalization(x).square().sum(), r(4, 50))
""",
    "kinks and ties": """
for layer in (nn.MaxPool2D(), nn.AvgPool2D(), nn.Activation("relu"), nn.LeakyReLU(0.1), nd.abs, nd.max, nd.floor):
    train(layer, nd.ones((1, 2, 4, 4)))
    train(layer, nd.zeros((1, 2, 4, 4)))
    train(layer, r(1, 2, 4, 4))
""",
    "recurrent": """
for layer in (rnn.LSTM(5, 2, bidirectional=True), rnn.GRU(5, 2), rnn.RNN(5, activation="tanh"), rnn.RNN(5)):
    layer.initialize()
    layer(r(4, 2, 3)).wait_to_read()
""",
    "recurrent, with states": """
for layer in (rnn.LSTM(4, 2, bidirectional=True), rnn.GRU(4), rnn.RNN(4, activation="tanh")):
    layer.initialize()
    train(lambda x: layer(x, layer.begin_state(2))[0], r(3, 2, 4))
""",
    "steps at zero": """
for layer in (nd.sign, nd.round, nd.ceil, nd.min, nd.relu):
    train(layer, nd.array([[0, 0, 0.5, -1.5]]))
""",
    "rearranging": """
x, lengths = r(3, 4, 5), nd.array([1, 3, 2, 3])
x.swapaxes(0, 2), x.flip(1), nd.reverse(x, (0, 2)), x.tile((2, 1)), x.tile((2, 1, 1, 2)), x.repeat(2), x.repeat(2, -1)
x[1:, ::2], x[::-1, 1:3, -2:], nd.slice(x, (0, 1), (2, None)), nd.slice(x, (None,), (None,), (-1,)), x[0, 1]
x.slice_axis(1, 1, None), x.slice_axis(-1, -3, -1), nd.stack(x, x * 2, axis=-1), nd.concat(x, x * 2, dim=0)
x.sort(0), x.sort(None), x.sort(is_ascend=False), x.topk(1, 2, "value"), x.topk(k=3, ret_typ="both", is_ascend=True)
x.topk(None, 4, "value"), nd.pick(x, nd.ones((3, 5)) * 7, 1), nd.pick(x, nd.ones((3, 4, 1)), -1, keepdims=True)
nd.where(x > 0, x, -x), nd.where(nd.array([1, 0, 1]), x, -x), nd.gather_nd(x, nd.array([[0, 2], [3, 1]]))
x[nd.array([2, 0])], x[[0, 1], [2, 3]]
for mode in ("constant", "edge", "reflect"):
    nd.pad(r(1, 2, 4, 4), mode=mode, pad_width=(0, 0, 0, 0, 1, 2, 2, 1), constant_value=3)
for name in ("SequenceMask", "SequenceLast", "SequenceReverse"):
    getattr(nd, name)(x), getattr(nd, name)(x, lengths, use_sequence_length=True)
nd.SequenceMask(x, nd.array([1, 4, 2]), True, value=-1, axis=1), nd.SequenceLast(x, nd.array([1, 4, 2]), True, axis=1)
""",
    "layers": """
x = r(2, 3, 7, 6)
for kind in ("max", "avg", "sum"):
    for options in ({"kernel": (2, 3)}, {"kernel": (3, 3), "stride": (2, 2), "pad": (1, 1)}, {"global_pool": True}):
        nd.Pooling(x, pool_type=kind, **{"kernel": (1, 1), **options})
nd.Pooling(x, kernel=(3, 3), pad=(1, 1), pool_type="avg", count_include_pad=False)
nd.Pooling(r(2, 3, 9), kernel=(3,), stride=(2,)), nd.Pooling(r(1, 2, 4, 4, 4), kernel=(2, 2, 2), pool_type="avg")
for mode in ("instance", "channel", "spatial"):
    nd.L2Normalization(x, mode=mode)
for kind in ("leaky", "elu", "selu"):
    nd.LeakyReLU(x, act_type=kind, slope=0.3)
for options in ({}, {"fix_gamma": False}, {"use_global_stats": True, "fix_gamma": False}):
    for mode in (mx.autograd.predict_mode, mx.autograd.train_mode, mx.autograd.record):
        with mode():
            nd.BatchNorm(x, r(3), r(3), r(3), r(3).abs(), **options)
nd.BatchNorm(x, r(6), r(6), r(6), r(6).abs(), axis=-1), nd.InstanceNorm(x + 3, r(3), r(3)), nd.smooth_l1(x, scalar=2)
x.max(1), x.min((0, 2)), x.nansum(), nd.maximum(x, x[:1]), nd.minimum(x, -x), x.degrees(), x.fix(), x.relu()
nd.erf(x), nd.gamma(x.abs() + 0.1), nd.gammaln(x.abs() * 9), nd.rcbrt(x)
""",
    "special inputs and further outputs": """
x = r(4, 4)
nd.linalg.potri(nd.linalg.potrf(nd.dot(x, x.T) + nd.eye(4))), nd.moments(r(3, 4, 5), axes=(0, 2)), nd.moments(x, axes=1)
nd.LRN(r(2, 7, 3, 3), nsize=3, alpha=0.5, beta=0.6, knorm=1), nd.LRN(r(1, 8, 2, 2) * 30, nsize=5)
nd.multi_sgd_update(x, x + 1, lrs=(0.1,), wds=(0,), num_weights=1, out=(x,))
""",
    "indices": """
table = r(10, 3)
train(lambda x: nd.take(x, nd.array([1, 1, 9])), table)
train(lambda x: nd.pick(x, nd.array([0, 2] * 5)), table)
train(lambda w: nd.Embedding(nd.array([3, 3, 0]), w, input_dim=10, output_dim=3), table)
nd.one_hot(nd.argmax(table, 1), 3), nd.topk(table, k=2), nd.sort(table), table > 0.1, table % 0.3
""",
    "cancellation and long sums": """
x = r(100000)
(x - x.mean()).sum(), (x + 1e4) - 1e4, nd.dot(x, x[::-1]), x.norm(), nd.exp(x * 5), nd.sin(x * 100)
r(64, 64).astype("float16").sum(axis=1), nd.softmax(r(8, 100).astype("float16"))
""",
    "hybridized": """
net = nn.HybridSequential()
net.add(nn.Conv2D(8, 3), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(), nn.Dense(4), nn.Dropout(0.5))
net.hybridize(static_alloc=True)
train(net, r(2, 3, 8, 8))
net(r(2, 3, 8, 8)).wait_to_read()
""",
    "numpy arrays": """
mx.npx.set_np()
x = mx.np.random.uniform(1, 2, (4, 5))
x.attach_grad()
with mx.autograd.record():
    y = (mx.np.dot(x, x.T).mean(axis=0) ** 2).sum() + mx.np.cumsum(x, 1).std() + mx.np.log(x).sum()
y.backward()
""",
}


def audit(probe, body):
    run = probe(PRELUDE + body, audit="values")
    assert not run.trouble, run.raised
    return run


@pytest.mark.parametrize("name", HEALTHY)
def test_right_operators_are_within_their_bounds(probe, name):
    run = audit(probe, HEALTHY[name])
    assert run.fault is None
    assert sum(check.status == "ok" for check in run.checks) > 3 * sum(
        check.status == "unchecked" for check in run.checks
    )


@pytest.mark.parametrize(
    ("body", "operator", "phase", "status"),
    [
        ("nd.exp(nd.array([1, 100]))", "exp", "forward", "range"),
        ("nd.array([1, 70000]).astype('float16')", "Cast", "forward", "range"),
        ("nd.L2Normalization(nd.full((1, 64), 200, dtype='float16'))", "L2Normalization", "forward", "range"),
        ("train(nd.prod, nd.array([2, 0, 3]))", "prod", "backward", "wrong"),
        ("nd.exp(nd.array([1, -200]))", "exp", "forward", "underflow"),
        ("nd.sqrt(nd.array([1, -1])) + 1", "sqrt", "forward", "not-finite"),
        (
            "w = nd.zeros((1, 1), dtype='float16'); w.attach_grad()\n"
            "with mx.autograd.record(): y = nd.Embedding(nd.zeros(9000), w, 1, 1, dtype='float16')\n"
            "y.backward()",
            "Embedding",
            "backward",
            "stalled",
        ),
    ],
)
def test_what_went_wrong_is_named_with_its_line(probe, body, operator, phase, status):
    check = next(check for check in audit(probe, body).checks if check.status != "ok")
    assert (check.operator, check.phase, check.status) == (operator, phase, status)
    assert check.line > PRELUDE.count("\n") or body.startswith("train")


def test_gradients_of_numpy_arrays_are_checked_and_can_be_widened(probe):
    assert any(check.phase == "backward" for check in audit(probe, HEALTHY["numpy arrays"]).checks)
    assert not probe(PRELUDE + HEALTHY["numpy arrays"] + "x.grad.asnumpy()", {"widen": "float64"}).trouble


def test_a_repeated_audit_checks_as_much_as_the_first(runner):
    report = report_of("import mxnet as mx\nmx.nd.exp(mx.nd.ones(2))")
    first, again = (run_cell(runner, report, Cell(audit="values", repeat=number)) for number in (0, 1))
    assert again.checks == first.checks != ()


def test_a_softmax_whose_sum_stalls_is_replayed(probe):
    script = """
        import os
        os.environ["MXNET_SAFE_ACCUMULATION"] = "0"
        import mxnet as mx
        mx.nd.softmax(mx.nd.zeros((1, 6000), dtype="float16")).asnumpy()
    """
    assert probe(script, audit="values").first_check("stalled").operator == "softmax"
