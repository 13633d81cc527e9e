"""Redis, set up to lose nothing. `repro serve` starts a private one; `python -m workers.redis_server` is compose's."""

import os
import re
import secrets
import shutil
import socket
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from bot.settings import SettingsError, StorageSettings
from workers.settings import RedisServerSettings

PORT, TLS_PORT = 6379, 6380
_PASSWORD = re.compile(r"[A-Za-z0-9_-]{16,}")  # it stands in a URL and in a configuration file
_DURABLE = ("appendonly yes", "appendfsync always", 'save ""', "maxmemory-policy noeviction", "loglevel warning")


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def private_directory() -> Path:
    return StorageSettings.load().repro_data_dir / "redis"


@dataclass(frozen=True)
class PrivateRedis:
    """On loopback and behind a password. It syncs each write, so a stored job survives a crash."""

    directory: Path
    port: int = field(default_factory=find_free_port)
    password: str = field(default_factory=lambda: secrets.token_hex(24), repr=False)
    extra: tuple[str, ...] = ()  # more lines of configuration

    @classmethod
    def find(cls, directory: Path) -> "PrivateRedis | None":
        """The one that was last prepared in this folder."""
        try:
            lines = dict(line.split(" ", 1) for line in (directory / "redis.conf").read_text().splitlines())
            return cls(directory, int(lines["port"]), lines["requirepass"])
        except (OSError, ValueError, KeyError):
            return None

    @property
    def url(self) -> str:
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def prepare(self) -> list[str]:
        """Write the configuration, and return the command that starts the server."""
        lines = ["bind 127.0.0.1", f"port {self.port}", f"requirepass {self.password}", *self.extra]
        return _prepare(self.directory, self.directory / "redis.conf", lines)


def tls_lines(folder: Path, port: int) -> tuple[str, ...]:
    """A client must show a certificate from the same authority, as well as the password."""
    files = {"tls-ca-cert-file": "ca.pem", "tls-cert-file": "cert.pem", "tls-key-file": "key.pem"}
    return (f"tls-port {port}", "tls-auth-clients yes", *(f'{key} "{folder / name}"' for key, name in files.items()))


def _prepare(directory: Path, configuration: Path, lines: list[str]) -> list[str]:
    search_path = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    program = shutil.which("redis-server", path=search_path)
    if program is None:
        raise SettingsError("redis-server was not found: install it, run `make redis`, or set REDIS_URL")
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    configuration.touch(mode=0o600)
    configuration.write_text("\n".join([*lines, *_DURABLE]) + "\n")
    return [program, str(configuration.resolve()), "--dir", str(directory.resolve())]


def main() -> None:
    try:
        settings = RedisServerSettings.load()
        password = settings.redis_password.get_secret_value()
        if not _PASSWORD.fullmatch(password):
            raise SettingsError("REDIS_PASSWORD: use 16 or more letters and digits, as from `openssl rand -hex 24`")
        lines = [f"port {PORT}", f"requirepass {password}", f"maxmemory {settings.repro_redis_mb}mb"]
        if settings.repro_redis_tls_dir:
            lines += tls_lines(settings.repro_redis_tls_dir, TLS_PORT)
        command = _prepare(private_directory(), Path(tempfile.gettempdir(), "redis.conf"), lines)
    except SettingsError as error:
        sys.exit(f"Redis cannot start. {error}")
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
