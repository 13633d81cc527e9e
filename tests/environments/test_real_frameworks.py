"""Real wheels from the machine's own index, in the shared cache."""

import pytest

from repro.environments.provide import environment_for
from tests.environments.shelf import report, run

CONVOLUTION = """
import mxnet as mx
ones = mx.nd.ones((1, 8, 3, 3))
print(mx.__version__, mx.nd.Convolution(ones, ones, no_bias=True, kernel=(3, 3), num_filter=1).sum().asscalar())
"""


@pytest.mark.parametrize(("package", "version"), [("mxnet", "1.9.1"), ("mxnet-mkl", "1.4.0")])
def test_mxnet_runs_a_convolution(package, version):
    environment = environment_for(report("mxnet", version, package=package))
    assert (environment.package, environment.stand_in) == (package, False)
    assert run(environment, CONVOLUTION) == f"{version} 72.0"
