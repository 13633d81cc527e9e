"""A wheel works far from the checkout, with no development package beside it. See also `make test-install`."""

import sys

import pytest
from uv import find_uv_bin

from tests.docs.installing import run, triage_the_example
from tests.docs.manual import ROOT


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Filled by uv, which takes seconds where pip takes a minute."""
    folder = tmp_path_factory.mktemp("installed")
    run(find_uv_bin(), "build", "--wheel", "--python", sys.executable, "--out-dir", folder, ROOT, cwd=folder)
    [wheel] = folder.glob("reprobot-*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    run(find_uv_bin(), "pip", "install", "--python", "venv", "-c", ROOT / "requirements.txt", wheel, cwd=folder)
    return folder / "venv"


def test_the_installed_command_triages_the_example(environment, tmp_path):
    cause, page = triage_the_example(environment, tmp_path)
    assert (cause, "<style>" in page) == ("tf32", True)


def test_the_service_is_installed_too(environment, tmp_path):
    modules = "app, cli.preview, gunicorn, workers.__main__, workers.checks, workers.github_stages"
    found = run(environment / "bin/python", "-c", f"import {modules}; print(app.__file__)", cwd=tmp_path)
    assert found.startswith(str(environment))
