import functools

import pytest

from repro.experiment.cell import Cell
from repro.frameworks.numpy import OLD_BLAS_KERNEL
from tests.support.probing import printed_json, report_of, run_cell

WIDE = {"widen": "float64"}


@pytest.fixture
def run(probe):
    prelude = "import json; import numpy as np; show = lambda *values: print(json.dumps(values))\n"
    return lambda script, *options, **about: functools.partial(probe, framework="numpy")(
        prelude + script, *options, **about
    )


def statuses(run):
    return {check.operator: check.status for check in run.checks}


def test_widening_keeps_views_and_in_place_calls(run):
    script = """
a = np.zeros(4, "float32")
view = a.reshape(2, 2)
view += 1
np.multiply(a, 3, out=a)
a.sort()
b = a / 7
show(a.tolist(), a.dtype.name, b.dtype.name, b.view("uint32").shape)
"""
    assert printed_json(run(script, WIDE)) == [[3, 3, 3, 3], "float32", "float64", [4]]


def test_scaling_a_draw_is_still_making_an_input(run):
    script = "x = np.random.rand(5).astype('float32') * 0.3 - 0.1\nshow(x.tolist())"
    assert printed_json(run(script, WIDE)) == printed_json(run(script))


def test_another_librarys_constructor_gets_the_scripts_own_type(run):
    script = """
import types
library = types.ModuleType("library")
exec("def from_numpy(array): return array.dtype.name", vars(library))
x = np.exp(np.ones((2, 2), "float16"))
show(x.dtype.name, library.from_numpy(np.concatenate([x, x])), library.from_numpy(x.T), float(x[0, 0]))
"""
    assert printed_json(run(script, WIDE)) == ["float64", "float16", "float16", 2.71875]


def test_widening_the_inputs_keeps_what_the_narrow_type_would_lose(run):
    script = "show(float(np.array([1e5], dtype=np.float16)[0]), float(np.float32(0.1)))"
    assert printed_json(run(script, {**WIDE, "widen_inputs": True})) == [1e5, 0.1]


def test_float64_widens_to_long_double(run):
    script = "show(float((np.ones(1) + 2.0**-60 - 1)[0]))"
    assert printed_json(run(script, {"widen": "longdouble"})) == [2.0**-60]


def test_integers_are_widened_only_where_they_wrap(run):
    script = (
        "a = np.array([3, 200], 'uint8')\nshow((a * 2).tolist(), (a + 1).dtype.name, int(np.prod(np.arange(1, 22))))"
    )
    assert "wrapped integers" in run(script).trace.features
    assert printed_json(run(script, {"integers": "int64"})) == [[6, 400], "uint8", 51090942171709440000]


def test_poison_reaches_numpys_cache_of_small_buffers(run):
    script = "x = np.ones(2)\nx + 1\nshow(np.isnan(np.empty(2)).tolist(), np.isnan(np.exp(x, where=x > 1)).tolist())"
    poisoned = run(script, {"poison": "nan"}, audit="values")
    assert printed_json(poisoned) == [[True, True], [True, True]]
    assert statuses(poisoned)["exp"] == "unwritten"


def test_the_audit_replays_stalled_sums(run):
    script = "x = np.ones((5000, 2), 'float16')\nx.sum(0)\nx[:, 0].cumsum()\nnp.add.reduce(x)\nx.sum()"
    found = [(check.operator, check.status) for check in run(script, audit="values").checks]
    assert found == [("sum", "stalled"), ("cumsum", "stalled"), ("add.reduce", "stalled"), ("sum", "ok")]


def test_the_audit_finds_an_overflow_inside_an_operator_in_float64_too(run):
    assert statuses(run("np.linalg.norm(np.array([3e200, 4e200]))", audit="values")) == {"norm": "range"}


def test_the_audit_blames_nothing_in_ordinary_arithmetic(run):
    script = """
x = np.random.randn(30, 30).astype("float32")
np.fft.fft(x); np.linalg.solve(x, x[0]); np.linalg.det(x); x % 0.1; x // 0.1; x ** 2; np.einsum("ij,kj", x, x)
np.median(x); np.cov(x); np.var(x, ddof=1); np.interp(x[0], np.sort(x[1]), x[2]); np.maximum(x, 0); sum(x)
np.linalg.multi_dot([x, x, x]); np.average(x, weights=abs(x)); np.tan(x * 1000); np.percentile(x, 30); np.modf(x)
np.linspace(x[0, 0], 1, 5); x.astype("float16").mean(0); np.convolve(x[0], x[1]); np.linalg.eigh(x + x.T)
"""
    assert set(statuses(run(script, audit="values")).values()) == {"ok"}


def test_the_audit_does_not_vouch_for_another_library(run):
    script = "import statistics\nstatistics.median(np.ones(3, 'float32'))"
    assert statuses(run(script, audit="values")) == {"statistics.median": "unchecked"}


def test_a_blas_variable_is_measured(runner):
    cell = Cell(switches=(OLD_BLAS_KERNEL,), measure=OLD_BLAS_KERNEL.measures)
    state = run_cell(runner, report_of("", "numpy"), cell).trace.state
    assert "nehalem" in state[OLD_BLAS_KERNEL.measures].lower()


@pytest.mark.parametrize(
    "call",
    [
        "np.cumsum(x, 0, None, x)",
        "np.quantile(x, np.float32([0.1, 0.3, 0.6, 0.7, 0.9]), method='higher')",
        "np.sinc(np.arange(1, 9, dtype='float32'))",
        "np.log(np.conj(-np.ones(2, 'complex64')))",
        "np.complex64([complex(1, np.inf)]) + 1",
        "z = (x + 1j * x[::-1]).astype('complex64'); z * z.conj()",
        "np.remainder(x * 1e9, 16777217)",
        "np.remainder.outer(np.float32([0.5, 1, 2]), 0.1)",
        "np.polyfit(x + 100, abs(x), 3)",
        "m = np.matrix(x[:9].reshape(3, 3)); m * m; m ** 2",
    ],
)
def test_the_audit_replays_the_call_that_was_made_and_blames_no_last_bit(run, call):
    audited = run(f"x = np.random.RandomState(0).randn(11).astype('float32')\n{call}", audit="values")
    assert audited.checks
    assert not audited.trouble, audited.raised
    assert "wrong" not in {check.status for check in audited.checks}
