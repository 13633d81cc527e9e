"""Connections to Redis, which neither hang nor trust an unknown server."""

import ssl
from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from bot.settings import SettingsError
from workers.settings import QueueSettings

WORKER_TIMEOUT_SECONDS = 5
TLS_FILES = {"ssl_ca_certs": "ca.pem", "ssl_certfile": "cert.pem", "ssl_keyfile": "key.pem"}


def connect(settings: QueueSettings, timeout: float = WORKER_TIMEOUT_SECONDS) -> Any:
    """Any, because redis-py types each reply as possibly awaitable."""
    try:
        return Redis.from_url(
            settings.redis_url.get_secret_value(),
            decode_responses=True,
            socket_timeout=timeout,
            socket_connect_timeout=timeout,
            retry=Retry(NoBackoff(), 0),
            **tls_options(settings),
        )
    except ValueError:
        raise SettingsError("REDIS_URL: not a redis:// or rediss:// URL") from None


def tls_options(settings: QueueSettings) -> dict[str, Any]:
    """Always explicit, since Celery would otherwise accept any certificate."""
    if not settings.redis_url.get_secret_value().startswith("rediss://"):
        return {}
    options: dict[str, Any] = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    if folder := settings.repro_redis_tls_dir:
        for option, name in TLS_FILES.items():
            try:
                (folder / name).read_bytes()
            except OSError as error:
                raise SettingsError(f"REPRO_REDIS_TLS_DIR: cannot read {name} ({error.strerror})") from None
            options[option] = str(folder / name)
    return options
