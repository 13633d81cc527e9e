"""A Python environment that is ready to run scripts."""

from pathlib import Path

from pydantic import Field

from repro.values import Value


class Environment(Value):
    python: Path
    readable: tuple[Path, ...]  # the environment and its base interpreter
    python_version: str
    package: str | None = None  # the distribution that supplies the framework
    version: str | None = None  # its version
    packages: dict[str, str] = Field(default_factory=dict)
    stand_in: bool = False  # another release than the reporter's
    notes: tuple[str, ...] = ()  # substitutions, as sentences for the comment


class EnvironmentUnavailableError(Exception):
    """The environment could not be built. The message says why, and never blames the reporter."""
