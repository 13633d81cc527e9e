"""A private Redis, for a service on one machine."""

import os
import secrets
import shutil
import socket
import sys
from dataclasses import dataclass, field
from pathlib import Path

from bot.settings import SettingsError


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@dataclass(frozen=True)
class PrivateRedis:
    """On loopback and behind a password. It syncs each write, so a stored job survives a crash."""

    directory: Path
    port: int = field(default_factory=find_free_port)
    password: str = field(default_factory=lambda: secrets.token_hex(24), repr=False)

    @property
    def url(self) -> str:
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def prepare(self) -> list[str]:
        """Write the configuration, and return the command that starts the server."""
        search_path = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
        program = shutil.which("redis-server", path=search_path)
        if program is None:
            raise SettingsError("redis-server was not found: install it, run `make redis`, or set REDIS_URL")
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        configuration = self.directory / "redis.conf"
        configuration.touch(mode=0o600)
        lines = [
            "bind 127.0.0.1",
            f"port {self.port}",
            f"requirepass {self.password}",
            "appendonly yes",
            "appendfsync always",
            'save ""',
            "maxmemory-policy noeviction",
            "loglevel warning",
        ]
        configuration.write_text("\n".join(lines) + "\n")
        return [program, str(configuration.resolve()), "--dir", str(self.directory.resolve())]
