"""Checks, by reading only, that GitHub accepts the bot's credentials and lets it do its work."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from http import HTTPStatus
from itertools import islice
from typing import Any

from github.Requester import Requester

from bot.client import Client, walk_pages
from bot.errors import PermanentError, RetryableError
from bot.manifest import EVENTS, PERMISSIONS
from bot.redelivery import Attempt
from bot.settings import GitHubSettings

_LEVELS = ("read", "write", "admin")


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    name: str
    status: Status
    detail: str
    remedy: str = ""


def check_github(settings: GitHubSettings) -> Iterator[Finding]:
    """Raises SettingsError if the key cannot be read."""
    client = Client(settings)
    if client.app_id is None:
        yield _check_token(client)
        return
    try:
        with client.open_app() as requester:
            _, app = requester.requestJsonAndCheck("GET", "/app")
    except (PermanentError, RetryableError) as error:
        remedy = "Check GITHUB_API_URL, that the key belongs to GITHUB_APP_ID, and that this host's clock is right."
        yield Finding("credentials", Status.FAILED, str(error), remedy)
        return
    yield Finding("credentials", Status.OK, f"signed in as the App {app.get('slug')}")
    yield _check_grant("App permissions", app, "Add them in the App's settings, under Permissions & events.")
    for name, check in (("installations", _check_installations), ("webhook", _check_webhook)):
        yield from _try(client, name, check)


def _try(client: Client, name: str, check: Callable[[Requester], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        with client.open_app() as requester:
            yield from check(requester)
    except (PermanentError, RetryableError) as error:
        yield Finding(name, Status.WARNING, f"not checked: {error}", "Look at it in the App's settings.")


def _check_token(client: Client) -> Finding:
    try:
        login = client.sign_in()
    except (PermanentError, RetryableError) as error:
        return Finding("credentials", Status.FAILED, str(error), "Check GITHUB_API_URL, and renew GITHUB_TOKEN.")
    detail = f"signed in as {login}; a token's permissions are not checked, and missed deliveries are not recovered"
    return Finding("credentials", Status.WARNING, detail, "For both, register an App with `repro setup`.")


def _check_grant(name: str, grant: Mapping[str, Any], remedy: str) -> Finding:
    held = grant.get("permissions") or {}
    lacking = [
        f"{scope}: {level}"
        for scope, level in PERMISSIONS.items()
        if held.get(scope) not in _LEVELS[_LEVELS.index(level) :]
    ]
    lacking += [f"the {event} event" for event in EVENTS if event not in (grant.get("events") or ())]
    if lacking:
        return Finding(name, Status.FAILED, f"lacks {', '.join(lacking)}", remedy)
    return Finding(name, Status.OK, "has every permission and event")


def _check_installations(app: Requester) -> Iterator[Finding]:
    installations = list(walk_pages(app, "/app/installations"))
    if not installations:
        yield Finding("installations", Status.FAILED, "there are none", "Install the App from its settings page.")
    for installation in installations:
        name = f"installation on {(installation.get('account') or {}).get('login', installation.get('id'))}"
        if installation.get("suspended_at"):
            yield Finding(name, Status.WARNING, "suspended", "Its owner can unsuspend it in the account's settings.")
        else:
            yield _check_grant(name, installation, "Its owner must accept the App's request for new permissions.")


def _check_webhook(app: Requester) -> Iterator[Finding]:
    _, hook = app.requestJsonAndCheck("GET", "/app/hook/config")
    if hook.get("content_type") != "json":
        yield Finding("webhook", Status.FAILED, "it does not send JSON", "Set the webhook's content type to JSON.")
        return
    latest = [Attempt.model_validate(entry) for entry in islice(walk_pages(app, "/app/hook/deliveries"), 1)]
    status = latest[0].status_code or 0 if latest else None
    if status is None:
        yield Finding("webhook", Status.WARNING, "nothing was delivered yet", "Comment `/repro help` on an issue.")
    elif status // 100 == 2:
        yield Finding("webhook", Status.OK, "the last delivery arrived")
    elif status == HTTPStatus.UNAUTHORIZED:
        remedy = "Make GITHUB_WEBHOOK_SECRET equal to the App's webhook secret."
        yield Finding("webhook", Status.FAILED, "the last delivery's signature was refused", remedy)
    else:
        remedy = "The App's webhook URL must reach /webhook of the running service, through HTTPS."
        yield Finding("webhook", Status.FAILED, f"the last delivery got {status or 'no answer'}", remedy)
