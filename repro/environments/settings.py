"""The operator's settings for environments, read from the process's variables."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from repro.environments.environment import EnvironmentUnavailableError

MB = 1_000_000
DEFAULT_CACHE_MB = 20_000
DEFAULT_DOWNLOAD_MB = 1_000

_ALLOWED_ENTRY = re.compile(r"(?:(\w+)=)?([A-Za-z0-9][\w.-]*)")


@dataclass(frozen=True)
class Settings:
    cache: Path
    cache_bytes: int
    download_bytes: int
    allowed: dict[str, str]  # the operator's additions to the allowlist: module -> distribution
    torch_index: str | None
    conda: bool


def cache_root() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return Path(os.environ.get("REPRO_CACHE_DIR") or user_cache / "reprobot").expanduser().resolve()


def load_settings() -> Settings:
    return Settings(
        cache=cache_root(),
        cache_bytes=_megabytes("REPRO_CACHE_MB", DEFAULT_CACHE_MB),
        download_bytes=_megabytes("REPRO_DOWNLOAD_MB", DEFAULT_DOWNLOAD_MB),
        allowed=_allowed(os.environ.get("REPRO_ALLOWED_PACKAGES", "")),
        torch_index=os.environ.get("REPRO_TORCH_INDEX") or None,
        conda=os.environ.get("REPRO_CONDA", "").lower() not in ("0", "off", "no", "false"),
    )


def _megabytes(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        raise EnvironmentUnavailableError(f"{name} must be a number of megabytes, not {text!r}.")
    return int(float(text) * MB)


def _allowed(text: str) -> dict[str, str]:
    allowed = {}
    for entry in text.replace(",", " ").split():
        match = _ALLOWED_ENTRY.fullmatch(entry)
        if not match:
            raise EnvironmentUnavailableError(f"REPRO_ALLOWED_PACKAGES takes NAME or MODULE=NAME, not {entry!r}.")
        allowed[match[1] or match[2].replace("-", "_")] = match[2]
    return allowed
