"""Deliveries as GitHub sends them."""

import hashlib
import hmac
import json
import uuid

from bot.events import read_trigger

SECRET = "a secret for tests"


def make_delivery(payload, event="issue_comment", delivery_id=None, secret=SECRET):
    """Keyword arguments for the `post` of requests or of Flask's test client."""
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    headers = {
        "Content-Type": "application/json",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": delivery_id or str(uuid.uuid4()),
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest(),
    }
    return {"data": body, "headers": headers}


def make_trigger(github, issue, body="/repro", author="maintainer"):
    """Comment on the issue, and return what the web process makes of the delivery."""
    event = github.comment_event(issue, github.comment(issue, body, author))
    return read_trigger("issue_comment", json.dumps(event).encode())
