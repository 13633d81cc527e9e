"""Which addresses belong to the configured GitHub, and which of those are attachments or gists. No I/O."""

import re
from urllib.parse import unquote, urlsplit

_PUBLIC_API = "api.github.com"
_PUBLIC_CONTENT = re.compile(r"[a-z0-9-]+\.githubusercontent\.com")
_ENTERPRISE_SUBDOMAINS = ("codeload", "gist", "gist-assets", "media", "objects", "raw")

_ATTACHMENT = re.compile(r"/(user-attachments|[\w.-]+/[\w.-]+)/files/[0-9]+/[^/]+", re.ASCII)
_GIST = re.compile(r"(?:/[\w-]+)?/(?P<id>[0-9a-f]+)(?:\.git|/(?P<revision>[0-9a-f]{40}))?/?", re.ASCII)
_RAW_GIST = re.compile(r"/[\w-]+/[0-9a-f]+/raw(/[^/]*){0,2}", re.ASCII)


class GitHubHosts:
    def __init__(self, api_url: str) -> None:
        api = urlsplit(api_url)
        if api.scheme not in ("http", "https") or not api.hostname:
            raise ValueError(f"GITHUB_API_URL must be an http or https address, not {api_url!r}")
        self._api_url = api_url.rstrip("/")
        self._scheme = api.scheme
        self._api = api.netloc.lower()
        # Hosted GitHub has its API on a subdomain; GitHub Enterprise Server has it under a path.
        self.web = self._api if api.path.strip("/") else self._api.removeprefix("api.")

    def serves(self, url: str) -> bool:
        """Whether a request, a redirect's included, may go there."""
        return self._split(url) is not None

    def is_file(self, url: str) -> bool:
        host, path = self._split(url) or ("", "")
        return bool((host == self.web and _ATTACHMENT.fullmatch(path)) or _RAW_GIST.fullmatch(self._gist_path(url)))

    def gist_api_url(self, url: str) -> str | None:
        match = _GIST.fullmatch(self._gist_path(url))
        return "/".join(filter(None, [self._api_url, "gists", match["id"], match["revision"]])) if match else None

    def _gist_path(self, url: str) -> str:
        host, path = self._split(url) or ("", "")
        if host.startswith("gist."):
            return path
        return path.removeprefix("/gist") if host == self.web and path.startswith("/gist/") else ""

    def _split(self, url: str) -> tuple[str, str] | None:
        # URL parsers disagree on backslashes and control characters, and so on where such a request would go.
        if re.search(r"[\\\x00-\x1f\x7f]", url):
            return None
        try:
            parts = urlsplit(url)
        except ValueError:
            return None
        host = parts.netloc.lower()  # compared whole, so a user name or another port never matches
        if parts.scheme != self._scheme or {".", ".."} & set(unquote(parts.path).split("/")):
            return None
        own = host in (self._api, self.web, *(f"{name}.{self.web}" for name in _ENTERPRISE_SUBDOMAINS))
        return (host, parts.path) if own or (self._api == _PUBLIC_API and _PUBLIC_CONTENT.fullmatch(host)) else None
