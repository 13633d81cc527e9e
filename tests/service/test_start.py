"""A process that is unfit to run says why in one line."""

import subprocess
import sys

from tests.support.service import REPRO, clean_environment


def fail_to_start(command, folder, **settings):
    environment = clean_environment(REPRO_DATA_DIR=str(folder), **settings)
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    return line


def test_the_service_needs_a_webhook_secret(github, tmp_path):
    assert "GITHUB_WEBHOOK_SECRET: not set" in fail_to_start(
        [REPRO, "serve"], tmp_path, **github.app_settings(tmp_path)
    )


def test_an_experiment_worker_refuses_to_hold_a_secret(redis_server, tmp_path):
    command = [sys.executable, "-m", "workers", "cpu"]
    assert "unset GITHUB_TOKEN" in fail_to_start(command, tmp_path, GITHUB_TOKEN="t", REDIS_URL=redis_server.url)


def test_a_gpu_worker_needs_a_card(redis_server, tmp_path):
    settings = {"REDIS_URL": redis_server.url, "REPRO_RUNNER_SOCKET": "runner.sock", "CUDA_VISIBLE_DEVICES": "-1"}
    assert "no card" in fail_to_start([sys.executable, "-m", "workers", "gpu"], tmp_path, **settings)


def test_the_stacks_redis_refuses_a_password_that_would_break_its_url(tmp_path):
    line = fail_to_start([sys.executable, "-m", "workers.redis_server"], tmp_path, REDIS_PASSWORD="p@ss/word" * 3)
    assert "REDIS_PASSWORD" in line and "p@ss" not in line
