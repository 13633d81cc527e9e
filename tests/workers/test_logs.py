import json
import logging
import sys

import pytest

from workers.job import Job, make_progress_job
from workers.logs import JsonFormatter, about


def format_line(message, exc_info=None):
    return JsonFormatter("web").format(logging.LogRecord("any", logging.INFO, "", 0, message, (), exc_info))


def test_a_line_names_its_job_and_delivery_and_stays_one_line():
    with about(make_progress_job(Job(id="d-1", subject="a/b#1"), "step")):
        line = format_line('one\n{"forged": 1}\x1b[2J')
    assert line.isprintable()
    assert json.loads(line).items() >= {"job": "d-1/progress", "delivery": "d-1", "subject": "a/b#1"}.items()
    assert "job" not in json.loads(format_line("afterwards"))


@pytest.mark.parametrize(
    "text",
    [
        "the CANARY of this webhook",
        "token ghs_12_eyJa.CANARY.b-c",
        "github_pat_CANARY",
        "Bearer eyJhbGci.CANARY.c2ln",
        "rediss://:a@CANARY@host:6380/0",
        "-----BEGIN RSA PRIVATE KEY-----\nCANARY\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_no_secret_shows_in_a_message_or_a_traceback(monkeypatch, text):
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", "the CANARY of this webhook")
    try:
        raise ValueError(text)
    except ValueError:
        line = format_line(f"before {text} after", sys.exc_info())
    assert "CANARY" not in line
    assert "before" in line and "after" in line and "ValueError" in line
