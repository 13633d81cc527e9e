import json
import subprocess
import sys
from pathlib import Path

REPRO = str(Path(sys.executable).parent / "repro")
FIELDS = {"schema", "outcome", "framework", "reported_version", "ran_version", "script", "missing", "matrix", "causes"}


def repro(*arguments, text=""):
    return subprocess.run([REPRO, "run", *arguments], input=text, capture_output=True, text=True)


def test_json_goes_to_stdout_and_progress_to_stderr(tmp_path):
    script = tmp_path / "check.py"
    script.write_text("import mxnet as mx\nassert mx.nd.exp(mx.nd.array([100])).asscalar() < 1e44\n")
    done = repro(str(script), "--json")
    verdict = json.loads(done.stdout)
    assert done.returncode == 0 and "Running as reported" in done.stderr
    assert set(verdict) >= FIELDS | {"fixed_in", "minimal_script"}
    assert (verdict["schema"], verdict["causes"][0]["id"], verdict["causes"][0]["operator"]) == (1, "overflow", "exp")


def test_a_report_with_no_code_asks_for_it():
    done = repro("-", text="# The GPU gives a different result from the CPU\n\nThe values are wrong by 0.1 with mxnet.")
    assert done.returncode == 0
    assert "Needs more information" in done.stdout and "Please supply" in done.stdout


def test_a_missing_file_gets_one_line():
    done = repro("no-such-report.md")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_an_error_verdict_exits_with_1(tmp_path):
    (tmp_path / "check.py").write_text("print(1)\n")
    done = repro(str(tmp_path / "check.py"), "--python", str(tmp_path / "python"))
    assert done.returncode == 1 and "no Python interpreter" in done.stdout
