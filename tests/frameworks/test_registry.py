"""Which switches a report gets, and what is said when it cannot get its own."""

from pathlib import Path

from repro.engine import triage_report
from repro.environments.environment import Environment
from repro.experiment.cell import Role
from repro.experiment.run import Site, Trace
from repro.frameworks.base import Situation
from repro.frameworks.registry import framework_for
from repro.verdict import Outcome
from tests.support.probing import report_of

POSED_PRODUCT = Site(operator="matmul", line=1, dtypes=("float32",), gemm=True, posed=True)


def situation_of(report, *features, **packages):
    environment = Environment(python=Path("python"), readable=(), python_version="3.11", packages=packages)
    return Situation(report, environment, Trace(sites=(POSED_PRODUCT,), features=features))


def modes(report, *features):
    switches = framework_for(report).switches(situation_of(report, *features))
    return [switch.input_format for switch in switches if switch.role in (Role.TF32, Role.GEMM)]


def test_a_mixed_script_gets_every_frameworks_switches_once():
    report = report_of("", "tvm").model_copy(update={"imports": ("numpy", "onnxruntime", "tvm")})
    framework = framework_for(report)
    labels = [switch.label for switch in framework.switches(situation_of(report, onnxruntime="1.27.0"))]
    assert framework.preload(report) == ("tvm", "onnxruntime", "numpy")
    assert {"LLVM at -O0", "basic optimisation", "one thread", "one thread in ONNX Runtime"} <= set(labels)
    assert labels.count("float64") == labels.count("optimisation off") == 1


def test_jax_is_offered_only_the_modes_of_the_reported_device():
    assert modes(report_of("", "jax", device="gpu"), "default precision") == ["tf32"]
    assert modes(report_of("", "jax", device="tpu"), "default precision") == ["bfloat16"]
    assert modes(report_of("", "jax", device="gpu", capability=(7, 0)), "default precision") == []
    assert modes(report_of("", "jax", device="gpu")) == []


def test_no_gpu_is_posed_where_the_reporters_provider_fell_back():
    warning = "UserWarning: Specified provider 'CUDAExecutionProvider' is not in available provider names."
    report = report_of("", "onnxruntime", device="gpu").model_copy(update={"text": warning})
    framework = framework_for(report)
    assert not framework.poses_gpu(report)
    assert "did not load" in framework.caveats(situation_of(report))[0]


def test_an_unknown_framework_runs_with_the_generic_switches_and_says_so(runner):
    script = "import numpy as np\nx = np.full(9, 0.1, 'float16')\nassert abs(x.cumsum()[-1] - 9 * float(x[0])) < 1e-6"
    report = report_of(script, None).model_copy(update={"imports": ("numpy", "keras")})
    verdict = triage_report(report, runner=runner)
    assert verdict.outcome is Outcome.REPRODUCED
    assert "float64" in [row.setting for row in verdict.matrix]
    assert any("no adapter for `keras`" in caveat for caveat in verdict.caveats)


def test_a_framework_that_is_not_installed_is_not_blamed_on_the_script(runner):
    report = report_of("import keras", None).model_copy(update={"imports": ("keras",)})
    assert "An environment with `keras`" in triage_report(report, runner=runner).missing[0]


def test_a_relay_script_is_told_which_release_it_needs(runner):
    verdict = triage_report(report_of("from tvm import relay\ntarget = 'cuda'", "tvm", "0.25.0"), runner=runner)
    assert verdict.outcome is Outcome.NEEDS_INFO
    assert "TVM 0.19 or older" in verdict.missing[0]
    assert "--python" in verdict.missing[0]
