"""What the tests of an installation share."""

import json
import shutil
import subprocess

from tests.docs.manual import ROOT
from tests.support.service import clean_environment


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=clean_environment(PYTHONPATH=""), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def triage_the_example(environment, folder):
    """Gives the cause, and the HTML report. The one needs the probe, and the other the templates."""
    shutil.copy(ROOT / "examples/tf32-convolution.md", folder / "report.md")
    verdict = run(environment / "bin/repro", "run", "report.md", "--json", "--html", "page.html", cwd=folder)
    return json.loads(verdict)["causes"][0]["id"], (folder / "page.html").read_text(encoding="utf-8")
