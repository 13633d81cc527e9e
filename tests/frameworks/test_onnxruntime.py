import pytest

from repro.experiment.respelling import FLOAT32, respelled
from tests.support.probing import printed_json

PRELUDE = """
import json, numpy as np, onnx.parser, onnxruntime as ort
def session(text, *providers):
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + text)
    return ort.InferenceSession(model.SerializeToString(), providers=list(providers) or None)
show = lambda *values: print(json.dumps([np.asarray(each).tolist() for each in values]))
"""
# This release folds a Transpose that moves no axis into the Gemm, as if it moved them.
MISFUSED = """
dense = session('''g (float[2, 2] x) => (float[2, 2] y) <float[2, 2] w = {1, 0, 0, 1}, float[2] b = {0, 0}> {
    positive = Abs(x)
    same = Transpose<perm = [0, 1]>(positive)
    product = MatMul(same, w)
    y = Add(product, b) }''')
show(dense.run(None, {"x": np.array([[1, 2], [3, 4]], "float32")})[0])
"""


@pytest.fixture
def run(probe):
    return lambda script, *options, **about: probe(
        PRELUDE + script, *options, framework="onnxruntime", version="1.27.0", **about
    )


def test_a_bad_rewrite_is_traced_to_its_node_and_its_optimiser(run):
    plain, right = run(MISFUSED), [[[1, 2], [3, 4]]]
    assert printed_json(plain) != right
    assert printed_json(run(MISFUSED, {"eager": True})) == right
    fault = run(MISFUSED, audit="values").fault
    assert (fault.phase, fault.operator) == ("graph", "Transpose")
    names = [feature.split()[1] for feature in plain.trace.features]
    cures = [name for name in names if printed_json(run(MISFUSED, {"without_optimizer": name})) == right]
    assert "GemmTransposeFusion" in cures


def test_an_optimiser_that_changes_nothing_is_inert(run):
    assert not run(MISFUSED, {"without_optimizer": "GeluFusion"}).trace.acted


def test_tf32_acts_only_on_a_posed_provider_that_allows_it(run):
    script = """
text = "g (float[2, 2] a, float[2, 2] b) => (float[2, 2] c) { c = MatMul(a, b) }"
feeds = {"a": np.full((2, 2), 1 + 3 / 4096, "float32"), "b": np.eye(2, dtype="float32")}
providers = ["CUDAExecutionProvider", ("CUDAExecutionProvider", {"use_tf32": 0}), "CPUExecutionProvider"]
sessions = [session(text, each) for each in providers]
show(sessions[0].get_providers()[0], *(each.run(None, feeds)[0][0, 0] for each in sessions))
"""
    ran = run(script, {"gemm": {"data": "float32", "inputs": "tf32"}})
    assert printed_json(ran) == ["CUDAExecutionProvider", 1 + 1 / 1024, 1 + 3 / 4096, 1 + 3 / 4096]


def test_a_provider_that_did_not_run_is_named(run):
    (caveat,) = run("session('g (float a) => (float b) { b = Neg(a) }', 'DmlExecutionProvider')").trace.substitutions
    assert "`DmlExecutionProvider`" in caveat
    assert "`CPUExecutionProvider` ran" in caveat


def test_float64_reaches_a_node_that_has_no_such_kernel(run):
    script = """
conv = session("g (float[1, 1, 2] x) => (float[1, 1, 1] y) <float[1, 1, 2] w = {1, 1}> { y = Conv(x, w) }")
show(conv.run(None, {"x": np.array([[[1, 2**-40]]], "float32")})[0].item())
"""
    assert printed_json(run(script, {"widen": "float64"})) == [1 + 2**-40]


def test_inputs_that_the_script_casts_can_be_kept_wide(run):
    script = (
        "gap = session('g (float[1] a, float[1] b) => (float[1] y) { y = Sub(a, b) }')\n"
        "show(gap.run(None, {'a': np.array([1e8 + 1]).astype('float32'), 'b': np.array([1e8], 'float32')})[0])"
    )
    assert printed_json(run(script)) == [[0]]
    assert printed_json(run(script, {"widen": "float64", "widen_inputs": True})) == [[1]]


@pytest.mark.parametrize(("terms", "is_wrong"), [("2**55 + 1, 2", True), ("7, 2", False), ("2**62, 2**62", False)])
def test_a_sum_of_integers_must_be_exact_where_it_fits(run, terms, is_wrong):
    script = (
        "total = session('g (int64[2] a) => (int64 y) { y = ReduceSum<keepdims = 0>(a) }')\n"
        f"show(total.run(None, {{'a': np.array([{terms}])}})[0])"
    )
    assert bool(run(script, audit="values").fault) is is_wrong


def test_weights_that_the_script_makes_are_widened_though_the_inputs_are_declared_narrow(run):
    script = """
from onnx import helper, numpy_helper
declared = [[helper.make_tensor_value_info(name, 1, [1])] for name in "xy"]
tenth = numpy_helper.from_array(np.array(0.1, np.float32), "w")
graph = helper.make_graph([helper.make_node("Mul", ["x", "w"], ["y"])], "g", *declared, [tenth])
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
show(ort.InferenceSession(model.SerializeToString()).run(None, {"x": np.ones(1, np.float32)})[0])
"""
    assert printed_json(run(script, {"widen": "float64", "widen_inputs": True})) == [[0.1]]


@pytest.mark.parametrize(("exponent", "is_wrong"), [(3, False), (39, True)])
def test_a_power_of_integers_must_be_exact_where_it_fits(run, exponent, is_wrong):
    script = (
        "power = session('g (int64[1] a, int64[1] b) => (int64[1] y) { y = Pow(a, b) }')\n"
        f"show(power.run(None, {{'a': np.array([3]), 'b': np.array([{exponent}])}})[0])"
    )
    assert bool(run(script, audit="values").fault) is is_wrong


def test_a_node_that_fails_as_it_runs_is_named_and_its_text_can_be_retyped(run):
    script = (
        "add = session('g (float16[2] a, int64[1,1] i, float16[1] u) => (float16[2] y) '\n"
        "              '{ y = ScatterND<reduction = \"add\">(a, i, u) }')\n"
        "show(add.run(None, {'a': np.ones(2, 'float16'), 'i': np.array([[1]]), 'u': np.ones(1, 'float16')})[0])"
    )
    assert run(script).raised.operator == "ScatterND"
    assert printed_json(run(respelled(script, FLOAT32))) == [[1, 2]]


@pytest.mark.parametrize(
    ("node", "rows", "status"),
    [
        ("ReduceL2<axes = [1]>", "[[1, 2], [1e30, 2e30], [1e-30, 2e-30]]", "range"),
        ("LpNormalization<axis = 1>", "[[1, 2], [5, 6], [1e-30, 2e-30]]", "range"),
        ("ReduceLogSumExp<axes = [1]>", "[[1, 2], [5, 6], [-np.inf, -np.inf]]", None),
    ],
)
def test_rows_of_very_different_size_are_judged_each_by_itself(run, node, rows, status):
    model = f"g (float[3, 2] x) => (float[3, n] y) {{ y = {node}(x) }}"
    audited = run(f"session({model!r}).run(None, {{'x': np.float32({rows})}})", audit="values")
    assert audited.checks
    assert (audited.fault and audited.fault.status) == status


@pytest.mark.parametrize(
    ("padding", "is_wrong"),
    [('auto_pad = "SAME_UPPER"', True), ("pads = [3, 3]", False), ('auto_pad = "VALID", pads = [1, 1]', False)],
)
def test_a_pooled_result_must_have_the_specified_shape(run, padding, is_wrong):
    script = f"""
pool = session('''g (float[1, 1, 9] x) => (float[1, 1, ?] y) {{
    y = MaxPool<kernel_shape = [3], dilations = [3], {padding}>(x) }}''')
pool.run(None, {{"x": np.arange(9, dtype="float32").reshape(1, 1, 9)}})
"""
    assert bool(run(script, audit="values").fault) == is_wrong


def test_a_long_mean_that_stalls_in_vector_lanes(run):
    script = """
mean = session("g (float[1, 1, 3000, 4000] x) => (float[1, 1, 1, 1] y) { y = GlobalAveragePool(x) }")
mean.run(None, {"x": np.full((1, 1, 3000, 4000), 201, "float32")})
"""
    assert [check.status for check in run(script, audit="values").checks] == ["stalled"]


@pytest.mark.parametrize(
    ("opset", "node", "status"),
    [
        (11, "Softmax<axis = 1>(x)", "ok"),
        (11, "LogSoftmax(x)", "ok"),
        (17, "LpNormalization<p = 1>(x)", "ok"),
        (17, 'MaxPool<kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_LOWER">(x)', "ok"),
        (17, 'Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , scales)', "unchecked"),
    ],
)
def test_a_sound_kernel_is_not_held_to_a_reference_that_departs(run, opset, node, status):
    script = f"""
model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["": {opset}]>
    g (float[1, 2, 6, 5] x) => (float[?, ?, ?, ?] y) <float[4] scales = {{1, 1, 1.5, 1.3}}> {{ y = {node} }}''')
x = np.random.default_rng(0).normal(size=(1, 2, 6, 5)).astype("float32")
ort.InferenceSession(model.SerializeToString()).run(None, {{"x": x}})
"""
    assert [check.status for check in run(script, audit="values").checks] == [status]
