"""`repro parse` as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cli.main import app
from repro.intake.text import MAX_BYTES

REPORT = Path(__file__).parent / "reports" / "heredoc.md"


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, ["parse", *map(str, arguments)], input=stdin)


def test_json_has_the_fixed_names():
    found = json.loads(run(REPORT, "--json").stdout)
    assert found["script"].startswith("import numpy as np\n")
    fixed = {name: found[name] for name in ("schema", "numerical", "framework", "reported_version", "missing")}
    assert fixed == {"schema": 1, "numerical": True, "framework": "numpy", "reported_version": "1.26.4", "missing": []}


def test_standard_input_reads_like_a_file():
    shown = run("-", stdin=REPORT.read_bytes()).stdout
    assert shown == run(REPORT).stdout
    assert "variable    OMP_NUM_THREADS=8" in shown


def test_a_python_file_is_a_script(tmp_path):
    (tmp_path / "slow_build.py").write_text("import numpy\nprint(numpy.ones(1))\n")
    found = json.loads(run(tmp_path / "slow_build.py", "--json").stdout)
    assert (found["numerical"], found["framework"]) == (True, "numpy")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        pytest.param(None, "no such file", id="missing"),
        pytest.param(b"", "empty", id="empty"),
        pytest.param(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\1\0", "binary", id="image"),
        pytest.param(b"x" * (MAX_BYTES + 1), "larger than", id="huge"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, content, reason):
    if content is not None:
        (tmp_path / "issue.md").write_bytes(content)
    result = run(tmp_path / "issue.md")
    assert (result.exit_code, result.stdout) == (2, "")
    assert reason in result.stderr
    assert result.stderr.count("\n") == 1


def test_parsing_loads_nothing_heavy():
    check = "import sys, cli.parse; cli.parse.load_report(sys.argv[1]); print({'numpy', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check, REPORT], text=True) == "set()\n"
