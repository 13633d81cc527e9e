"""The frameworks by name."""

from repro.frameworks.base import Framework
from repro.frameworks.jax import Jax
from repro.frameworks.mixed import Mixed
from repro.frameworks.mxnet import MXNet
from repro.frameworks.numpy import NumPy
from repro.frameworks.onnxruntime import OnnxRuntime
from repro.frameworks.torch import PyTorch
from repro.frameworks.tvm import Tvm
from repro.intake.report import Report

# By the module that a script imports.
FRAMEWORKS: dict[str, Framework] = {
    "mxnet": MXNet(),
    "torch": PyTorch(),
    "jax": Jax(),
    "onnxruntime": OnnxRuntime(),
    "tvm": Tvm(),
    "numpy": NumPy(),
}


def framework_for(report: Report) -> Framework:
    """NumPy's switches are the generic ones, and serve a framework that has no adapter."""
    names = [report.framework or "", *report.imports]
    members = {name: FRAMEWORKS[name] for name in names if name in FRAMEWORKS and name != "numpy"}
    return Mixed(members) if len(members) > 1 else next(iter(members.values()), FRAMEWORKS["numpy"])
