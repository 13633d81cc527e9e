import math
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from repro.sandbox.local import LocalRunner
from repro.sandbox.protocol import Ending
from repro.sandbox.selftest import host_environment
from repro.sandbox.warden.meter import MAX_THREADS
from tests.sandbox.support import LINGER, is_running, lingering_pids, printed, raised, request, wait_for

PARENT = "import os; print(os.getppid())"


def test_output_is_captured_below_python(runner):
    result = runner.run(request("import ctypes, os; ctypes.CDLL(None).printf(b'from C'); os.write(2, b'bad \\xff')"))
    assert (result.ending, result.stdout, result.stderr) == (Ending.FINISHED, "from C", "bad \ufffd")
    assert result.seconds > 0
    assert result.peak_mb > 1


@pytest.mark.parametrize(
    ("script", "detail"),
    [
        ("import ctypes; ctypes.string_at(1)", "SIGSEGV"),
        ("import os; os.abort()", "SIGABRT"),
        ("import os; os._exit(3)", "exit status 3"),
        ("import os; os._exit(0)", "exit status 0"),
    ],
)
def test_a_crash_is_named(runner, script, detail):
    result = runner.run(request(script))
    assert (result.ending, result.detail) == (Ending.CRASHED, detail)


def test_exit_hooks_and_threads_cannot_hang_a_run(runner):
    script = """
        import atexit, threading, time
        atexit.register(time.sleep, 60)
        threading.Thread(target=time.sleep, args=[60]).start()
        print('done')
    """
    assert printed(runner, script, limits={"seconds": 30}) == "done"


def test_threads_are_bounded(runner):
    script = f"""
        import _thread, time
        _thread.stack_size(1 << 16)
        for _ in range({MAX_THREADS}):
            _thread.start_new_thread(time.sleep, (30,))
        time.sleep(30)
    """
    result = runner.run(request(script))
    assert (result.ending, result.detail) == (Ending.PROCESSES, f"more than {MAX_THREADS} threads")


def test_the_environment_is_fresh(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "canary")
    with LocalRunner() as runner:
        shown = printed(runner, "import os; print(os.environ, open('/proc/self/environ').read())", variables={"A": "b"})
    assert "canary" not in shown
    assert "'A': 'b'" in shown


def test_each_run_starts_clean_with_its_files(runner, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "input").write_text("given")
    (tmp_path / "data" / "input").chmod(0o444)
    (tmp_path / "helper.py").write_text("VALUE = 5")
    script = """
        import os, sys, tempfile, helper
        assert os.getcwd() == os.environ['HOME'] == os.environ['TMPDIR'] == tempfile.gettempdir()
        print(sorted(set(os.listdir()) - {'script.py'}), open('data/input').read(), helper.VALUE, hasattr(sys, 'left'))
        sys.left = open('left', 'w'), open('data/input', 'w').write('changed')
    """
    for _ in range(2):
        assert printed(runner, script, files=tmp_path) == "['data', 'helper.py'] given 5 False"


def test_a_link_among_the_files_reaches_nothing(runner, tmp_path):
    (tmp_path / "key").write_text("canary")
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "link").symlink_to(tmp_path / "key")
    assert raised(runner.run(request("open('link')", files=tmp_path / "files"))) == "PermissionError"


def test_one_parent_serves_each_way_of_loading(runner):
    settings = [{"WAY": str(n % 2)} for n in range(16)]
    with ThreadPoolExecutor(4) as pool:
        parents = list(pool.map(lambda variables: printed(runner, PARENT, variables=variables), settings))
    assert len(set(parents[::2])) == len(set(parents[1::2])) == 1
    assert parents[0] != parents[1]


def test_runs_in_flight_are_apart(tmp_path):
    with ThreadPoolExecutor() as pool, LocalRunner(scratch=tmp_path, max_abi=1) as runner:
        first = pool.submit(runner.run, request(LINGER, one_core=True))
        pid, parent, _ = lingering_pids(tmp_path)
        assert printed(runner, PARENT) == str(parent)
        for attempt in (f"os.kill({pid}, 9)", f"open('{psutil.Process(pid).cwd()}/pids')"):
            assert raised(runner.run(request("import os; " + attempt))) == "PermissionError"
        core = int(printed(runner, "import os; print(*os.sched_getaffinity(0))", one_core=True))
        assert {core} != os.sched_getaffinity(pid) or len(os.sched_getaffinity(0)) == 1
        assert not first.done()
    assert first.result().ending is Ending.CRASHED
    assert not any(tmp_path.iterdir())


def test_records_keep_special_values_and_survive_a_kill(plain_probe):
    with LocalRunner() as runner:
        script = "import os; emit({'values': [float('nan'), float('-inf'), 0.1]}); os.kill(os.getpid(), 9)"
        result = runner.run(request(script))
        flood = runner.run(request("while True: emit({'n': 1})", limits={"records_kb": 1}))
    [(nan, *others)] = [record["values"] for record in result.records]
    assert math.isnan(nan)
    assert (others, result.detail) == ([-math.inf, 0.1], "SIGKILL")
    assert (flood.ending, flood.detail, len(flood.records)) == (Ending.OUTPUT, "more than 1 KB of records", 128)


def test_a_large_task_arrives(runner):
    assert printed(runner, f"print(len('{'x' * 2_000_000}'))") == "2000000"


def loading(tmp_path, source):
    """Request fields that make the parent import this source."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "framework.py").write_text(source)
    return {"preload": ("framework",), "models": tmp_path / "site", "variables": {"PYTHONPATH": str(tmp_path / "site")}}


def test_the_import_is_confined_and_its_failure_is_shown(plain_probe, tmp_path):
    (tmp_path / "key").write_text("canary")
    with LocalRunner() as runner:
        result = runner.run(request("pass", **loading(tmp_path, f"open({str(tmp_path / 'key')!r})")))
    assert result.ending is Ending.NO_START
    assert "PermissionError" in result.stderr


def test_the_import_cannot_read_the_variables_of_another_process(plain_probe, tmp_path):
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE) as other, LocalRunner(max_abi=1) as runner:
        result = runner.run(request("pass", **loading(tmp_path, f"open('/proc/{other.pid}/environ')")))
    assert "PermissionError" in result.stderr


def test_threads_that_a_fork_handler_starts_are_confined_and_pinned(plain_probe, tmp_path):
    framework = """if True:
        import os, tempfile, threading
        os.environ['CACHE'] = tempfile.gettempdir() + '/cache'
        home, seen = os.getcwd(), []
        def look():
            try:
                os.listdir(home)
            except PermissionError:
                seen.append(len(os.sched_getaffinity(0)))
        def start():
            thread = threading.Thread(target=look)
            thread.start()
            thread.join()
        os.register_at_fork(after_in_child=start)
    """
    script = "import framework, os; print(framework.seen, os.path.relpath(os.environ['CACHE']))"
    with LocalRunner() as runner:
        assert printed(runner, script, one_core=True, **loading(tmp_path, framework)) == "[1] cache"


def test_a_parent_cannot_steer_the_clean_up(plain_probe, tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept" / "file").touch()
    framework = f"""if True:
        import os, time
        while not (others := set(os.listdir('..')) - {{'import'}}):
            time.sleep(0.01)
        folder = '../' + others.pop()
        os.rmdir(folder)
        os.symlink({str(tmp_path / "kept")!r}, folder)
    """
    with LocalRunner() as runner:
        result = runner.run(request("open('file')", **loading(tmp_path, framework)))
    assert "PermissionError" in result.stderr
    assert (tmp_path / "kept" / "file").exists()


def test_a_fork_compiles_none_of_the_probe(plain_probe):
    (plain_probe / "late.py").write_text("VALUE = 5")
    script = """
        import sys
        events = []
        sys.addaudithook(lambda event, _: events.append(event))
        import probe.late
        print(probe.late.VALUE, 'compile' in events)
    """
    with LocalRunner() as runner:
        assert printed(runner, script) == "5 False"


def test_what_is_missing_is_named(runner, tmp_path):
    missing = tmp_path / "missing"
    result = runner.run(request("pass", environment=host_environment().model_copy(update={"python": missing})))
    assert result.ending is Ending.NO_START
    assert str(missing) in result.stderr
    result = runner.run(request("pass", files=missing))
    assert result.ending is Ending.NO_START
    assert str(missing) in result.detail


def test_a_request_for_the_gpu_is_still_confined(runner):
    assert raised(runner.run(request("import os; os.listdir('/dev')", gpu=True))) == "PermissionError"


def test_a_parent_that_died_while_idle_is_replaced(runner):
    parent = int(printed(runner, PARENT))
    os.kill(parent, signal.SIGKILL)
    wait_for(lambda: not is_running(parent))
    assert int(printed(runner, PARENT)) != parent


@pytest.mark.parametrize("victim", ["fork server", "warden"])
def test_a_death_above_a_run_ends_it_and_the_next_works(tmp_path, victim):
    with ThreadPoolExecutor() as pool, LocalRunner(scratch=tmp_path) as runner:
        running = pool.submit(runner.run, request(LINGER))
        pids = lingering_pids(tmp_path)
        os.kill(pids[1] if victim == "fork server" else psutil.Process(pids[1]).ppid(), signal.SIGKILL)
        assert running.result().ending is Ending.CRASHED
        assert victim in running.result().detail
        wait_for(lambda: not any(map(is_running, pids)))
        assert printed(runner, "print(1)") == "1"
    assert not any(tmp_path.iterdir())


def test_nothing_outlives_a_killed_worker(tmp_path, pytestconfig):
    worker = f"""if True:
        from repro.sandbox.local import LocalRunner
        from tests.sandbox.support import LINGER, request
        LocalRunner(scratch={str(tmp_path)!r}).run(request(LINGER))
    """
    with subprocess.Popen([sys.executable, "-c", worker], cwd=pytestconfig.rootpath, process_group=0) as process:
        try:
            pids = lingering_pids(tmp_path)
            pids.append(psutil.Process(pids[1]).ppid())
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, pids)))
    assert not any(tmp_path.iterdir())


def test_runs_leak_no_descriptor(runner):
    warden = psutil.Process(int(printed(runner, PARENT))).parent()
    watched = [psutil.Process(), warden, *warden.children()]
    before = sum(process.num_fds() for process in watched)
    for _ in range(10):
        printed(runner, "pass")
    wait_for(lambda: sum(process.num_fds() for process in watched) <= before)


def test_a_closed_runner_starts_nothing():
    runner = LocalRunner()
    runner.close()
    with pytest.raises(RuntimeError, match="closed"):
        runner.run(request("pass"))
