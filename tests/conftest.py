import functools
from collections import Counter

import pytest

from repro.sandbox.local import LocalRunner
from tests.support.probing import run_options


def pytest_terminal_summary(terminalreporter):
    """A host with no CPU build of PyTorch skips all its tests, and that must not look like a full pass."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    if reasons:
        terminalreporter.section("NOT TESTED on this machine", yellow=True, bold=True)
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count:>4}  {reason.removeprefix('Skipped: ')}", yellow=True)


@pytest.fixture(scope="session")
def runner():
    """One sandbox for the whole suite, so that each framework is imported once."""
    with LocalRunner() as shared:
        yield shared


@pytest.fixture(scope="session")
def probe(runner):
    """`probe(script, options, audit=, seed=, framework=, version=, device=)` gives the Run."""
    return functools.partial(run_options, runner)
