"""`python -m workers QUEUE` checks that this process is fit to serve the queue, then serves it."""

import argparse
import os
import sys

from bot.settings import SECRET_VARIABLES, GitHubSettings, SettingsError, WebhookSettings
from repro.hardware.card import Card, visible_card
from repro.sandbox.protocol import SandboxUnavailableError
from repro.sandbox.selftest import check_sandbox
from workers.experiment_stages import ExperimentStages
from workers.job import GITHUB_QUEUE, GPU_QUEUE, QUEUES
from workers.logs import start_logging
from workers.running import Stages
from workers.settings import QueueSettings
from workers.store import JobStore
from workers.worker import run_worker


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m workers", description="Run a reprobot worker.")
    parser.add_argument("queue", choices=QUEUES)
    queue = parser.parse_args().queue
    try:
        store = JobStore(QueueSettings.load())
        card = _find_card() if queue == GPU_QUEUE else None
        stages = _prepare_github(store) if queue == GITHUB_QUEUE else _prepare_experiments(store, card)
    except (SettingsError, SandboxUnavailableError) as error:
        sys.exit(f"The {queue} worker cannot start. {error}")
    start_logging(f"{queue}-worker")
    sys.exit(run_worker(store, queue, stages, card.model_dump_json() if card else ""))


def _prepare_github(store: JobStore) -> Stages:
    from bot.client import Client
    from workers.github_stages import GitHubStages
    from workers.seal import Sealer

    client = Client(GitHubSettings.load())
    return GitHubStages(store, Sealer(WebhookSettings.load().github_webhook_secret), client)


def _prepare_experiments(store: JobStore, card: Card | None) -> Stages:
    if held := [name for name in SECRET_VARIABLES if os.environ.get(name)]:
        raise SettingsError(f"It handles strangers' code and must hold no GitHub secret: unset {', '.join(held)}.")
    if store.settings.repro_runner_socket is None:  # a runner service tests its own sandbox
        check_sandbox()
    return ExperimentStages(store, card)


def _find_card() -> Card:
    if card := visible_card():
        return card
    raise SettingsError("nvidia-smi shows no card. In a container, the host needs the NVIDIA Container Toolkit.")


if __name__ == "__main__":
    main()
