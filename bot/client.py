"""Authenticated PyGithub clients, with every failure sorted into permanent or retryable."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from http import HTTPStatus
from typing import Any

import jwt
import requests
from github import Auth, Github, GithubException, GithubIntegration, RateLimitExceededException
from github.Issue import Issue

from bot.errors import PermanentError, RetryableError
from bot.settings import GitHubSettings, SettingsError
from bot.trigger import Trigger

RATE_LIMIT_WAIT_SECONDS = 60  # GitHub's advice for a limit that names no time


class Client:
    """Keeps connections and tokens, so each process needs its own, first used after the fork and by one thread."""

    def __init__(self, settings: GitHubSettings) -> None:
        self._settings = settings
        self._app = _authenticate_app(settings)
        self._sessions: dict[int | None, Github] = {}

    @contextmanager
    def open_issue(self, trigger: Trigger) -> Iterator[Issue]:
        """The trigger's issue, not yet fetched. Failures within the block leave it as the errors of bot.errors."""
        try:
            repository = self._session(trigger.installation_id).get_repo(trigger.issue.repository)
            yield repository.get_issue(trigger.issue.number)
        except GithubException as error:
            if error.status == HTTPStatus.UNAUTHORIZED:
                self._sessions.pop(trigger.installation_id, None)  # PyGithub would keep sending a revoked token
            raise classify(error) from error
        except requests.RequestException as error:
            raise RetryableError(f"no answer from GitHub ({type(error).__name__})") from error

    @cached_property
    def login(self) -> str:
        """The name under which the bot's comments appear. Read it within `open_issue`."""
        if self._app:
            return f"{GithubIntegration(auth=self._app, **self._options).get_app().slug}[bot]"
        return self._session(None).get_user().login

    def _session(self, installation_id: int | None) -> Github:
        if installation_id not in self._sessions:
            self._sessions[installation_id] = Github(auth=self._auth(installation_id), lazy=True, **self._options)
        return self._sessions[installation_id]

    def _auth(self, installation_id: int | None) -> Auth.Auth:
        if self._app and installation_id is not None:
            return self._app.get_installation_auth(installation_id)
        if not self._app and self._settings.github_token:
            return Auth.Token(self._settings.github_token.get_secret_value())
        raise PermanentError("the delivery names no installation, so it did not come from the App's webhook")

    @property
    def _options(self) -> dict[str, Any]:
        return {
            "base_url": self._settings.github_api_url.rstrip("/"),
            "timeout": self._settings.repro_github_timeout_seconds,
            "user_agent": "reprobot",
            "per_page": 100,
            "retry": None,  # the default repeats a POST that GitHub may have stored, and sleeps through rate limits
            "seconds_between_requests": None,
            "seconds_between_writes": self._settings.repro_github_write_gap_seconds,
        }


def classify(error: GithubException) -> PermanentError | RetryableError:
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


def _authenticate_app(settings: GitHubSettings) -> Auth.AppAuth | None:
    if settings.github_app_id is None or settings.github_private_key_file is None:
        return None
    try:
        app = Auth.AppAuth(settings.github_app_id, settings.github_private_key_file.read_text())
        app.create_jwt()  # a bad key should stop the start, not the first job
    except (OSError, ValueError, TypeError, AssertionError, jwt.PyJWTError):
        raise SettingsError("GITHUB_PRIVATE_KEY_FILE: not a readable RSA private key in PEM form") from None
    return app
