"""The operator's settings that concern GitHub, read from the environment."""

import os
from pathlib import Path
from typing import Self

from pydantic import Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

PUBLIC_API_URL = "https://api.github.com"
DEFAULT_MOST_SECONDS = 600


class SettingsError(Exception):
    """The message names each faulty variable, and never shows a value."""


class Settings(BaseSettings):
    """Each field is read from the variable of its name in capitals."""

    model_config = SettingsConfigDict(frozen=True, env_ignore_empty=True)

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            faults = []
            for fault in error.errors():
                name = "".join(str(part).upper() for part in fault["loc"][:1])
                reason = "not set" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
                faults.append(f"{name}: {reason}" if name else reason)
            raise SettingsError("; ".join(faults)) from None


def _default_data_directory() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "reprobot"


class StorageSettings(Settings):
    repro_data_dir: Path = Field(default_factory=_default_data_directory)


class WebhookSettings(Settings):
    github_webhook_secret: SecretStr
    repro_repositories: str = ""

    def serves(self, repository: str) -> bool:
        """With no list, every repository whose deliveries bear the secret is served."""
        listed = {entry.strip().lower() for entry in self.repro_repositories.split(",")} - {""}
        name = repository.lower()
        return not listed or name in listed or name.partition("/")[0] in listed


class LimitSettings(Settings):
    """The budget that a repository gets, and the most that its own file may ask for."""

    repro_budget_seconds: float = Field(default=120, ge=1)
    repro_budget_memory_mb: int = Field(default=4096, ge=64)
    repro_follow_up_seconds: float = Field(default=300, ge=1)  # for bisecting or minimising
    repro_try_newest: bool = True
    repro_max_seconds: float | None = Field(default=None, ge=1)
    repro_max_memory_mb: int | None = Field(default=None, ge=64)
    repro_max_build_seconds: float = Field(default=1200, ge=1)  # two builds must fit in REPRO_JOB_SECONDS
    repro_max_author_runs: int = Field(default=50, ge=0)

    @property
    def most_seconds(self) -> float:
        return self.repro_max_seconds or max(DEFAULT_MOST_SECONDS, self.repro_budget_seconds)

    @property
    def most_memory_mb(self) -> int:
        return self.repro_max_memory_mb or self.repro_budget_memory_mb


class ApiSettings(Settings):
    """Enough to read public repositories, which needs no credentials."""

    github_api_url: str = Field(default=PUBLIC_API_URL, pattern=r"^https?://\S+$")
    github_app_id: str | None = None
    github_private_key_file: FilePath | None = None
    github_token: SecretStr | None = None
    repro_github_timeout_seconds: int = Field(default=15, gt=0)
    repro_github_write_gap_seconds: float = Field(default=1, ge=0)  # GitHub asks for a second between writes

    @model_validator(mode="after")
    def _check_app(self) -> Self:
        if (self.github_app_id is None) != (self.github_private_key_file is None):
            raise ValueError("set GITHUB_APP_ID and GITHUB_PRIVATE_KEY_FILE together")
        return self


class GitHubSettings(ApiSettings):
    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if self.github_app_id is None and self.github_token is None:
            raise ValueError("set GITHUB_APP_ID and GITHUB_PRIVATE_KEY_FILE, or GITHUB_TOKEN")
        return self


SECRET_VARIABLES = ("GITHUB_WEBHOOK_SECRET", "GITHUB_PRIVATE_KEY_FILE", "GITHUB_TOKEN")
CREDENTIAL_VARIABLES = ("GITHUB_PRIVATE_KEY_FILE", "GITHUB_TOKEN")
