import functools

import pytest

from repro.sandbox.local import LocalRunner
from tests.support.probing import run_options


@pytest.fixture(scope="session")
def runner():
    """One sandbox for the whole suite, so that each framework is imported once."""
    with LocalRunner() as shared:
        yield shared


@pytest.fixture(scope="session")
def probe(runner):
    """`probe(script, options, audit=, seed=, framework=, version=, device=)` gives the Run."""
    return functools.partial(run_options, runner)
