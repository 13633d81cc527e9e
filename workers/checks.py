"""The checks of `repro doctor`. Each failure says how to mend it, and none stops the others."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from kombu.exceptions import KombuError
from pydantic import ValidationError
from redis import AuthenticationError, RedisError, ResponseError

from bot.diagnostics import Finding, Status, check_github
from bot.settings import GitHubSettings, SettingsError, WebhookSettings
from repro.environments.environment import EnvironmentUnavailableError
from repro.environments.settings import load_settings
from repro.hardware.builds import SETTING as GPU_BUILDS
from repro.hardware.card import Card, visible_card
from repro.sandbox.opening import open_runner
from repro.sandbox.protocol import SandboxUnavailableError
from repro.sandbox.remote import check_runner
from repro.sandbox.selftest import check_sandbox
from workers.asking import ask
from workers.job import GPU_QUEUE, QUEUES, Stage
from workers.operating import find_store
from workers.settings import QueueSettings
from workers.store import JobStore

REDIS_SETTINGS = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
_MEND_SETTING = "Set it in the environment or in .env; .env.example explains each setting."
_START_SERVICE = "Start the service with `repro serve` or `docker compose up -d`, and read its log."


def run_checks(*, with_github: bool, seconds: float) -> Iterator[Finding]:
    """`seconds` is the time allowed for a queue's round trip."""
    checks: list[tuple[str, Callable[[], Iterator[Finding]]]] = [
        ("Redis", partial(_check_service, seconds)),
        ("environments", _check_environments),
        ("sandbox", _check_sandbox),
        ("GPU", _check_gpu),
    ]
    if with_github:
        checks[:0] = [("settings", _check_webhook), ("credentials", lambda: check_github(GitHubSettings.load()))]
    for name, check in checks:
        try:
            yield from check()
        except (SettingsError, EnvironmentUnavailableError) as error:
            yield Finding(name, Status.FAILED, str(error), _MEND_SETTING)


def _check_webhook() -> Iterator[Finding]:
    if served := WebhookSettings.load().repro_repositories:
        yield Finding("settings", Status.OK, f"serving {served}")
    else:
        remedy = "List the owners or repositories in REPRO_REPOSITORIES."
        yield Finding("settings", Status.WARNING, "whoever installs the App is served", remedy)


def _check_service(seconds: float) -> Iterator[Finding]:
    store = find_store()
    try:
        yield _check_redis(store)
        with ThreadPoolExecutor() as pool:
            yield from pool.map(partial(_check_queue, store, seconds), QUEUES)
    except AuthenticationError:
        yield Finding("Redis", Status.FAILED, "the password was refused", "Correct it in REDIS_URL or REDIS_PASSWORD.")
    except (RedisError, KombuError) as error:
        yield Finding("Redis", Status.FAILED, str(error), f"{_START_SERVICE} Check REDIS_URL and any certificates.")


def _check_redis(store: JobStore) -> Finding:
    version = store.redis.info("server")["redis_version"]
    try:
        actual = {name: store.redis.config_get(name).get(name) for name in REDIS_SETTINGS}
    except ResponseError:
        actual = {}
    wrong = ", ".join(f"{name} {value}" for name, value in REDIS_SETTINGS.items() if actual.get(name) != value)
    if not actual:
        return Finding("Redis", Status.WARNING, "it does not show its configuration", f"Make sure of: {wrong}.")
    if wrong:
        return Finding("Redis", Status.FAILED, "as configured, it can lose accepted jobs", f"Set: {wrong}.")
    return Finding("Redis", Status.OK, f"{version}, syncing each write; the queue is {store.fullness():.0%} full")


def _check_queue(store: JobStore, seconds: float, queue: str) -> Finding:
    name = f"queue {queue}"
    if not store.board.has_worker(queue):
        if queue == GPU_QUEUE:
            return Finding(name, Status.OK, "no worker, so GPU arithmetic is emulated")
        return Finding(name, Status.FAILED, "no worker is taking jobs", _START_SERVICE)
    if host := ask(store, queue, Stage.PING, seconds=seconds):
        card = read_card(store) if queue == GPU_QUEUE else None
        return Finding(name, Status.OK, f"round trip through {host}" + (f", with {card.name}" if card else ""))
    if store.count_unfinished(queue) and store.board.has_worker(queue):
        detail = f"its workers are busy, with {store.count_unfinished(queue)} jobs in hand"
        return Finding(name, Status.WARNING, detail, "If that lasts, see `repro jobs`, and add a worker.")
    return Finding(name, Status.FAILED, f"no answer within {seconds:g} s", "Restart its worker, and read its log.")


def read_card(store: JobStore) -> Card | None:
    """The card that a live GPU worker advertises."""
    try:
        return Card.model_validate_json(store.board.read_worker(GPU_QUEUE) or "")
    except ValidationError:
        return None


def _check_environments() -> Iterator[Finding]:
    yield Finding("environments", Status.OK, f"cached in {load_settings().cache}")


def _check_sandbox() -> Iterator[Finding]:
    socket = QueueSettings.load().repro_runner_socket
    try:
        if socket:
            yield Finding("sandbox", Status.OK, f"the runner is {'busy' if check_runner(socket) else 'idle'}")
        else:
            check_sandbox()
            yield Finding("sandbox", Status.OK, "a canary stayed confined")
    except SandboxUnavailableError as error:
        remedy = "Start the runner, and read its log." if socket else "docs/security.md lists what the host needs."
        yield Finding("sandbox", Status.FAILED, str(error), remedy)


def _check_gpu() -> Iterator[Finding]:
    card = visible_card()
    if card is None:
        if Path("/dev/nvidiactl").exists():
            remedy = "Put a working nvidia-smi on PATH, and check CUDA_VISIBLE_DEVICES."
            yield Finding("GPU", Status.WARNING, "a driver is loaded, but no card is visible", remedy)
        else:
            yield Finding("GPU", Status.OK, "none here, and none is needed")
        return
    from repro.hardware.probes import known_answers

    yield Finding("GPU", Status.OK, "{}, capability {}.{}, driver {}".format(card.name, *card.capability, card.driver))
    try:
        with open_runner(QueueSettings.load().repro_runner_socket) as runner:
            answers = known_answers(card, runner)
    except (SandboxUnavailableError, EnvironmentUnavailableError) as error:
        remedy = f"The runner needs the card too, and the builds in {GPU_BUILDS} at the same paths."
        yield Finding("GPU probes", Status.FAILED, str(error), remedy)
        return
    if not answers:
        remedy = f"Install the frameworks' CUDA builds, and list their interpreters in {GPU_BUILDS}."
        yield Finding("GPU probes", Status.WARNING, "no CUDA build of a framework with a probe was found", remedy)
    for probe, hardware, emulation in answers:
        if hardware == emulation:
            yield Finding(probe, Status.OK, f"{hardware}, on the card and in emulation")
        else:
            remedy = "Trust the hardware rows over the emulated ones for this card, and report the difference."
            yield Finding(probe, Status.WARNING, f"{hardware} on the card, {emulation} in emulation", remedy)
