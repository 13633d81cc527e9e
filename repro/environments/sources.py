"""Where packages come from: the union of uv's settings and pip's, which uv does not read."""

import configparser
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from repro.environments.tools import run_tool, uv

_UV_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
_PIP_OPTIONS = ("index-url", "extra-index-url", "find-links", "no-index", "cert")


@dataclass(frozen=True)
class Sources:
    indexes: tuple[str, ...]  # the default one first
    find_links: tuple[str, ...]
    certificates: str | None
    pooled: bool  # pip takes the best release from all of its indexes; uv stops at the first that has the name

    def uv_options(self) -> list[str]:
        return [] if self.indexes else ["--no-index"]

    def uv_variables(self) -> dict[str, str | None]:
        """Addresses may hold passwords, so they travel in variables and not on a command line."""
        variables: dict[str, str | None] = dict.fromkeys(_UV_VARIABLES)
        variables["UV_DEFAULT_INDEX"] = self.indexes[0] if self.indexes else None
        variables["UV_INDEX"] = " ".join(self.indexes[1:]) or None
        variables["UV_FIND_LINKS"] = ",".join(self.find_links) or None
        if self.pooled:
            variables["UV_INDEX_STRATEGY"] = os.environ.get("UV_INDEX_STRATEGY", "unsafe-best-match")
        if self.certificates:
            variables["SSL_CERT_FILE"] = self.certificates
        return variables


def source_variables() -> dict[str, str]:
    """The variables that choose sources: when they change, earlier choices no longer hold."""
    names = (*_UV_VARIABLES, "UV_CONFIG_FILE", "PIP_CONFIG_FILE", *map(_pip_variable, _PIP_OPTIONS))
    return {name: os.environ[name] for name in names if name in os.environ}


def load_sources() -> Sources:
    pip = _pip_settings()
    configured = _uv_settings({})
    default = configured["--index-url"]
    if "index-url" in pip and default == _uv_settings(dict.fromkeys(_UV_VARIABLES), "--no-config")["--index-url"]:
        default = [pip["index-url"]]
    pip_extras = pip.get("extra-index-url", "").split()
    indexes = [*default, *configured["--extra-index-url"], *pip_extras]
    if not default or pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        indexes = []
    links = [*configured["--find-links"], *pip.get("find-links", "").split()]
    return Sources(
        indexes=_usable(indexes),
        find_links=_usable(links),
        certificates=os.environ.get("SSL_CERT_FILE") or pip.get("cert"),
        pooled=bool(pip_extras),
    )


def _usable(locations: list[str]) -> tuple[str, ...]:
    """As URLs, without repeats or folders that do not exist: pip skips those, and uv would stop."""
    urls = []
    for location in locations:
        local = unquote(urlsplit(location).path) if location.startswith("file:") else location
        if "://" in local:
            urls.append(location)
        elif (path := Path(local).expanduser()).exists():
            urls.append(path.resolve().as_uri())
    return tuple(dict.fromkeys(urls))


def _uv_settings(variables: dict[str, str | None], *options: str) -> dict[str, list[str]]:
    """uv prints its effective sources at the head of a compiled requirements file."""
    command = uv("pip", "compile", "-", "--emit-index-url", "--emit-find-links", "--no-header", "--offline")
    output = run_tool([*command, "--no-cache", "--python", sys.executable, *options], variables=variables)
    settings: dict[str, list[str]] = {"--index-url": [], "--extra-index-url": [], "--find-links": []}
    for line in output.splitlines():
        option, _, value = line.partition(" ")
        if option in settings:
            settings[option].append(value)
    return settings


def _pip_settings() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_files():
        try:
            parser.read(path)
        except (configparser.Error, UnicodeError):
            continue
    settings = {}
    for section in ("global", "install"):
        if parser.has_section(section):
            settings.update({name.replace("_", "-"): value for name, value in parser.items(section)})
    settings.update({name: value for name in _PIP_OPTIONS if (value := os.environ.get(_pip_variable(name)))})
    return settings


def _pip_variable(option: str) -> str:
    return "PIP_" + option.upper().replace("-", "_")


def _pip_files() -> list[Path]:
    """In pip's order: later files win."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    system = [Path(folder, "pip/pip.conf") for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    user = [Path("~/.pip/pip.conf"), Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "pip/pip.conf")]
    site = Path(sys.prefix, "pip.conf")
    files = [*system, Path("/etc/pip.conf"), *([site, Path(named)] if named else [*user, site])]
    return [path.expanduser() for path in files]
