import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from typer.testing import CliRunner

from cli import envs
from repro.environments.cache import Cache
from repro.environments.provide import environment_for
from tests.environments.shelf import report, run
from tests.support.service import REPRO

# Stops once the packages are installed and before the manifest is written.
STALLED_BUILD = """
import time
from repro.environments import cache, provide
from tests.environments.shelf import report
cache.write_record = lambda *arguments, **fields: (print("installed", flush=True), time.sleep(60))
provide.environment_for(report("numpy", "2.4.6"))
"""


def leave_unused(environment, since=0):
    os.utime(environment.python.parents[1] / "reprobot.json", (since, since))


def test_concurrent_requests_share_one_build(shelf, index):
    def build_and_mark(number):
        folder = environment_for(report("numpy", "2.4.6")).python.parent
        (folder / f"mark{number}").touch()  # a second build would wipe it
        return folder

    with ThreadPoolExecutor(4) as pool:
        (folder,) = set(pool.map(build_and_mark, range(4)))
    assert len(list(folder.glob("mark*"))) == 4


def test_a_build_in_progress_is_left_alone_and_a_killed_one_is_redone(shelf, pytestconfig):
    command = [sys.executable, "-c", STALLED_BUILD]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=pytestconfig.rootpath) as builder:
        try:
            assert builder.stdout.readline() == b"installed\n"
            Cache(shelf.cache).prune(0, even_in_use=True)
            next(shelf.cache.glob("environments/*/lib/*/site-packages/numpy/__init__.py")).write_text("torn(")
        finally:
            builder.send_signal(signal.SIGKILL)
    assert Cache(shelf.cache).entries() == []
    assert run(environment_for(report("numpy", "2.4.6")), "import numpy; print(numpy.__version__)") == "2.4.6"
    assert not list(shelf.cache.glob("scratch/*"))


def test_the_bound_evicts_the_least_recently_used_and_none_in_use(shelf, monkeypatch):
    shelf.add("numpy", "2.0.0", "2.1.0", "2.2.0", "2.3.0", padding=1_000_000)
    monkeypatch.setenv("REPRO_CACHE_MB", "0")
    renewed, oldest, older = (environment_for(report("numpy", version)) for version in ("2.0.0", "2.1.0", "2.2.0"))
    assert len(shelf.built()) == 3
    for since, environment in enumerate([renewed, oldest, older]):
        leave_unused(environment, since)
    environment_for(report("numpy", "2.0.0"))
    monkeypatch.setenv("REPRO_CACHE_MB", "3.6")
    environment_for(report("numpy", "2.3.0"))
    assert [name.split("-")[1] for name in shelf.built()] == ["2.0.0", "2.2.0", "2.3.0"]


def test_damaged_records_and_a_lost_interpreter_are_rebuilt(shelf):
    first = environment_for(report("numpy", "2.4.6"))
    first.python.unlink()
    assert environment_for(report("numpy", "2.4.6")).python.exists()
    for record in shelf.cache.rglob("*.json"):
        record.write_text("{")
    assert environment_for(report("numpy", "2.4.6")) == first


def test_the_command_finds_the_services_cache_in_the_env_file(tmp_path):
    (tmp_path / ".env").write_text(f"REPRO_CACHE_DIR={tmp_path}/cache\n")
    listed = subprocess.check_output([REPRO, "envs"], cwd=tmp_path, env={"HOME": str(tmp_path)}, text=True)
    assert listed.startswith(f"0 in {tmp_path}/cache:")


def test_the_command_builds_lists_and_prunes(shelf, monkeypatch):
    monkeypatch.chdir(shelf.folder)  # away from any real .env

    def repro_envs(*arguments):
        return CliRunner().invoke(envs.app, arguments)

    assert repro_envs().output.startswith("0 in")
    assert "standing in for 1.23.0" in repro_envs("build", "numpy==1.23.0", "numpy").output
    assert "numpy-2.4.6-py3" in repro_envs("list").output
    (shelf.cache / "environments" / "left-by-a-kill").mkdir()
    leave_unused(environment_for(report("numpy", "2.4.6")))
    assert "Removed numpy-2.4.6" in repro_envs("prune").output
    assert len(shelf.built()) == 1
    assert "0 kept" in repro_envs("prune", "--force").output
    refused = repro_envs("build", "stranger")
    assert (refused.exit_code, "one of" in refused.output) == (2, True)
