"""Logs as one JSON object a line, which name the job in hand and hold no secret."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from workers.job import Job

HIDDEN = "[hidden]"
MIN_SECRET_CHARACTERS = 8  # hiding a shorter value would garble ordinary words
_SECRET_NAME = re.compile(r"SECRET|TOKEN|PASSWORD")
_SECRET_SHAPE = re.compile(
    r"""
      -----BEGIN[A-Z ]*KEY-----.*?(?:-----END[A-Z ]*KEY-----|\Z)
    | \b(?:gh[oprsu]_|github_pat_)[\w.-]+
    | \beyJ[\w-]+\.[\w-]+\.[\w-]+
    | (?<=://)[^/\s]+(?=@)
    """,
    re.VERBOSE | re.DOTALL,
)

_context: ContextVar[Mapping[str, object] | None] = ContextVar("context", default=None)


@contextmanager
def about(job: Job) -> Iterator[None]:
    """Every line that this thread logs within the block names the job."""
    fields = {"job": job.id, "delivery": job.delivery_id, "subject": job.subject, "stage": job.stage.value}
    token = _context.set({name: value for name, value in fields.items() if value})
    try:
        yield
    finally:
        _context.reset(token)


class JsonFormatter(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service
        named = (value for name, value in os.environ.items() if _SECRET_NAME.search(name))
        self._secrets = [value for value in named if len(value) >= MIN_SECRET_CHARACTERS]

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "message": self._hide_secrets(record.getMessage()),
            **(_context.get() or {}),
        }
        if record.exc_info:
            line["traceback"] = self._hide_secrets(self.formatException(record.exc_info))
        return json.dumps(line)

    def _hide_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return _SECRET_SHAPE.sub(HIDDEN, text)


def make_handler(service: str) -> logging.Handler:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter(service))
    return handler


def start_logging(service: str) -> None:
    logging.basicConfig(level=logging.INFO, handlers=[make_handler(service)], force=True)
    logging.captureWarnings(True)
