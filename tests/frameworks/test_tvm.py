import pytest

from tests.support.probing import printed_json

PRELUDE = """
import json, numpy as np, tvm
from tvm import relax, te
show = lambda *values: print(json.dumps([each.numpy().tolist() for each in values]))
"""
RELAX = """
x, builder = relax.Var("x", relax.TensorStructInfo((2,), "float32")), relax.BlockBuilder()
with builder.function("main", [x]):
    with builder.dataflow():
        total = builder.emit_output(relax.op.sum(x * x + relax.const(np.array([2**-40, 0], "float32"))))
    builder.emit_func_output(total)
machine = relax.VirtualMachine(tvm.compile(relax.get_pipeline("zero")(builder.get()), target="llvm"), tvm.cpu())
show(machine["main"](tvm.runtime.tensor(np.ones(2, "float32"))))
"""
FAST_MATH = """
A = te.placeholder((1,))
B = te.compute((1,), lambda i: te.if_then_else(te.isnan(A[i]), 1.0, 0.0))
library = tvm.tirx.build(te.create_prim_func([A, B]), {"kind": "llvm", "fast-math": True})
out = tvm.runtime.empty((1,))
library["main"](tvm.runtime.tensor(np.full(1, np.nan, "float32")), out)
show(out)
"""


@pytest.fixture
def run(probe):
    return lambda script, *options, **about: probe(
        PRELUDE + script, *options, framework="tvm", version="0.25.0", **about
    )


def test_a_relax_module_is_widened_with_its_constants(run):
    assert printed_json(run(RELAX, {"widen": "float64"})) == [2 + 2**-40]


def test_passes_that_changed_the_module_are_listed_and_can_be_left_out(run):
    plain, unfused = run(RELAX), run(RELAX, {"without_pass": "FuseOps"}, audit="values")
    assert "pass FuseOps" in plain.trace.features
    assert any(name.startswith("fused") for name in plain.trace.operators)
    assert {check.operator: check.status for check in unfused.checks} == dict.fromkeys(["multiply", "add", "sum"], "ok")


def test_fast_math_is_the_builds_fault_and_not_the_kernels(run):
    audited = run(FAST_MATH, audit="values")
    assert printed_json(audited) == [[0]]
    assert audited.fault.phase == "graph"
    assert printed_json(run(FAST_MATH, {"exact_math": True})) == [[1]]


def test_a_schedule_for_cuda_runs_on_the_cpu_and_says_so(run):
    script = """
A = te.placeholder((4,))
schedule = tvm.s_tir.Schedule(te.create_prim_func([A, te.compute((4,), lambda i: A[i] * 2, name="B")]))
block = schedule.get_sblock("B")
schedule.bind(schedule.get_loops(block)[0], "threadIdx.x")
schedule.cache_read(block, 0, "shared")
out = tvm.runtime.empty((4,), device=tvm.cuda())
tvm.compile(schedule.mod, target="cuda")(tvm.runtime.tensor(np.arange(4, dtype="float32"), tvm.device("cuda")), out)
show(out)
"""
    ran = run(script)
    assert printed_json(ran) == [[0, 2, 4, 6]]
    assert "`cuda` target was compiled for the CPU" in ran.trace.substitutions[0]


def one_operator(call, *arrays):
    return f"""
arrays = [np.asarray(each) for each in [{", ".join(arrays)}]]
inputs = [relax.Var("x", relax.TensorStructInfo(each.shape, each.dtype.name)) for each in arrays]
x, y, op, builder = inputs[0], inputs[-1], relax.op, relax.BlockBuilder()
with builder.function("main", inputs):
    builder.emit_func_output(builder.emit({call}))
relax.VirtualMachine(tvm.compile(builder.get(), target="llvm"), tvm.cpu())["main"](*map(tvm.runtime.tensor, arrays))
"""


IMAGE = "np.random.randn(1, 2, 4, 6).astype('float32')"


@pytest.mark.parametrize(
    "call",
    [
        "op.nn.softmax(op.nn.conv2d(x, y, strides=2, padding=1) + relax.const(1.0), 2)",
        "op.nn.avg_pool2d(op.nn.max_pool2d(x, 2, padding=1), 3, 2, 1)",
        "op.variance(op.nn.adaptive_avg_pool2d(op.clip(x, -1.0, 1.0), (2, 3)), [2])",
        "op.argmax(op.flip(op.tril(op.nn.leakyrelu(x, 0.2)), 3), 1)",
    ],
)
def test_healthy_operators_fit_their_formulas(run, call):
    audited = run(one_operator(call, IMAGE, IMAGE), audit="values")
    assert not audited.trouble, audited.raised
    assert not audited.fault


@pytest.mark.parametrize(
    ("call", "arrays", "operator"),
    [
        ("op.min(op.abs(x), [0])", ["np.float32([5, np.nan, 7])"], "min"),
        ("op.gather_elements(x, y, 1)", ["np.float32([[1, 2], [3, 4]])", "[[0], [-1]]"], "gather_elements"),
    ],
)
def test_an_operator_that_is_lowered_wrongly_is_named(run, call, arrays, operator):
    fault = run(one_operator(call, *arrays), audit="values").fault
    assert (fault.operator, fault.wrong_in_float64) == (operator, True)


def test_an_operator_that_refuses_float64_is_widened_by_its_kernel(run):
    call = "op.nn.group_norm(x, y, y, num_groups=1, channel_axis=1, axes=[2, 3])"
    trace = run(one_operator(call, IMAGE, "np.ones(2, 'float32')"), {"widen": "float64"}).trace
    assert (list(trace.acted["widen"]), trace.missed) == (["group_norm"], ())


@pytest.mark.parametrize(
    ("call", "arrays"),
    [
        ("op.matmul(x, x, 'int32')", ["np.float32([[1.5, 2.5], [3.5, 4.5]])"]),
        ("op.nn.conv2d(x, y, out_dtype='int32')", [IMAGE, IMAGE]),
        ("op.nn.avg_pool2d(x, 2, 1, 2)", [IMAGE]),
        ("op.clip(x, 1.0, -1.0)", [IMAGE]),
        ("op.floor_divide(x, y)", ["np.float32([0.5, 1, 2])", "np.float32([0.1] * 3)"]),
        ("op.floor_mod(x, y)", ["[0.5, 1, 2]", "[0.1] * 3"]),
        ("op.power(x, y)", ["np.float32([-np.inf, 4])", "np.float32([0.5])"]),
    ],
)
def test_another_convention_than_numpys_is_no_fault(run, call, arrays):
    audited = run(one_operator(call, *arrays), audit="values")
    assert not audited.trouble, audited.raised
    assert not audited.fault


def test_an_operator_with_a_constant_is_checked_on_a_release_without_relax_constant(probe):
    script = one_operator("op.maximum(x, relax.const(0.0))", "np.float32([1, np.nan])")
    script = PRELUDE + script.replace("TensorStructInfo", "TensorType")
    assert probe(script, audit="values", framework="tvm", version="0.27.0.post1").fault.operator == "maximum"
