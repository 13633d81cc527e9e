"""Fetches the files of commits into the file store, so that experiment workers need no credentials."""

import time
from collections.abc import Iterable
from dataclasses import replace
from http import HTTPStatus

from github import GithubException

from bot.attachments import MB, FetchLimits, RefusedError, fetch_one
from bot.client import Repository, raise_if_retryable
from bot.file_store import FileStoreError, open_store
from repro.revisions.request import archive_name, short

LIMITS = FetchLimits(file_bytes=300 * MB, total_bytes=300 * MB, seconds=240)  # the seconds are for all commits


class SnapshotError(Exception):
    """The message is a sentence for the comment."""


def fetch_default_head(repository: Repository) -> str:
    try:
        return str(repository.get("commits", per_page=1)[0]["sha"])
    except GithubException as error:
        if error.status == HTTPStatus.CONFLICT:
            raise SnapshotError("This repository has no commits.") from None
        raise


def store_commits(repository: Repository, commits: Iterable[str]) -> dict[str, str]:
    manifest: dict[str, str] = {}
    deadline = time.monotonic() + LIMITS.seconds  # a stage that outlasts its time is killed, and cannot say why
    for commit in dict.fromkeys(commits):
        failed = f"The files of `{short(commit)}` were not fetched"
        try:
            limits = replace(LIMITS, seconds=max(0, round(deadline - time.monotonic())))
            # The link bears a short-lived token of its own, so ours is not sent there.
            archive = fetch_one(repository.locate(f"tarball/{commit}"), api_url=repository.api_url, limits=limits)
            manifest |= open_store().put({archive_name(commit): archive})
        except GithubException as error:
            raise_if_retryable(error)
            raise SnapshotError(f"{failed}: GitHub answered {error.status}.") from None
        except RefusedError as error:
            raise SnapshotError(f"{failed}: {error}.") from None
        except FileStoreError as error:
            raise SnapshotError(f"{failed}. {error}") from None
    return manifest
