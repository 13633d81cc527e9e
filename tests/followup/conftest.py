import pytest

from repro.engine import triage_report
from repro.followup import follow_up
from repro.intake.parse import parse_report
from repro.options import Options


@pytest.fixture(scope="session")
def first_answer(runner):
    """The report and its verdict. The script is given with what a report would say about it."""

    def answer(script, release="mxnet 1.9.1", said="The assertion fails, so the result is wrong."):
        report = parse_report(f"Seen on {release}.\n\n```python\n{script.strip()}\n```\n\n{said}")
        return report, triage_report(report, runner=runner)

    return answer


@pytest.fixture(scope="session")
def followed(runner):
    def follow(answer, progress=None, **options):
        return follow_up(*answer, Options(**options), runner=runner, progress=progress)

    return follow
