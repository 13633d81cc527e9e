"""Authenticated PyGithub clients, with every failure sorted into permanent or retryable."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from typing import Any

import jwt
import requests
from github import Auth, Github, GithubException, GithubIntegration, RateLimitExceededException, UnknownObjectException
from github.Issue import Issue
from github.Requester import Requester

from bot.errors import PermanentError, RetryableError
from bot.settings import ApiSettings, SettingsError
from bot.trigger import Trigger

log = logging.getLogger(__name__)

RATE_LIMIT_WAIT_SECONDS = 60  # GitHub's advice for a limit that names no time
PAGE_SIZE = 100
NOT_INSTALLED = 0  # in place of an installation's id


@dataclass(frozen=True)
class Repository:
    """One request a call. PyGithub's own objects make more, whenever a field that they lack is read."""

    name: str
    api_url: str
    session: Github

    def issue(self, number: int) -> Issue:
        """Not yet fetched."""
        return self.session.get_repo(self.name).get_issue(number)

    def get(self, path: str, **parameters: str | int) -> Any:
        return self.session.requester.requestJsonAndCheck("GET", f"/repos/{self.name}/{path}", parameters)[1]

    def walk(self, path: str, **parameters: str | int) -> Iterator[Any]:
        return walk_pages(self.session.requester, f"/repos/{self.name}/{path}", **parameters)

    def locate(self, path: str) -> str:
        """Where a download is."""
        return str(self.session.requester.requestJsonAndCheck("GET", f"/repos/{self.name}/{path}")[0].get("location"))

    def send(self, method: str, path: str, body: object = None) -> None:
        self.session.requester.requestJsonAndCheck(method, f"/repos/{self.name}/{path}", input=body)


class Client:
    """Keeps connections and tokens, so each process needs its own, first used after the fork and by one thread."""

    def __init__(self, settings: ApiSettings) -> None:
        self._settings = settings
        self._app = _authenticate_app(settings)
        self._sessions: dict[int | None, Github] = {}
        self._limited_until: dict[int | None, float] = {}

    @property
    def app_id(self) -> str | None:
        return self._settings.github_app_id

    @contextmanager
    def open_repository(self, name: str, installation_id: int | None) -> Iterator[Repository]:
        """Failures within the block leave it as the errors of bot.errors."""
        with self._sorting_failures(installation_id if self._app else None):
            yield Repository(name, self._settings.github_api_url, self._session(installation_id))

    @contextmanager
    def open_issue(self, trigger: Trigger) -> Iterator[Issue]:
        with self.open_repository(trigger.issue.repository, trigger.installation_id) as repository:
            yield repository.issue(trigger.issue.number)

    @contextmanager
    def open_app(self) -> Iterator[Requester]:
        """For requests that the App signs itself. Failures leave the block as they do `open_repository`'s."""
        if not self._app:
            raise PermanentError("the bot is not set up as an App")
        with self._sorting_failures(None), self._integration() as integration:
            yield integration.requester

    def sign_in(self) -> str:
        """`login`, for a caller that has nothing open."""
        with self._sorting_failures(None):
            return self.login

    def find_installation(self, repository: str) -> int | None:
        """NOT_INSTALLED where the App is not installed, so that a public repository can still be read."""
        if not self._app:
            return None
        with self._sorting_failures(None):
            try:
                return self._integration().get_repo_installation(*repository.split("/")).id
            except UnknownObjectException:
                return NOT_INSTALLED

    @cached_property
    def login(self) -> str:
        """The name under which the bot's comments appear. Read it within `open_repository`."""
        if self._app:
            return f"{self._integration().get_app().slug}[bot]"
        return self._session(None).get_user().login

    def budgets(self) -> dict[str, tuple[int, int]]:
        """Requests left and allowed, by installation, as GitHub last told them."""
        told = {str(key or "token"): session.requester.rate_limiting for key, session in self._sessions.items()}
        return {name: budget for name, budget in told.items() if budget[1] >= 0}

    @contextmanager
    def _sorting_failures(self, account: int | None) -> Iterator[None]:
        # Requests made during a limit prolong it, so other jobs of the same account wait too.
        if (wait := self._limited_until.get(account, 0) - time.monotonic()) > 0:
            raise RetryableError("GitHub's rate limit is still in force", wait_seconds=wait)
        try:
            yield
        except GithubException as error:
            if error.status == HTTPStatus.UNAUTHORIZED:
                self._sessions.pop(account, None)  # PyGithub would keep sending a revoked token
            failure = _classify(error)
            if isinstance(failure, RetryableError):
                self._limited_until[account] = time.monotonic() + failure.wait_seconds
            raise failure from error
        except requests.RequestException as error:
            raise RetryableError(f"no answer from GitHub ({type(error).__name__})") from error

    def _integration(self) -> GithubIntegration:
        return GithubIntegration(auth=self._app, **self._options)

    def _session(self, installation_id: int | None) -> Github:
        account = installation_id if self._app else None
        if account not in self._sessions:
            self._sessions[account] = Github(auth=self._auth(account), lazy=True, **self._options)
        return self._sessions[account]

    def _auth(self, installation_id: int | None) -> Auth.Auth | None:
        if self._app and installation_id is None:
            raise PermanentError("the delivery names no installation, so it did not come from the App's webhook")
        if self._app and installation_id:
            return self._app.get_installation_auth(installation_id)
        token = self._settings.github_token
        return Auth.Token(token.get_secret_value()) if token else None

    @property
    def _options(self) -> dict[str, Any]:
        return {
            "base_url": self._settings.github_api_url.rstrip("/"),
            "timeout": self._settings.repro_github_timeout_seconds,
            "user_agent": "reprobot",
            "per_page": PAGE_SIZE,
            "retry": None,  # the default repeats a POST that GitHub may have stored, and sleeps through rate limits
            "seconds_between_requests": None,
            "seconds_between_writes": self._settings.repro_github_write_gap_seconds,
        }


def walk_pages(requester: Requester, path: str, **parameters: str | int) -> Iterator[Any]:
    url: str | None = path
    query: dict[str, str | int] | None = {**parameters, "per_page": PAGE_SIZE}
    while url:
        headers, page = requester.requestJsonAndCheck("GET", url, query)
        yield from page
        links = requests.utils.parse_header_links(headers.get("link", ""))
        url, query = next((link["url"] for link in links if link.get("rel") == "next"), None), None


@contextmanager
def tolerating_refusal(subject: str, what: str) -> Iterator[None]:
    """For a step that the job can do without. An outage is still raised, so that the step is tried again."""
    try:
        yield
    except GithubException as error:
        raise_if_retryable(error)
        log.warning("%s: %s was refused with %s", subject, what, error.status)


def raise_if_retryable(error: GithubException) -> None:
    if isinstance(_classify(error), RetryableError):
        raise error


def _classify(error: GithubException) -> PermanentError | RetryableError:
    message = f"GitHub answered {error.status}"
    if isinstance(error.data, dict) and "message" in error.data:
        message += f": {error.data['message']!r:.200}"
    headers = {name.lower(): value for name, value in (error.headers or {}).items()}
    if (wait := _rate_limit_wait(error, headers)) is not None:
        return RetryableError(message, wait_seconds=wait)
    # After a 401, a new token or an operator can still save the job.
    if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR or error.status == HTTPStatus.UNAUTHORIZED:
        return RetryableError(message)
    return PermanentError(message)


def _rate_limit_wait(error: GithubException, headers: dict[str, str]) -> float | None:
    if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        return None
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(0, int(headers["x-ratelimit-reset"]) - time.time())
    if error.status == HTTPStatus.TOO_MANY_REQUESTS or isinstance(error, RateLimitExceededException):
        return RATE_LIMIT_WAIT_SECONDS
    return None


def _authenticate_app(settings: ApiSettings) -> Auth.AppAuth | None:
    if settings.github_app_id is None or settings.github_private_key_file is None:
        return None
    try:
        app = Auth.AppAuth(settings.github_app_id, settings.github_private_key_file.read_text())
        app.create_jwt()  # a bad key should stop the start, not the first job
    except (OSError, ValueError, TypeError, AssertionError, jwt.PyJWTError):
        raise SettingsError("GITHUB_PRIVATE_KEY_FILE: not a readable RSA private key in PEM form") from None
    return app
