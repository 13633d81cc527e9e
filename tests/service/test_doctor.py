"""`repro doctor` on installations with a fault. A sound one is in test_operation.py."""

import os
from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from cli.main import app
from repro.environments.provide import environment_for
from repro.intake.report import Report
from tests.hardware.test_confirm import PlayedCard
from tests.support.app_hooks import HookedGitHub
from tests.support.deliveries import SECRET
from tests.support.nvidia import write_nvidia_smi


@pytest.fixture
def github():
    with HookedGitHub() as server:
        yield server


@pytest.fixture
def doctor(github, redis_server, tmp_path, monkeypatch):
    """Gives the text of each finding that is not `ok`, by name."""
    monkeypatch.chdir(tmp_path)
    unset = dict.fromkeys(name for name in os.environ if name.startswith(("GITHUB_", "REDIS_")))
    sound = github.app_settings(tmp_path) | {
        "CUDA_VISIBLE_DEVICES": "-1",
        "GITHUB_WEBHOOK_SECRET": SECRET,
        "REDIS_URL": redis_server.url,
        "REPRO_DATA_DIR": str(tmp_path),
        "REPRO_REPOSITORIES": "acme",
    }

    def run(**settings):
        done = CliRunner().invoke(app, ["doctor", "--seconds", "0.2"], env=unset | sound | settings)
        assert done.exit_code == 1 and isinstance(done.exception, SystemExit), done.exception
        assert SECRET not in done.output and redis_server.password not in done.output
        lines = done.output.splitlines()
        faults = {line[9:].partition(":")[0]: n for n, line in enumerate(lines) if line.startswith(("failed", "warn"))}
        assert all(lines[n + 1].startswith(" ") for n in faults.values()), "each fault has its remedy"
        return {name: lines[n] + lines[n + 1] for name, n in faults.items()}

    return run


def test_missing_settings_are_named_and_the_other_checks_still_run(doctor, tmp_path):
    unset = dict.fromkeys(("GITHUB_WEBHOOK_SECRET", "GITHUB_APP_ID", "REDIS_URL"))
    faults = doctor(**unset, REPRO_RUNNER_SOCKET=str(tmp_path / "none.sock"), REPRO_CACHE_MB="much")
    assert "GITHUB_WEBHOOK_SECRET: not set" in faults["settings"]
    assert "GITHUB_APP_ID" in faults["credentials"]
    assert "REDIS_URL is not set" in faults["Redis"]
    assert "REPRO_CACHE_MB" in faults["environments"]
    assert "No runner answers" in faults["sandbox"]


def test_wrong_credentials(doctor, redis_server):
    faults = doctor(GITHUB_APP_ID="1", REDIS_URL=redis_server.url.replace(redis_server.password, "wrong"))
    assert "401" in faults["credentials"]
    assert "password was refused" in faults["Redis"]
    assert "401" in doctor(GITHUB_APP_ID=None, GITHUB_PRIVATE_KEY_FILE=None, GITHUB_TOKEN="revoked")["credentials"]


def test_missing_grants_and_a_wrong_webhook_secret(doctor, github):
    github.grant["permissions"]["issues"] = "read"
    github.grant["events"].remove("issue_comment")
    github.record("refused", 401)
    faults = doctor()
    assert "lacks issues: write, the issue_comment event" in faults["App permissions"]
    assert "must accept" in faults["installation on acme"]
    assert "GITHUB_WEBHOOK_SECRET" in faults["webhook"]


def test_a_gpu_host_is_told_of_missing_builds_and_where_its_card_departs_from_emulation(
    doctor, runner, tmp_path, monkeypatch
):
    monkeypatch.setattr("workers.checks.open_runner", lambda _: nullcontext(PlayedCard(runner, "float16")))
    host = {"CUDA_VISIBLE_DEVICES": "0", "PATH": f"{write_nvidia_smi(tmp_path).parent}{os.pathsep}{os.environ['PATH']}"}
    assert "REPRO_GPU_PYTHONS" in doctor(**host, REPRO_GPU_PYTHONS=None)["GPU probes"]
    build = environment_for(Report(numerical=True, framework="mxnet"), release="1.9.1")
    faults = doctor(**host, REPRO_GPU_PYTHONS=str(build.python))
    assert "float16 on the card, tf32 in emulation" in faults["mxnet Convolution"]


def test_a_forgetful_redis_and_workers_that_are_absent_or_deaf(doctor, redis_server, store):
    store.board.note_worker("cpu")
    redis_server.client.config_set("maxmemory-policy", "allkeys-lru")
    try:
        faults = doctor()
    finally:
        redis_server.client.config_set("maxmemory-policy", "noeviction")
    assert "maxmemory-policy noeviction" in faults["Redis"]
    assert "no worker" in faults["queue github"]
    assert "no answer" in faults["queue cpu"]
    assert "queue gpu" not in faults
    assert store.count_unfinished("cpu") == 0
