"""Reads what a run writes, up to its limits. Nothing read here is trusted."""

import json
import os
from contextlib import suppress

from pydantic import JsonValue

END_MARK = b"\nfinished\n"  # the fork server writes it after the last record
MAX_DEPTH = 64  # far below what validation and serialisation can follow
CHUNK_BYTES = 1 << 16


class Stream:
    def __init__(self, name: str, limit_kb: int) -> None:
        self.excess = f"more than {limit_kb} KB of {name}"
        self.fd, self.far_end = os.pipe()
        self.data = bytearray()
        self.overflowed = False
        self._limit = limit_kb * 1024
        os.set_blocking(self.fd, False)

    def drain(self) -> bool:
        """Takes what is there. False once there is no reason to read again."""
        with suppress(BlockingIOError):
            while not self.overflowed and (chunk := os.read(self.fd, CHUNK_BYTES)):
                self.data += chunk
                self.overflowed = len(self.data) > self._limit
            del self.data[self._limit :]
            return False
        return True

    def text(self) -> str:
        return self.data.decode(errors="replace")


def parse_records(data: bytes | bytearray) -> tuple[dict[str, JsonValue], ...]:
    """Skips what is not a whole JSON object, such as a line that a kill cut short."""
    records = []
    for line in data.split(b"\n"):
        if line.startswith(b"{"):
            with suppress(ValueError, RecursionError):
                record = json.loads(line.decode())
                if line.count(b"{") + line.count(b"[") > MAX_DEPTH and _is_too_deep(record):
                    continue
                if b"\\ud" in line.lower():  # a lone surrogate could not be stored or posted
                    record = json.loads(json.dumps(record, ensure_ascii=False).encode(errors="replace"))
                records.append(record)
    return tuple(records)


def _is_too_deep(record: JsonValue) -> bool:
    level = [record]
    for _ in range(MAX_DEPTH):
        level = [
            item
            for value in level
            if isinstance(value, dict | list)
            for item in (value.values() if isinstance(value, dict) else value)
        ]
        if not level:
            return False
    return True
