import json
import math
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from typer.testing import CliRunner

from cli.main import app
from repro.sandbox.local import LocalRunner
from repro.sandbox.opening import open_runner
from repro.sandbox.protocol import SandboxUnavailableError
from repro.sandbox.remote import RemoteRunner, check_runner
from repro.sandbox.service import RunnerService
from tests.sandbox.support import LINGER, is_running, lingering_pids, printed, raised, request, wait_for

PARENT = "import os; print(os.getppid())"


@contextmanager
def serving(folder, **options):
    with RunnerService(folder / "socket", scratch=folder, **options) as service:
        threading.Thread(target=service.serve_forever, args=[0.01]).start()
        try:
            yield folder / "socket"
        finally:
            service.shutdown()


@pytest.fixture
def path(short_tmp):
    with serving(short_tmp) as path:
        yield path


@contextmanager
def command(folder):
    arguments = ["runner", "--socket", folder / "socket", "--scratch", folder]
    with subprocess.Popen(
        [sys.executable, "-c", "from cli.main import main; main()", *arguments], stderr=subprocess.PIPE
    ) as process:
        try:
            assert b"Listening" in process.stderr.readline()
            yield process
        finally:
            process.kill()


def test_the_socket_picks_the_runner(path):
    with open_runner(None) as local, open_runner(path) as remote:
        assert (type(local), type(remote)) == (LocalRunner, RemoteRunner)
        assert printed(local, "print(1)") == printed(remote, "print(1)") == "1"


def test_threads_share_a_job_and_get_their_own_answers(path):
    script = "import os, time; time.sleep({0} % 3 / 50); print({0}, os.getppid())"
    with RemoteRunner(path) as runner, ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda n: printed(runner, script.format(n)).split(), range(12)))
    assert [int(n) for n, _ in answers] == list(range(12))
    assert len({parent for _, parent in answers}) == 1


def test_special_values_cross_in_both_directions(plain_probe, path):
    asked = request("").model_copy(update={"task": {"script": "emit(task)", "values": [math.nan, math.inf, "NaN"]}})
    with RemoteRunner(path) as runner:
        nan, *others = runner.run(asked).records[0]["values"]
    assert math.isnan(nan)
    assert others == [math.inf, "NaN"]


def test_jobs_take_turns_and_leave_nothing(path):
    assert check_runner(path) is False
    with RemoteRunner(path) as first, RemoteRunner(path) as second, ThreadPoolExecutor() as pool:
        parent = printed(first, PARENT)
        [scratch] = path.parent.glob("repro-run-*")
        waiting = pool.submit(printed, second, PARENT)
        with pytest.raises(SandboxUnavailableError, match="not free"):
            RemoteRunner(path, turn_seconds=0.2).run(request("pass"))
        assert check_runner(path) is True
        assert not waiting.done()
        first.close()
        assert waiting.result() != parent
        assert not is_running(int(parent))
        assert not scratch.exists()


def test_a_script_cannot_reach_the_socket(path):
    with RemoteRunner(path) as runner:
        for attempt in ("socket.socket(socket.AF_UNIX).connect", "socket.socketpair()[0].connect", "os.unlink"):
            assert raised(runner.run(request(f"import os, socket; {attempt}({str(path)!r})"))) == "PermissionError"


def test_a_worker_that_dies_takes_its_runs_with_it(path, pytestconfig):
    worker = f"""if True:
        from repro.sandbox.remote import RemoteRunner
        from tests.sandbox.support import LINGER, request
        RemoteRunner({str(path)!r}).run(request(LINGER))
    """
    with subprocess.Popen([sys.executable, "-c", worker], cwd=pytestconfig.rootpath) as process:
        try:
            pids = lingering_pids(path.parent)
        finally:
            process.kill()
    with RemoteRunner(path, turn_seconds=20) as runner:
        assert printed(runner, "print(1)") == "1"
    assert not any(map(is_running, pids))


def test_a_silent_worker_loses_its_turn_and_can_return(short_tmp):
    with serving(short_tmp, silence_seconds=0.2) as path, RemoteRunner(path) as silent:
        assert printed(silent, "import time; time.sleep(0.6); print(1)") == "1"
        with RemoteRunner(path, turn_seconds=20) as other:
            assert printed(other, "print(2)") == "2"
        assert printed(silent, "print(3)") == "3"


@pytest.mark.parametrize(
    ("sent", "error"),
    [
        (b"nonsense\n", "not a request"),
        (b"[]\n", "not a request"),
        (b'{"version": 99, "want": "job"}\n', "version 1"),
        (b'{"version": 1, "want": "job"}\n{"id": 0, "request": {}}\n', "environment"),
    ],
)
def test_bad_input_gets_an_error_and_the_service_goes_on(path, sent, error):
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as answers:
        connection.settimeout(20)
        connection.connect(str(path))
        connection.sendall(sent)
        assert error in next(answer["error"] for answer in map(json.loads, answers) if "error" in answer)
    wait_for(lambda: check_runner(path) is False)


def test_a_lost_runner_is_an_error_and_its_successor_takes_over(short_tmp):
    with RemoteRunner(short_tmp / "socket") as runner, ThreadPoolExecutor() as pool:
        for end, status in ((subprocess.Popen.kill, -9), (subprocess.Popen.terminate, 0)):
            with command(short_tmp) as process:
                running = pool.submit(runner.run, request(LINGER))
                pids = lingering_pids(short_tmp)
                end(process)
                assert process.wait(20) == status
            with pytest.raises(SandboxUnavailableError, match="was lost"):
                running.result()
            wait_for(lambda pids=pids: not any(map(is_running, pids)) and not any(short_tmp.glob("repro-run-*")))
    assert not any(short_tmp.iterdir())


def test_the_command_says_what_is_wrong_in_one_line(path):
    def repro(*arguments):
        result = CliRunner().invoke(app, ["runner", "--socket", *map(str, arguments)])
        [line] = result.output.splitlines()
        return result.exit_code, line

    file = path.with_name("file")
    file.write_text("kept")
    assert repro(path, "--check") == (0, "idle")
    assert repro(path) == (1, f"Another runner already listens on {path}.")
    assert repro(file) == (1, f"Cannot listen on {file}: Address already in use.")
    assert file.read_text() == "kept"
    status, line = repro(path.with_name("none"), "--check")
    assert status == 1
    assert line.startswith("No runner answers")
