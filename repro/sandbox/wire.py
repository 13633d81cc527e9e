"""Messages between a worker and the runner service: one JSON object a line, with NaN and inf kept as numbers.

A connection opens with {"version", "want": "health" or "job"} and is answered with {"busy"} or {"error"}. A job's
answer comes when its turn does. Then each {"id", "request"} is answered, in any order, by {"id", "result" or "error"}.
"""

import json
import socket
import threading
from contextlib import suppress
from typing import Any

VERSION = 1
MAX_MESSAGE_BYTES = 384 << 20  # room for a wheel that a build sends back


class Channel:
    """Any thread may send. One thread receives."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._reader = connection.makefile("rb")
        self._sending = threading.Lock()

    def send(self, **message: object) -> None:
        line = json.dumps(message, default=str).encode() + b"\n"  # paths are the only other type
        with self._sending:
            self.connection.sendall(line)

    def receive(self) -> dict[str, Any]:
        """Raises an OSError at the end, and a ValueError for anything but a message."""
        line = self._reader.readline(MAX_MESSAGE_BYTES)
        if not line.endswith(b"\n"):
            raise ConnectionError("the connection closed" if len(line) < MAX_MESSAGE_BYTES else "a message is too long")
        try:
            message = json.loads(line)
        except RecursionError:
            message = None
        if not isinstance(message, dict):
            raise ValueError("a message is not a JSON object")
        return message

    def hang_up(self) -> None:
        """Wakes every thread that is blocked on the channel."""
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        self._reader.close()
        self.connection.close()
