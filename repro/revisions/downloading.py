"""Fetches a commit's wheel from CI. A repository chooses the address, so the operator chooses the hosts."""

import os
import time
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import requests

from repro.environments.settings import MB, load_settings
from repro.revisions.request import CannotCompareError, short

MAX_REDIRECTS = 5
SILENCE_SECONDS = 30
TOTAL_SECONDS = 900
CHUNK_BYTES = 1 << 16


def download_wheel(template: str, commit: str, target: Path) -> None:
    url = template.replace("{commit}", commit).replace("{short_commit}", short(commit))
    failed = f"The wheel of `{short(commit)}` was not fetched"
    try:
        for _ in range(MAX_REDIRECTS + 1):
            if not _is_allowed(url):
                raise CannotCompareError(f"{failed}: the bot's operator has not put its host in `REPRO_WHEEL_HOSTS`.")
            with requests.get(url, stream=True, allow_redirects=False, timeout=SILENCE_SECONDS) as response:
                if response.status_code == requests.codes.ok:
                    return _save(response, target, failed)
                if not response.is_redirect:
                    raise CannotCompareError(f"{failed}: CI answered {response.status_code}. It may not be built yet.")
                url = urljoin(url, response.headers["Location"])
    except (requests.RequestException, ValueError):
        raise CannotCompareError(f"{failed}: the download failed or timed out.") from None
    raise CannotCompareError(f"{failed}: it redirects too often.")


def _is_allowed(url: str) -> bool:
    """The whole authority is compared, so a user name or another port never matches."""
    parts = urlsplit(url)
    hosts = os.environ.get("REPRO_WHEEL_HOSTS", "").lower().replace(",", " ").split()
    return parts.scheme in ("http", "https") and parts.netloc.lower() in hosts


def _save(response: requests.Response, target: Path, failed: str) -> None:
    budget, deadline = load_settings().download_bytes, time.monotonic() + TOTAL_SECONDS
    with target.open("wb") as file:
        for chunk in response.iter_content(CHUNK_BYTES):
            file.write(chunk)
            if file.tell() > budget:
                raise CannotCompareError(f"{failed}: `REPRO_DOWNLOAD_MB` allows only {budget / MB:g} MB.")
            if time.monotonic() > deadline:
                raise CannotCompareError(f"{failed}: it took more than {TOTAL_SECONDS} s.")
