"""Registers the App by GitHub's manifest flow: a local page posts the manifest, and GitHub sends back a code."""

import html
import json
import re
import secrets
import time
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, quote, urlsplit

import requests

from bot.attachment_hosts import GitHubHosts
from bot.errors import PermanentError
from bot.manifest import make_manifest

WAIT_SECONDS = 3600  # GitHub's own limit for the whole flow
SILENCE_SECONDS = 3  # browsers open connections that they never use
REQUEST_SECONDS = 30
_FORM = """\
<!doctype html><title>Register reprobot</title>
<form method="post" action="{action}"><input type="hidden" name="manifest" value="{manifest}">
<button>Register the App on GitHub</button></form>"""


@dataclass(frozen=True)
class App:
    id: int
    page: str
    private_key: str = field(repr=False)
    webhook_secret: str = field(repr=False)


class Registration(HTTPServer):
    """Listens on this machine alone. Use as a context manager."""

    timeout = 1

    def __init__(self, api_url: str, name: str, webhook_url: str, organization: str | None, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.state = secrets.token_urlsafe(24)
        self.app: App | None = None
        self._api_url = api_url.rstrip("/")
        origin = f"http://127.0.0.1:{self.server_port}"
        self.start_url = f"{origin}/?state={self.state}"
        owner = f"/organizations/{quote(organization, safe='')}" if organization else ""
        action = f"{urlsplit(api_url).scheme}://{GitHubHosts(api_url).web}{owner}/settings/apps/new?state={self.state}"
        manifest = json.dumps(make_manifest(name, webhook_url, f"{origin}/registered"))
        self.form = _FORM.format(action=html.escape(action), manifest=html.escape(manifest))

    def wait(self) -> App:
        deadline = time.monotonic() + WAIT_SECONDS
        while self.app is None:
            if time.monotonic() > deadline:
                raise PermanentError("the App was not registered within an hour")
            self.handle_request()
        return self.app

    def convert(self, code: str) -> App:
        try:
            response = requests.post(f"{self._api_url}/app-manifests/{code}/conversions", timeout=REQUEST_SECONDS)
            if response.status_code != HTTPStatus.CREATED:
                raise PermanentError(f"GitHub answered {response.status_code}")
            app = response.json()
            return App(app["id"], app["html_url"], app["pem"], app["webhook_secret"] or "")
        except (requests.RequestException, KeyError, TypeError) as error:
            raise PermanentError(f"GitHub gave no usable answer ({type(error).__name__})") from None


class _Handler(BaseHTTPRequestHandler):
    server: Registration
    timeout = SILENCE_SECONDS

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(address.query).items()}
        if not secrets.compare_digest(query.get("state", "").encode(), self.server.state.encode()):
            self._answer(HTTPStatus.FORBIDDEN, "Open the address that repro setup printed.")
        elif address.path != "/registered":
            self._answer(HTTPStatus.OK, self.server.form)
        elif not re.fullmatch(r"[\w-]+", query.get("code", ""), re.ASCII):
            self._answer(HTTPStatus.BAD_REQUEST, "GitHub sent no code.")
        else:
            try:
                self.server.app = self.server.convert(query["code"])
                self._answer(HTTPStatus.OK, "The App is registered. The terminal says what is left to do.")
            except PermanentError as error:
                self._answer(HTTPStatus.BAD_GATEWAY, f"{html.escape(str(error))}. Reload this page to try again.")

    def log_message(self, format: str, *args: object) -> None:
        """The address holds the code, which is worth the App's key."""

    def _answer(self, status: HTTPStatus, page: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page.encode())))
        self.end_headers()
        self.wfile.write(page.encode())
