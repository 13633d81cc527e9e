"""Fetches the files that a report links to: attachments and gists, from the configured GitHub alone."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import urljoin

import requests
import urllib3

from bot.archives import ArchiveError, unpack
from bot.attachment_hosts import GitHubHosts
from bot.file_names import collides, quoted, safe_name
from repro.intake.report import Attachment

MB = 1_000_000
CHUNK_BYTES = 64 * 1024
SILENCE_SECONDS = 10


@dataclass(frozen=True)
class FetchLimits:
    attachments: int = 10
    file_bytes: int = 27 * MB  # GitHub's own limit is 25 MiB
    total_bytes: int = 200 * MB  # downloaded and unpacked together
    files: int = 200
    seconds: float = 60
    redirects: int = 5


@dataclass(frozen=True)
class Fetched:
    files: dict[str, bytes]  # by safe relative path
    notes: tuple[str, ...]  # what was refused and why, as sentences for the comment


class RefusedError(Exception):
    """The message completes "... was not fetched: "."""


def fetch_attachments(
    attachments: Sequence[Attachment],
    *,
    api_url: str,
    needed: Callable[[Mapping[str, bytes]], Sequence[str]],
    limits: FetchLimits | None = None,
) -> Fetched:
    """Archives are kept and also unpacked. A file is also placed under the path in `needed` that clearly means it.

    `needed` is a function of the files, since the script may be one of them.
    No credentials are sent: with them, a link could reach another repository's private attachment.
    """
    fetcher = _Fetcher(GitHubHosts(api_url), limits or FetchLimits())
    distinct = list({attachment.url: attachment for attachment in attachments}.values())
    for attachment in distinct[: fetcher.limits.attachments]:
        try:
            for name, content in fetcher.download(attachment):
                fetcher.keep(name, content)
        except RefusedError as error:
            fetcher.notes.append(f"{quoted(attachment.name)} was not fetched: {error}.")
    if len(distinct) > fetcher.limits.attachments:
        fetcher.notes.append(f"Only the first {fetcher.limits.attachments} of {len(distinct)} links were followed.")
    for path in filter(None, map(safe_name, needed(fetcher.files))):
        fetcher.place(path)
    return Fetched(fetcher.files, tuple(fetcher.notes))


def fetch_one(url: str, *, api_url: str, limits: FetchLimits) -> bytes:
    """For an address that GitHub's API gave. Raises RefusedError."""
    return _Fetcher(GitHubHosts(api_url), limits).get(url)


class _Fetcher:
    def __init__(self, hosts: GitHubHosts, limits: FetchLimits) -> None:
        self.limits = limits
        self.files: dict[str, bytes] = {}
        self.notes: list[str] = []
        self._hosts = hosts
        self._deadline = time.monotonic() + limits.seconds

    def download(self, attachment: Attachment) -> Iterator[tuple[str, bytes]]:
        if self._hosts.is_file(attachment.url):
            yield attachment.name, self.get(attachment.url)
        elif gist := self._hosts.gist_api_url(attachment.url):
            yield from self._gist_files(gist)
        else:
            raise RefusedError("only attachments and gists on this GitHub are fetched")

    def keep(self, name: str, content: bytes) -> None:
        path = safe_name(name)
        if not path or collides(path, self.files):
            raise RefusedError("its name is unsafe or already taken")
        if len(content) > self._room() or len(self.files) >= self.limits.files:
            raise RefusedError("the report's files are too many or too large together")
        self.files[path] = content
        try:
            members = unpack(path, content, max_bytes=self._room(), max_files=self.limits.files - len(self.files))
        except ArchiveError as error:
            self.notes.append(f"{quoted(path)} was not unpacked: {error}.")
            return
        for member, data in members.items():
            if not collides(member, self.files):
                self.files[member] = data
            elif self.files.get(member) != data:
                self.notes.append(f"{quoted(member)} in {quoted(path)} was left out: its name is already taken.")

    def place(self, path: str) -> None:
        """People zip a whole folder, or add `.txt` to get a file past GitHub's filter."""
        base = PurePosixPath(path).name
        matches = [name for name in self.files if PurePosixPath(name).name in (base, f"{base}.txt")]
        if len(matches) == 1 and not collides(path, self.files) and len(self.files[matches[0]]) <= self._room():
            self.files[path] = self.files[matches[0]]
            self.notes.append(f"{quoted(matches[0])} was used as {quoted(path)}.")

    def _room(self) -> int:
        return self.limits.total_bytes - sum(map(len, self.files.values()))

    def _gist_files(self, url: str) -> Iterator[tuple[str, bytes]]:
        try:
            for name, file in json.loads(self.get(url))["files"].items():
                # The API cuts long files short, and recodes those that are not UTF-8.
                whole = not file.get("truncated") and file.get("encoding", "utf-8") == "utf-8" and "content" in file
                yield name, file["content"].encode() if whole else self.get(file["raw_url"])
        except (ValueError, KeyError, TypeError, AttributeError):
            raise RefusedError("GitHub's answer was not a gist") from None

    def get(self, url: str) -> bytes:
        for _ in range(self.limits.redirects + 1):
            if not self._hosts.serves(url):
                raise RefusedError("it leads to a host other than this GitHub")
            try:
                with _OneRequest() as session, session.fetch(url, self._seconds_left()) as response:
                    if not response.is_redirect:
                        return self._body(response)
                    url = urljoin(url, response.headers["Location"])
            except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError):
                raise RefusedError("the download failed or timed out") from None
        raise RefusedError("it redirects too often")

    def _body(self, response: requests.Response) -> bytes:
        if response.status_code != 200:
            raise RefusedError(f"GitHub answered {response.status_code}")
        if response.headers.get("Content-Type", "").startswith("text/html") and "/login" in response.url:
            raise RefusedError("GitHub asks for a login")
        cap = min(self.limits.file_bytes, self._room())
        body = bytearray()
        while chunk := response.raw.read1(CHUNK_BYTES, decode_content=True):
            self._seconds_left()
            body += chunk
            if len(body) > cap:
                raise RefusedError(f"it is larger than {cap / MB:g} MB")
        return bytes(body)

    def _seconds_left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise RefusedError(f"the {self.limits.seconds:g} s allowed for downloads ran out")
        return left


class _OneRequest(requests.Session):
    def fetch(self, url: str, seconds: float) -> requests.Response:
        timeout = min(seconds, SILENCE_SECONDS)
        # Without `auth`, requests would add credentials from ~/.netrc.
        return self.get(url, auth=lambda request: request, stream=True, allow_redirects=False, timeout=timeout)

    def get_redirect_target(self, resp: requests.Response) -> None:
        """Otherwise requests reads a redirect's whole body, however long, even when told not to follow it."""
