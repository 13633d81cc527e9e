"""Lists the wheels that indexes and find-links locations hold, without downloading any."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from repro.environments.listings import Listings, Rows
from repro.environments.sources import Sources

PYTHON_MINORS = range(7, 17)  # the probe needs 3.7
CONNECT_AND_READ_SECONDS = (4, 20)

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


@dataclass(frozen=True)
class Wheel:
    version: Version
    url: str
    pythons: frozenset[int]  # minor versions of Python 3 that can use it on this machine
    uploaded: str | None

    @property
    def cpu_build(self) -> bool:
        return (self.version.local or "").startswith("cpu")


class WheelFinder:
    def __init__(self, sources: Sources, listings: Listings) -> None:
        self._sources = sources
        self._listings = listings
        self._found: dict[tuple[str, str | None], list[Wheel]] = {}

    def wheels(self, package: str, extra_index: str | None = None) -> list[Wheel]:
        """Those that suit this machine and have not been withdrawn, find-links first."""
        name = canonicalize_name(package)
        if (name, extra_index) not in self._found:
            indexes = [*self._sources.indexes, *([extra_index] if extra_index else [])]
            rows = [row for url in self._sources.find_links for row in self._rows(url, url)]
            rows += [row for url in indexes for row in self._rows(url, f"{url.rstrip('/')}/{name}/")]
            self._found[name, extra_index] = list(_wheels(name, rows))
        return self._found[name, extra_index]

    def size(self, url: str) -> int | None:
        """The size of a file whose index did not state it."""
        import requests

        try:
            if url.startswith("file:"):
                return _local_path(url).stat().st_size
            response = requests.head(
                url, allow_redirects=True, timeout=CONNECT_AND_READ_SECONDS, verify=self._sources.certificates or True
            )
            return int(response.headers["Content-Length"]) if response.ok else None
        except (OSError, KeyError, ValueError):
            return None

    def _rows(self, source: str, page: str) -> Rows:
        if page.startswith("file:"):
            return _local_rows(_local_path(page))
        rows = self._listings.get(source, page, partial(self._remote_rows, page))
        # Links are stored as given, so that an index's password stays out of the cache.
        return [{**row, "url": row["url"] if "://" in row["url"] else urljoin(page, row["url"])} for row in rows]

    def _remote_rows(self, page: str) -> Rows:
        import requests

        response = requests.get(
            page,
            headers={"Accept": _ACCEPT},
            timeout=CONNECT_AND_READ_SECONDS,
            verify=self._sources.certificates or True,
        )
        if response.status_code in (403, 404):  # indexes on object stores answer 403 for a name they lack
            return []
        response.raise_for_status()
        if "json" not in response.headers.get("Content-Type", ""):
            return _Links.parse(response.text)
        return [
            {"url": file["url"], "python": file.get("requires-python"), "uploaded": file.get("upload-time")}
            for file in response.json()["files"]
            if not file.get("yanked") and file["filename"].endswith(".whl") and _may_suit(file["filename"])
        ]


class _Links(HTMLParser):
    rows: Rows

    @classmethod
    def parse(cls, html: str) -> Rows:
        parser = cls()
        parser.rows = []
        parser.feed(html)
        return parser.rows

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        link = dict(attrs)
        if tag == "a" and link.get("href") and "data-yanked" not in link:
            self.rows.append({"url": link["href"], "python": link.get("data-requires-python"), "uploaded": None})


def _may_suit(filename: str) -> bool:
    return "linux" in filename or filename.endswith("-any.whl")


def _local_path(url: str) -> Path:
    return Path(unquote(urlsplit(url).path))


def _local_rows(path: Path) -> Rows:
    page = path / "index.html" if path.is_dir() else path
    rows = [{"url": wheel.as_uri()} for wheel in sorted(path.glob("*.whl"))]
    if page.is_file():
        links = _Links.parse(page.read_text(errors="replace"))
        return [*({**link, "url": urljoin(page.as_uri(), link["url"])} for link in links), *rows]
    return rows


def _wheels(name: str, rows: Rows) -> Iterator[Wheel]:
    for row in rows:
        try:
            project, version, _, wheel_tags = parse_wheel_filename(_local_path(row["url"]).name)
        except (InvalidWheelFilename, InvalidVersion):
            continue
        if project == name and (pythons := _pythons(wheel_tags, row.get("python") or "")):
            yield Wheel(version, row["url"], pythons, row.get("uploaded"))


@cache
def _pythons(wheel_tags: frozenset[tags.Tag], requires_python: str) -> frozenset[int]:
    try:
        allowed = SpecifierSet(requires_python)
    except InvalidSpecifier:
        allowed = SpecifierSet()
    return frozenset(minor for minor in PYTHON_MINORS if wheel_tags & _supported(minor) and f"3.{minor}.99" in allowed)


@cache
def _supported(minor: int) -> frozenset[tags.Tag]:
    platforms = list(tags.platform_tags())
    abi = "cp37m" if minor == 7 else f"cp3{minor}"
    return frozenset(
        [*tags.cpython_tags((3, minor), [abi], platforms), *tags.compatible_tags((3, minor), f"cp3{minor}", platforms)]
    )
