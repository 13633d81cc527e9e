"""The posed GPU against the same operator, on a plain CPU, on inputs that the oracle rounded."""

import json

import numpy as np
import pytest

from tests.support.oracle import LAYOUTS, hard_values, round_all
from tests.support.probing import printed_json

# the call, then the shapes of the data, the weight and the output
OPERATORS = {
    "Convolution": (
        "F.Convolution(x, w, kernel=(3, 3), num_filter=4, no_bias=True)",
        (2, 3, 5, 5),
        (4, 3, 3, 3),
        (2, 4, 3, 3),
    ),
    "Deconvolution": ("F.Deconvolution(x, w, kernel=(2, 2), num_filter=4)", (2, 3, 3, 3), (3, 4, 2, 2), (2, 4, 4, 4)),
    "FullyConnected": ("F.FullyConnected(x, w, num_hidden=4, no_bias=True)", (3, 8), (4, 8), (3, 4)),
    "dot": ("F.dot(x, w)", (3, 8), (8, 4), (3, 4)),
    "batch_dot": ("F.batch_dot(x, w)", (2, 3, 8), (2, 8, 4), (2, 3, 4)),
}
HARNESS = """
import json
import mxnet as mx, numpy as np

def imperative(f, x, w, head):
    x.attach_grad(); w.attach_grad()
    with mx.autograd.record():
        y = f(x, w)
    y.backward(head)
    return y, x.grad, w.grad

class Block(mx.gluon.HybridBlock):
    def hybrid_forward(self, F, x, w):
        return op(F, x, w)

def hybridized(*arrays):
    block = Block()
    block.hybridize()
    return imperative(block, *arrays)

def bound(x, w, head):
    symbol = mx.sym.load_json(op(mx.sym, mx.sym.var("x"), mx.sym.var("w")).tojson())
    executor = symbol.simple_bind(x.context, x=x.shape, w=w.shape)
    y = executor.forward(True, x=x, w=w)[0]
    executor.backward(head)
    return y, executor.grad_dict["x"], executor.grad_dict["w"]

def eager(*arrays):
    return imperative(lambda x, w: op(mx.nd, x, w), *arrays)

def results(style, values, ctx, dtype):
    return [a.asnumpy().tolist() for a in style(*(mx.nd.array(v, ctx, dtype) for v in values))]

op = lambda F, x, w: {call}
plain, rounded = json.loads({values!r})
print(json.dumps({{
    "posed": [results(style, plain, mx.gpu(), "float32") for style in (eager, hybridized, bound)],
    "cpu": results(eager, plain, mx.cpu(), "float64"),
    "oracle": results(eager, rounded, mx.cpu(), "float64"),
}}))
"""


def gemm(name, **more):
    return {"gemm": {"data": "float32", "inputs": name, **more}}


def run_harness(probe, operator, name, options, **about):
    call, *shapes = OPERATORS[operator]
    random = np.random.RandomState(1)
    plain = [random.randn(*shape).astype(np.float32) for shape in shapes]
    values = json.dumps([[each.tolist() for each in plain], [round_all(each, name).tolist() for each in plain]])
    run = probe(HARNESS.format(call=call, values=values), options, **about)
    assert run.trace.acted["gemm"] == {operator: 3}
    return json.loads(run.outputs[-1].text)


def assert_same(got, wanted):
    np.testing.assert_allclose(got, wanted, rtol=0, atol=2e-6)


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("operator", OPERATORS)
def test_output_and_both_gradients_equal_the_oracle_in_every_style(probe, operator, name):
    results = run_harness(probe, operator, name, gemm(name))
    for style in results["posed"]:
        for got, oracle, cpu in zip(style, results["oracle"], results["cpu"], strict=True):
            assert_same(got, oracle)
            assert np.abs(np.subtract(oracle, cpu)).max() > 1e-4


@pytest.mark.parametrize("passes", ["forward", "backward"])
def test_one_pass_alone(probe, passes):
    results = run_harness(probe, "Convolution", "float16", gemm("float16", passes=passes))
    forward, backward = ("oracle", "cpu") if passes == "forward" else ("cpu", "oracle")
    for output, *gradients in results["posed"]:
        assert_same(output, results[forward][0])
        for got, wanted in zip(gradients, results[backward][1:], strict=True):
            assert_same(got, wanted)


def test_an_old_release_emulates_alike(probe):
    results = run_harness(probe, "Convolution", "tf32", gemm("tf32"), version="1.3.1", package="mxnet-mkl")
    for style in results["posed"]:
        for got, oracle in zip(style, results["oracle"], strict=True):
            assert_same(got, oracle)


@pytest.mark.parametrize("name", LAYOUTS)
def test_ties_subnormals_extremes_inf_and_nan_pass_through_a_gemm_as_the_oracle_rounds_them(probe, name):
    values = hard_values(name)
    script = f"""
        import json, mxnet as mx
        x = mx.nd.array(json.loads({json.dumps(values.tolist())!r}), mx.gpu()).reshape((-1, 1))
        y = mx.nd.FullyConnected(x, mx.nd.ones((1, 1), mx.gpu()), num_hidden=1, no_bias=True)
        print(json.dumps(y.asnumpy().ravel().tolist()))
    """
    np.testing.assert_array_equal(np.float32(printed_json(probe(script, gemm(name)))), round_all(values, name))


TWO_CALLS = """
    import json, mxnet as mx
    def product(ctx):
        x = mx.nd.array([[1 + 3 / 4096]], ctx)
        return float(mx.nd.FullyConnected(x, x * 0 + 1, mx.nd.array([3 / 4096], ctx), num_hidden=1).asscalar())
    other = float(mx.nd.dot(mx.nd.array([1 + 3 / 4096], mx.gpu()), mx.nd.ones(1, mx.gpu())).asscalar())
    print(json.dumps([product(mx.gpu()), product(mx.cpu()), other]))
"""


def test_the_cpu_and_the_bias_are_spared(probe):
    assert printed_json(probe(TWO_CALLS, gemm("tf32"))) == [1 + 7 / 4096, 1 + 6 / 4096, 1 + 4 / 4096]


@pytest.mark.parametrize("narrowing", [{"line": 6}, {"operator": "dot"}])
def test_one_call_site_or_operator_alone(probe, narrowing):
    assert printed_json(probe(TWO_CALLS, gemm("tf32") | narrowing)) == [1 + 6 / 4096, 1 + 6 / 4096, 1 + 4 / 4096]


@pytest.mark.parametrize(
    ("mode", "wanted"), [(None, 2052), ({"accumulate": "float16"}, 2048), ({"accumulate": "float16", "parts": 2}, 2052)]
)
def test_half_precision_kernels_are_supplied_and_their_accumulator_can_be_narrowed(probe, mode, wanted):
    script = """
        import mxnet as mx
        x = mx.nd.array([[[2048, 1, 1, 1, 1]]], mx.gpu(), "float16")
        print(float(mx.nd.batch_dot(x, mx.nd.ones((1, 5, 1), mx.gpu(), "float16")).asnumpy().item()))
    """
    assert printed_json(probe(script, mode and {"gemm": {"data": "float16", **mode}})) == wanted


def test_numpy_arrays_are_emulated_and_what_is_missed_is_listed(probe):
    script = """
        import mxnet as mx
        mx.npx.set_np()
        x, one = mx.np.array([[1 + 3 / 4096]], ctx=mx.gpu()), mx.np.ones((1, 1), ctx=mx.gpu())
        mx.np.einsum("ij,jk->ik", x, one).asnumpy()
        print(mx.np.dot(x, one).item())
    """
    run = probe(script, gemm("tf32"))
    assert printed_json(run) == 1 + 1 / 1024
    assert run.trace.missed == ("_npi_einsum",)


def test_a_module_with_implicit_weights_is_emulated(probe):
    script = """
        import mxnet as mx
        net = mx.sym.LinearRegressionOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1), name="out")
        module = mx.mod.Module(net, label_names=["out_label"], context=mx.gpu())
        module.bind([("data", (1, 1))], [("out_label", (1, 1))])
        module.init_params(mx.init.One())
        module.init_optimizer(optimizer_params={"learning_rate": 1.0})
        batch = mx.io.DataBatch([mx.nd.array([[1 + 3 / 4096]])], [mx.nd.ones((1, 1))])
        module.forward_backward(batch)
        before = module.get_outputs()[0].asscalar()
        module.update()
        print([float(before), float(module.get_params()[0]["fullyconnected0_bias"].asscalar())])
    """
    assert printed_json(probe(script, gemm("tf32"))) == [1 + 1 / 1024, -1 / 1024]


def test_the_posed_gpu_answers_as_a_gpu(probe):
    script = """
        import json, mxnet as mx
        x = (mx.nd.ones(2, mx.gpu(0)) + 1).as_in_context(mx.gpu(0))
        print(json.dumps([x.context.device_type, x.context == mx.gpu(0), x.context == mx.cpu(), mx.context.num_gpus()]))
    """
    assert printed_json(probe(script)) == ["gpu", True, False, 1]


def test_stand_in_weights_are_equal_on_both_devices_and_are_declared(probe):
    script = """
        import mxnet as mx
        def total(ctx):
            net = mx.gluon.model_zoo.vision.squeezenet1_1(pretrained=True, ctx=ctx)
            return float(net.features[0](mx.nd.ones((1, 3, 8, 8), ctx)).sum().asscalar())
        print([total(mx.gpu()), total(mx.cpu())])
    """
    run = probe(script)
    posed, plain = printed_json(run)
    assert posed == plain != 0
    assert "replaced by seeded random ones" in run.trace.substitutions[0]
