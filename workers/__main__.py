"""`python -m workers QUEUE` checks that this process is fit to serve the queue, then serves it."""

import argparse
import os
import sys

from bot.client import Client
from bot.settings import SECRET_VARIABLES, GitHubSettings, SettingsError, WebhookSettings
from repro.sandbox.protocol import SandboxUnavailableError
from repro.sandbox.selftest import check_sandbox
from workers.experiment_stages import ExperimentStages
from workers.github_stages import GitHubStages
from workers.job import GITHUB_QUEUE, QUEUES
from workers.running import Stages
from workers.seal import Sealer
from workers.settings import QueueSettings
from workers.store import JobStore
from workers.worker import run_worker


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m workers", description="Run a reprobot worker.")
    parser.add_argument("queue", choices=QUEUES)
    queue = parser.parse_args().queue
    try:
        store = JobStore(QueueSettings.load())
        stages = _prepare_github(store) if queue == GITHUB_QUEUE else _prepare_experiments(store)
    except (SettingsError, SandboxUnavailableError) as error:
        sys.exit(f"The {queue} worker cannot start. {error}")
    sys.exit(run_worker(store, queue, stages))


def _prepare_github(store: JobStore) -> Stages:
    return GitHubStages(store, Sealer(WebhookSettings.load().github_webhook_secret), Client(GitHubSettings.load()))


def _prepare_experiments(store: JobStore) -> Stages:
    if held := [name for name in SECRET_VARIABLES if os.environ.get(name)]:
        raise SettingsError(f"It handles strangers' code and must hold no GitHub secret: unset {', '.join(held)}.")
    check_sandbox()
    return ExperimentStages(store)


if __name__ == "__main__":
    main()
