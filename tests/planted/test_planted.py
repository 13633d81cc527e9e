import pytest

from repro.render.markdown import render_comment
from tests.planted import reports_mxnet, reports_torch
from tests.planted.planted import finding, triage_planted
from tests.probe.torch.support import torch_environment


def check(case, runner):
    verdict = triage_planted(case, runner)
    assert finding(verdict) == (case.outcome, case.cause, case.operator), render_comment(verdict)
    assert case.cause or not verdict.causes


@pytest.mark.parametrize("kind", reports_mxnet.KINDS)
def test_the_cause_and_the_operator_are_recovered_on_mxnet(runner, kind):
    check(reports_mxnet.planted(kind, seed=0), runner)


@pytest.mark.parametrize("kind", reports_torch.KINDS)
def test_the_cause_and_the_operator_are_recovered_on_pytorch(runner, kind):
    torch_environment()
    check(reports_torch.planted(kind, seed=0), runner)
