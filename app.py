"""The web app: routes and nothing else. Serve it with `gunicorn -c python:workers.web_server`."""

import logging
import re
from http import HTTPStatus

from flask import Flask, Response, request
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_LATEST
from redis import RedisError

from bot.events import MalformedDeliveryError, read_trigger
from bot.settings import WebhookSettings
from bot.signature import is_authentic
from workers.inbox import Inbox
from workers.job import QUEUES
from workers.metrics import render_metrics
from workers.settings import QueueSettings
from workers.store import QueueFullError

log = logging.getLogger(__name__)

MAX_DELIVERY_BYTES = 25 * 1024 * 1024  # GitHub sends nothing larger
DELIVERY_ID = re.compile(r"[A-Za-z0-9_.-]{1,100}")


def create_app() -> Flask:
    """Raises SettingsError without a webhook secret."""
    settings = WebhookSettings.load()
    inbox = Inbox(QueueSettings.load(), settings.github_webhook_secret)
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_DELIVERY_BYTES

    @app.post("/webhook")
    def webhook() -> ResponseReturnValue:
        body, headers = request.get_data(), request.headers
        if not is_authentic(
            body, headers.get("X-Hub-Signature-256"), settings.github_webhook_secret.get_secret_value()
        ):
            return {"error": "The signature is missing or wrong."}, HTTPStatus.UNAUTHORIZED
        trigger = read_trigger(headers.get("X-GitHub-Event", ""), body)
        if trigger is None or not settings.serves(trigger.issue.repository):
            return "", HTTPStatus.NO_CONTENT
        delivery_id = headers.get("X-GitHub-Delivery", "")
        if not DELIVERY_ID.fullmatch(delivery_id):
            raise MalformedDeliveryError("X-GitHub-Delivery is missing or invalid.")
        is_new = inbox.submit(delivery_id, trigger)
        return {"job": delivery_id, "duplicate": not is_new}, HTTPStatus.ACCEPTED

    @app.get("/healthz")
    def healthz() -> ResponseReturnValue:
        """Healthy means able to store a delivery. A job can wait for an absent worker."""
        with inbox.reaching_redis():
            return {"workers": {queue: inbox.store.board.has_worker(queue) for queue in QUEUES}}

    @app.get("/metrics")
    def metrics() -> ResponseReturnValue:
        with inbox.reaching_redis():
            return Response(render_metrics(inbox.store), content_type=CONTENT_TYPE_LATEST)

    @app.errorhandler(MalformedDeliveryError)
    def refuse_malformed(error: MalformedDeliveryError) -> ResponseReturnValue:
        return {"error": str(error)}, HTTPStatus.BAD_REQUEST

    @app.errorhandler(QueueFullError)
    def refuse_excess(error: QueueFullError) -> ResponseReturnValue:
        return {"error": f"Not stored: {error}. Try again later."}, HTTPStatus.TOO_MANY_REQUESTS

    @app.errorhandler(RedisError)
    def report_outage(error: RedisError) -> ResponseReturnValue:
        log.error("Redis is unavailable: %s", error)
        return {"error": "The job store is unavailable. Try again later."}, HTTPStatus.SERVICE_UNAVAILABLE

    return app
