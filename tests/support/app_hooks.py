"""The stand-in, with what an App sees of itself: its grants, its installations and its webhook's deliveries."""

import itertools
import threading
import uuid
from dataclasses import dataclass

import requests
from flask import request

from tests.support.deliveries import make_delivery
from tests.support.github import INSTALLATION_ID, FakeGitHub, timestamp

PERMISSIONS = {"checks": "write", "contents": "read", "issues": "write", "metadata": "read", "pull_requests": "write"}
EVENTS = ["issue_comment", "issues"]


@dataclass
class Attempt:
    id: int
    guid: str
    event: str
    payload: dict
    status_code: int
    delivered_at: str


class HookedGitHub(FakeGitHub):
    """Set `webhook_url`, and `send` delivers there and keeps the record, as GitHub does."""

    def __init__(self, host="127.0.0.1"):
        self.webhook_url = None
        self.attempts = []
        self.grant = {"permissions": dict(PERMISSIONS), "events": list(EVENTS)}
        self.installations = [{"id": INSTALLATION_ID, "account": {"login": "acme"}, **self.grant}]
        self._attempt_ids = itertools.count(1)
        super().__init__(host)

    def send(self, payload, event="issue_comment", guid=None):
        guid = guid or str(uuid.uuid4())
        try:
            delivery = make_delivery(payload, event, guid)
            status = requests.post(self.webhook_url, **delivery, timeout=10).status_code
        except requests.RequestException:
            status = 0
        return self.record(guid, status, event, payload)

    def record(self, guid, status_code, event="issue_comment", payload=None, seconds_ago=0):
        attempt = Attempt(next(self._attempt_ids), guid, event, payload or {}, status_code, timestamp(-seconds_ago))
        self.attempts.append(attempt)
        return attempt

    def _make_app(self):
        app = super()._make_app()
        for method, rule, view, reply in [
            ("GET", "/app/installations", lambda: self.installations, "Installation"),
            ("GET", "/app/hook/config", lambda: {"content_type": "json"}, "WebhookConfig"),
            ("GET", "/app/hook/deliveries", self._list_attempts, "HookDeliveryItem"),
            ("POST", "/app/hook/deliveries/<int:attempt_id>/attempts", self._send_again, None),
        ]:
            app.add_url_rule(rule, f"{method} {rule}", self._checked(view, None, reply), methods=[method])
        # The schema leaves most of an App's permissions unnamed, so they join the reply after its check.
        describe_app = app.view_functions["GET /app"]
        app.view_functions["GET /app"] = lambda: describe_app()[0] | self.grant
        return app

    def _list_attempts(self):
        size, cursor = min(request.args.get("per_page", 30, int), 100), request.args.get("cursor", 1 << 62, int)
        older = [attempt for attempt in reversed(self.attempts) if attempt.id < cursor]
        page = older[:size]
        more = (
            {"Link": f'<{request.base_url}?per_page={size}&cursor={page[-1].id}>; rel="next"'} if older[size:] else {}
        )
        return [self._describe_attempt(attempt) for attempt in page], 200, more

    def _describe_attempt(self, attempt):
        return {
            "id": attempt.id,
            "guid": attempt.guid,
            "delivered_at": attempt.delivered_at,
            "redelivery": any(other.guid == attempt.guid and other.id < attempt.id for other in self.attempts),
            "duration": 0.1,
            "status": "OK" if attempt.status_code // 100 == 2 else "failed to connect to host",
            "status_code": attempt.status_code,
            "event": attempt.event,
            "action": attempt.payload.get("action"),
            "installation_id": INSTALLATION_ID,
            "repository_id": 1,
        }

    def _send_again(self, attempt_id):
        attempt = next(each for each in self.attempts if each.id == attempt_id)
        if self.webhook_url:
            threading.Thread(target=self.send, args=(attempt.payload, attempt.event, attempt.guid), daemon=True).start()
        return {}, 202
