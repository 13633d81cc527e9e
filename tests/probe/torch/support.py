"""Fixtures that run a script under PyTorch in the sandbox, and skip where no CPU build of it can be had."""

import textwrap

import pytest

from repro.environments.environment import EnvironmentUnavailableError
from repro.environments.provide import environment_for
from repro.experiment.cell import Cell, Role, Switch
from repro.experiment.lab import Lab
from repro.frameworks.torch import PyTorch
from repro.options import Options
from tests.support.probing import printed_json, report_of

PRELUDE = """\
import json, numpy as np, torch, torch.nn.functional as F
from torch import nn
def show(*values): print(json.dumps(values, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x)))
"""
RELEASE = "2.13.0"
FIRST_LINE = PRELUDE.count("\n") + 1


class OneParent(PyTorch):
    """Every script forks from the same import."""

    def preload(self, report):
        return super().preload(report_of("torch.compile"))


def torch_environment(version=RELEASE, exactly=False):
    try:
        report = report_of("import torch", framework="torch", version=version)
        return environment_for(report, release=version if exactly else None)
    except EnvironmentUnavailableError as error:
        pytest.skip(f"no CPU build of PyTorch can be had: {error}")


@pytest.fixture(scope="session")
def torch_probe(runner):
    """Gives the Run. One release stands in for whichever `version` the report names."""
    environment = torch_environment()

    def run(script, options=None, *, audit=None, weight_seed=0, **about):
        report = report_of(PRELUDE + textwrap.dedent(script).lstrip("\n"), framework="torch", **about)
        switches = (Switch(label="under test", role=Role.LOCATE, options=options),) if options else ()
        cell = Cell(switches=switches, audit=audit, weight_seed=weight_seed)
        lab = Lab(report, OneParent(), Options(), runner, lambda _: environment)
        lab.run_all([cell])
        return lab.runs[cell]

    return run


@pytest.fixture(scope="session")
def torch_result(torch_probe):
    """Gives the values of the script's last `show`."""
    return lambda *arguments, **keywords: printed_json(torch_probe(*arguments, **keywords))
