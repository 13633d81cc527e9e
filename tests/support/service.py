"""The whole service, started as an operator starts it: `repro serve` with gunicorn, Celery workers and Redis."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import requests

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
    "REPRO_RETRY_SECONDS": "0.1",
    "REPRO_SWEEP_SECONDS": "0.3",
}


def clean_environment(**settings):
    """This process's environment, less any real credentials or Redis."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "REDIS_"))}
    return kept | settings


class Service:
    """Use as a context manager."""

    def __init__(self, github, folder, **settings):
        self.github = github
        self.folder = folder
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        basics = {"GITHUB_WEBHOOK_SECRET": SECRET, "REPRO_DATA_DIR": str(folder / "data")}
        self.environment = clean_environment(**basics | github.app_settings(folder) | QUICK_SETTINGS | settings)

    def __enter__(self):
        with (self.folder / "service.log").open("ab") as log:
            command = [REPRO, "serve", "--port", str(self.port)]
            self.process = subprocess.Popen(command, env=self.environment, cwd=self.folder, stdout=log, stderr=log)
        try:
            wait_until(self._is_ready, 90, self.read_log)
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

    def find_process(self, words):
        """The child of `repro serve` that has these words in its command line."""
        children = psutil.Process(self.process.pid).children()
        return next(child for child in children if words in " ".join(child.cmdline()))

    def deliver(self, payload, **details):
        return requests.post(f"{self.url}/webhook", **make_delivery(payload, **details), timeout=10)

    def say(self, issue, body="/repro", author="maintainer"):
        """Comment on the issue, deliver the event, and return the job's id."""
        response = self.deliver(self.github.comment_event(issue, self.github.comment(issue, body, author)))
        assert response.status_code == 202, response.text
        return response.json()["job"]

    def wait_for(self, job_id):
        wait_until(lambda: self.store.get(job_id).stage is Stage.DONE, JOB_SECONDS, self.read_log)
        return self.store.get(job_id)

    def _is_ready(self):
        assert self.process.poll() is None, self.read_log()
        try:
            workers = requests.get(f"{self.url}/healthz", timeout=5).json().get("workers", {})
        except requests.RequestException:
            return False
        return workers.get("github") and workers.get("cpu")
