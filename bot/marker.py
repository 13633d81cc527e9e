"""The hidden first line by which the bot knows its comments. It also holds all that the bot remembers of an issue."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

_MARKER = re.compile(r"<!-- reprobot v1 order=([\d.]+)((?: \w+=[^\s>]*)*) -->")


@dataclass(frozen=True)
class Marker:
    order: str  # of the request that the comment answers
    outcome: str = ""
    labels: tuple[str, ...] = ()  # those that the bot put on the issue
    status: str = ""  # "running" or "cancelled": the next line says so, above any earlier result
    is_reply: bool = False  # a short answer to a command, and not the one result

    def __str__(self) -> str:
        fields = {
            "outcome": self.outcome,
            "labels": ",".join(quote(label, safe="") for label in self.labels),
            "status": self.status,
            "reply": "1" * self.is_reply,
        }
        rest = "".join(f" {name}={value}" for name, value in fields.items() if value)
        return f"<!-- reprobot v1 order={self.order}{rest} -->"


def read_marker(body: str) -> Marker | None:
    """Only the very start counts, since the rest may quote anyone."""
    if not (match := _MARKER.match(body)):
        return None
    fields = dict(field.split("=", 1) for field in match[2].split())
    labels = tuple(unquote(label) for label in fields.get("labels", "").split(",") if label)
    return Marker(match[1], fields.get("outcome", ""), labels, fields.get("status", ""), "reply" in fields)


def has_marker(body: str) -> bool:
    return read_marker(body) is not None
