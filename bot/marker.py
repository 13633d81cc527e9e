"""The hidden first line by which the bot knows its comment, and which request it answers."""

import re

_MARKER = re.compile(r"<!-- reprobot v1 order=([\d.]+) -->")


def write_marker(order: str) -> str:
    return f"<!-- reprobot v1 order={order} -->"


def read_marker(body: str) -> str | None:
    """The order in a comment's marker. Only the very start counts, since the rest may quote anyone."""
    match = _MARKER.match(body)
    return match[1] if match else None
