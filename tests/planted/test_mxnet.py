import pytest

from repro.render.markdown import render_comment
from tests.planted.planted import finding, triage_planted
from tests.planted.reports_mxnet import KINDS, planted


@pytest.mark.parametrize("kind", KINDS)
def test_the_cause_and_the_operator_are_recovered(runner, kind):
    case = planted(kind, seed=0)
    verdict = triage_planted(case, runner)
    assert finding(verdict) == (case.outcome, case.cause, case.operator), render_comment(verdict)
    assert case.cause or not verdict.causes
