"""A worker on another machine, played on loopback."""

import shutil
import subprocess
from pathlib import Path

import pytest
from kombu import pools
from kombu.exceptions import KombuError
from redis import RedisError

from tests.support.redis_server import RedisServer
from workers.broker import make_celery, wake
from workers.redis_server import find_free_port, tls_lines
from workers.settings import QueueSettings
from workers.store import JobStore

MAKE_TLS = Path(__file__).parents[2] / "scripts" / "make-tls"


@pytest.fixture(scope="module")
def settings_with(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("tls"), find_free_port()
    for name in ("ours", "theirs"):
        subprocess.run([MAKE_TLS, "127.0.0.1", folder / name], check=True)
    for name, authority, holder in (("unknown server", "theirs", "ours"), ("unknown client", "ours", "theirs")):
        shutil.copytree(folder / holder / "worker", folder / name)
        shutil.copy(folder / authority / "worker/ca.pem", folder / name)
    with RedisServer(folder / "redis", extra=tls_lines(folder / "ours/server", port)) as server:
        yield lambda certificates, host="127.0.0.1": QueueSettings(
            redis_url=f"rediss://:{server.password}@{host}:{port}/0", repro_redis_tls_dir=folder / certificates
        )


def test_a_worker_with_the_certificates_joins(settings_with):
    settings = settings_with("ours/worker")
    with make_celery(settings) as celery:
        wake(celery, "gpu")
    assert JobStore(settings).count_wake_ups("gpu") == 1


@pytest.mark.parametrize("how", [("unknown server",), ("unknown client",), ("ours/worker", "localhost")])
def test_neither_side_talks_to_a_stranger(settings_with, how):
    pools.reset()  # which would lend out any open connection to the same address
    settings = settings_with(*how)
    with pytest.raises(RedisError):
        JobStore(settings).now()
    with make_celery(settings) as celery, pytest.raises((KombuError, RedisError)):
        wake(celery, "gpu")
