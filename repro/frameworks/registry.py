"""The frameworks by name."""

from repro.frameworks.base import Framework
from repro.frameworks.mxnet import MXNet
from repro.intake.report import Report

FRAMEWORKS: dict[str, Framework] = {"mxnet": MXNet()}


def framework_for(report: Report) -> Framework:
    return FRAMEWORKS.get(report.framework or "", Framework())
