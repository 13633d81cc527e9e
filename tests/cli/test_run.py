import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.nvidia import CARD_NAME, write_nvidia_smi

REPRO = str(Path(sys.executable).parent / "repro")
FIELDS = {"schema", "outcome", "framework", "reported_version", "ran_version", "script", "missing", "matrix", "causes"}


def repro(*arguments, text="", **variables):
    command = [REPRO, "run", *arguments]
    return subprocess.run(command, input=text, env=os.environ | variables, capture_output=True, text=True)


def test_json_goes_to_stdout_progress_to_stderr_and_the_report_to_a_file(tmp_path):
    script = tmp_path / "check.py"
    script.write_text("import mxnet as mx\nassert mx.nd.exp(mx.nd.array([100])).asscalar() < 1e44\n")
    done = repro(str(script), "--json", "--minimize", "--html", str(tmp_path / "report.html"))
    verdict = json.loads(done.stdout)
    assert done.returncode == 0 and "Running as reported" in done.stderr
    assert set(verdict) >= FIELDS | {"fixed_in", "minimal_script"}
    assert (verdict["schema"], verdict["causes"][0]["id"], verdict["causes"][0]["operator"]) == (1, "overflow", "exp")
    assert "mx.nd.exp" in verdict["minimal_script"]
    assert "<h2>Minimal script</h2>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_gpu_report_goes_on_to_the_hosts_card(tmp_path):
    write_nvidia_smi(tmp_path)
    script = "import mxnet as mx\nassert mx.nd.ones(2, mx.gpu()).sum().asscalar() == 2"
    report = f"On my GPU the sum is wrong, and this assertion fails.\n\n```python\n{script}\n```"
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    done = repro("-", "--markdown", text=report, PATH=path, CUDA_VISIBLE_DEVICES="0", REPRO_GPU_PYTHONS="")
    assert done.returncode == 0 and done.stdout.startswith("### Needs a GPU")
    assert f"The run on `{CARD_NAME}` gave no result. No interpreter in `REPRO_GPU_PYTHONS`" in done.stdout


def test_a_page_that_cannot_be_written_is_refused_before_any_work(tmp_path):
    done = repro("-", "--html", str(tmp_path / "missing" / "report.html"))
    assert (done.returncode, done.stdout) == (2, "") and done.stderr.endswith("there is no such folder\n")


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
