"""The whole service, started as an operator starts it: `repro serve` with gunicorn, Celery workers and Redis."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import requests
from redis import RedisError

from tests.support.deliveries import SECRET, make_delivery
from tests.support.waiting import wait_until
from workers.job import Stage
from workers.redis_server import find_free_port
from workers.settings import QueueSettings
from workers.store import JobStore

REPRO = Path(sys.executable).parent / "repro"
JOB_SECONDS = 280  # on a fresh machine, a job first downloads its framework
QUICK_SETTINGS = {
    "REPRO_GITHUB_WRITE_GAP_SECONDS": "0",
    "REPRO_LEASE_SECONDS": "3",
    "REPRO_REDELIVERY_SECONDS": "0",
    "REPRO_RETRY_SECONDS": "0.1",
    "REPRO_SWEEP_SECONDS": "0.3",
}


def clean_environment(**settings):
    """This process's environment, less any real credentials, Redis or GPU."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "REDIS_"))}
    return kept | {"CUDA_VISIBLE_DEVICES": "-1"} | settings


def _command_line(process):
    try:
        return " ".join(process.cmdline())
    except psutil.NoSuchProcess:  # just killed
        return ""


class Service:
    """Use as a context manager."""

    def __init__(self, github, folder, *, quick=True, **settings):
        self.github = github
        self.folder = folder
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        basics = {"GITHUB_WEBHOOK_SECRET": SECRET, "REPRO_DATA_DIR": str(folder / "data")}
        self.environment = clean_environment(
            **basics | github.app_settings(folder) | (QUICK_SETTINGS if quick else {}) | settings
        )

    def __enter__(self):
        with (self.folder / "service.log").open("ab") as log:
            command = [REPRO, "serve", "--port", str(self.port)]
            self.process = subprocess.Popen(command, env=self.environment, cwd=self.folder, stdout=log, stderr=log)
        try:
            wait_until(self.is_ready, 90, self.read_log)
            self.store = JobStore(QueueSettings(redis_url=self.find_process("workers github").environ()["REDIS_URL"]))
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def read_log(self):
        return (self.folder / "service.log").read_text(errors="replace")

    def read_lines(self, **fields):
        """The log's entries that have these values."""
        entries = (json.loads(line) for line in self.read_log().splitlines() if line[:1] + line[-1:] == "{}")
        return [entry for entry in entries if entry.items() >= fields.items()]

    def command(self, *arguments):
        """Run another `repro` command as the service's operator."""
        return subprocess.run(
            [REPRO, *arguments], env=self.environment, cwd=self.folder, capture_output=True, text=True, timeout=120
        )

    def find_process(self, words):
        """The child of `repro serve` that has these words in its command line."""
        return next(child for child in psutil.Process(self.process.pid).children() if words in _command_line(child))

    def deliver(self, payload, **details):
        return requests.post(f"{self.url}/webhook", **make_delivery(payload, **details), timeout=10)

    def say(self, issue, body="/repro", author="maintainer"):
        """Comment on the issue, deliver the event, and return the job's id."""
        response = self.deliver(self.github.comment_event(issue, self.github.comment(issue, body, author)))
        assert response.status_code == 202, response.text
        return response.json()["job"]

    def wait_for(self, job_id):
        def finished():
            with suppress(RedisError):
                job = self.store.get(job_id)
                return job.stage is Stage.DONE and job

        return wait_until(finished, JOB_SECONDS, self.read_log)

    def is_ready(self):
        assert self.process.poll() is None, self.read_log()
        try:
            workers = requests.get(f"{self.url}/healthz", timeout=5).json().get("workers", {})
        except requests.RequestException:
            return False
        return workers.get("github") and workers.get("cpu")
