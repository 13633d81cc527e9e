"""pip, with no pins, in a new environment each time. Too slow for `make test`: run `make test-install`."""

import sys

import pytest

from tests.docs.installing import run, triage_the_example
from tests.docs.manual import ROOT


@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", [".", f"git+{ROOT.as_uri()}"], ids=["working tree", "last commit"])
def test_pip_installs_a_command_that_triages_the_example(source, tmp_path):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run(tmp_path / "venv/bin/pip", "install", source, cwd=ROOT)
    cause, page = triage_the_example(tmp_path / "venv", tmp_path)
    assert (cause, "<style>" in page) == ("tf32", True)
