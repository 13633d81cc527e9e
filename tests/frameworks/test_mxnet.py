"""What differs between MXNet's releases, and AMP."""

from pathlib import Path

import pytest

from repro.engine import triage_report
from repro.environments.environment import Environment
from repro.experiment.run import Site, Trace
from repro.frameworks.base import Situation
from repro.frameworks.registry import framework_for
from repro.intake.parse import parse_report
from tests.support.probing import report_of
from tests.support.verdicts import top

AMP_PRODUCT = """
import mxnet as mx, numpy as np
from mxnet.contrib import amp
amp.init(target_dtype='bfloat16')
half = mx.nd.amp_cast(mx.nd.ones(2, mx.DEVICE()), dtype=np.dtype([('bfloat16', np.uint16)]))
print((half * mx.nd.ones(2, mx.DEVICE())).asnumpy())
"""
AMP_ERROR = "MXNetError: Incompatible attr in node  at 1-th input: expected bfloat16, got float32"


def labels_on(package, version):
    report = report_of("", version=version)
    environment = Environment(python=Path(), readable=(), python_version="3.7", package=package, version=version)
    trace = Trace(
        sites=(Site(operator="RNN", line=1, dtypes=("float16",), gemm=True, posed=False),), features=("bound graph",)
    )
    return {each.label for each in framework_for(report).switches(Situation(report, environment, trace))}


@pytest.mark.parametrize(
    ("label", "without", "first"),
    [
        ("MKLDNN off", ("mxnet-mkl", "1.2.1"), ("mxnet-mkl", "1.3.0")),
        ("MKLDNN off", ("mxnet", "1.6.0"), ("mxnet", "1.7.0")),
        ("MKLDNN's RNN off", ("mxnet-mkl", "1.4.1"), ("mxnet-mkl", "1.5.0")),
        ("safe accumulation", ("mxnet", "1.4.1"), ("mxnet", "1.5.0")),
        ("subgraph fusion off", ("mxnet-mkl", "1.5.1"), ("mxnet-mkl", "1.6.0")),
        ("MKLDNN held to SSE4.1", ("mxnet-mkl", "1.6.0"), ("mxnet", "1.7.0")),
    ],
)
def test_a_switch_is_offered_from_the_release_that_has_it(label, without, first):
    assert label in labels_on(*first) - labels_on(*without)


@pytest.mark.parametrize(("device", "outcome"), [("gpu", "reproduced"), ("cpu", "not-reproduced")])
def test_amps_branch_for_gpus_is_reached_by_posing_as_one(runner, device, outcome):
    text = (
        f"# bfloat16 fails\n\n```python{AMP_PRODUCT.replace('DEVICE', device)}```\n\n```\n{AMP_ERROR}\n```\nmxnet 1.9.1"
    )
    verdict = triage_report(parse_report(text), runner=runner)
    assert verdict.outcome == outcome
    assert [cause.id for cause in verdict.causes] == ["unsupported-dtype"] * (device == "gpu")


def test_the_oldest_release_gets_a_verdict(runner):
    script = "import mxnet as mx\nprint(mx.nd.square(mx.nd.array([300], dtype='float16')).asnumpy())"
    text = f"# square is inf\n\n```python\n{script}\n```\n\n```\n[inf]\n```\nmxnet 1.2.1"
    verdict = triage_report(parse_report(text), runner=runner)
    assert (verdict.ran_version[:5], top(verdict)[0], verdict.causes[0].operator) == ("1.2.1", "overflow", "square")
