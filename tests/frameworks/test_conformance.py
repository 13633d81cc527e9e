"""What the engine relies on from every adapter."""

import json

import numpy as np
import pytest

from repro.environments.provide import environment_for
from repro.experiment.cell import Cell, Role
from repro.experiment.evidence import Evidence
from repro.experiment.lab import Lab
from repro.frameworks.registry import FRAMEWORKS, framework_for
from repro.options import Options
from repro.verdict import State
from tests.support.probing import printed_json, report_of

# Each defines `draw(shape)`, from the framework's own generator where it has one, and `product(a, b)`.
PRELUDES = {
    "numpy": """
draw = lambda shape: np.random.standard_normal(shape).astype("float32")
product = lambda a, b: np.dot(a, b)
""",
    "mxnet": """
import mxnet as mx
draw = lambda shape: mx.nd.random.normal(shape=shape).asnumpy()
product = lambda a, b: mx.nd.dot(mx.nd.array(a), mx.nd.array(b)).asnumpy()
""",
    "torch": """
import torch
draw = lambda shape: torch.randn(shape).numpy()
product = lambda a, b: torch.mm(torch.from_numpy(a), torch.from_numpy(b)).numpy()
""",
    "jax": """
import jax
draw = lambda shape: np.asarray(jax.random.normal(jax.random.PRNGKey(0), shape))
product = lambda a, b: np.asarray(jax.jit(lambda x, y: 2 * (x @ y) / 2)(a, b))
""",
    "onnxruntime": """
import onnx.parser, onnxruntime
draw = lambda shape: np.random.standard_normal(shape).astype("float32")
model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["": 17]>
    g (float[8, 256] a, float[256, 8] b) => (float[8, 8] c) { c = MatMul(a, b) }''')
session = onnxruntime.InferenceSession(model.SerializeToString())
product = lambda a, b: session.run(None, {"a": a, "b": b})[0]
""",
    "tvm": """
import tvm
from tvm import te
draw = lambda shape: np.random.standard_normal(shape).astype("float32")
A, B, k = te.placeholder((8, 256)), te.placeholder((256, 8)), te.reduce_axis((0, 256))
C = te.compute((8, 8), lambda i, j: te.sum(A[i, k] * B[k, j], axis=k))
kernel = tvm.compile(te.create_prim_func([A, B, C]), target="llvm")
def product(a, b):
    c = tvm.runtime.empty((8, 8))
    kernel(tvm.runtime.tensor(a), tvm.runtime.tensor(b), c)
    return c.numpy()
""",
}
VERSIONS = {"mxnet": "1.9.1", "torch": "2.13.0", "jax": "0.10.2", "onnxruntime": "1.27.0", "tvm": "0.25.0"}
CHECK = """
a = draw((8, 256))
b = a.T.copy()
got = product(a, b)
assert np.allclose(got, a @ b, rtol=1e-3, atol=1e-3)
print(json.dumps({"inputs": a[0].tolist(), "got": got[0].tolist()}))
"""


class Bench:
    def __init__(self, runner, name):
        report = report_of("import json\nimport numpy as np\n" + PRELUDES[name] + CHECK, name, VERSIONS.get(name))
        framework, environment = framework_for(report), environment_for(report)
        self.lab = Lab(report, framework, Options(seconds=900), runner, lambda release: environment)
        self.evidence = Evidence(report, framework, environment, Options(), self.lab.runs)
        self.baseline = self.run(Cell())
        self.switches = framework.switches(self.evidence.situation)
        self.float64 = self.run(Cell(switches=tuple(self.evidence.switches(Role.WIDER)[:1])))

    def run(self, cell):
        self.lab.run_all([cell])
        return self.lab.runs[cell]


@pytest.fixture(scope="module", params=FRAMEWORKS)
def bench(request, runner):
    return Bench(runner, request.param)


def test_every_registered_framework_is_held_to_this():
    assert set(PRELUDES) == set(FRAMEWORKS)


def test_the_trace_names_the_product_and_its_type(bench):
    assert any("float32" in site.dtypes and site.line for site in bench.baseline.trace.sites)


def test_tracing_changes_no_result(bench):
    assert printed_json(bench.run(Cell(repeat=1))) == printed_json(bench.baseline)


def test_comparisons_are_recorded(bench):
    (comparison,) = bench.baseline.comparisons
    assert comparison.dtype == "float32"
    assert comparison.left[:8] == tuple(printed_json(bench.baseline)["got"])


def test_float64_acts_on_both_sides_with_the_same_inputs(bench):
    narrow, wide = printed_json(bench.baseline), printed_json(bench.float64)
    assert bench.float64.trace.acted["widen"]
    assert wide["inputs"] == narrow["inputs"]
    exact = np.dot(wide["inputs"], wide["inputs"])
    assert wide["got"][0] == pytest.approx(exact, rel=1e-13)
    assert narrow["got"][0] != pytest.approx(exact, rel=1e-13)
    assert bench.float64.comparisons[0].relative_gap < 1e-13


def test_the_audit_passes_a_healthy_script_and_leaves_its_result(bench):
    audited = bench.run(Cell(audit="values"))
    assert {check.status for check in audited.checks} == {"ok"}
    assert any(check.error > 0 for check in audited.checks)
    assert printed_json(audited) == printed_json(bench.baseline)


def test_each_switch_keeps_the_inputs_and_either_proves_itself_or_is_inert(bench):
    assert len({switch.label for switch in bench.switches}) == len(bench.switches)
    for switch in bench.switches:
        assert bool(switch.counts) != bool(switch.measures), switch.label
    # A variable read at import costs a parent of its own, and is covered by its framework's tests.
    for switch in (each for each in bench.switches if each.counts and not each.variables):
        cell = Cell(switches=(switch,))
        run = bench.run(cell)
        if not switch.options.get("widen_inputs"):
            assert printed_json(run)["inputs"] == printed_json(bench.baseline)["inputs"], switch.label
        tally = bench.evidence.tally([cell])
        assert tally.state is (State.ABSENT if run.trace.acted.get(switch.counts) else State.INERT), json.dumps(
            switch.options
        )
