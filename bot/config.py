"""What a repository may choose in `.github/repro.yml`."""

from typing import Annotated, Literal

from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from bot.arguments import MAX_REPEAT
from bot.file_names import safe_name
from repro.environments.recipes import RECIPES
from repro.values import Value
from repro.verdict import CauseId, Outcome

SCHEMA = 1
_UNLABELLED = (Outcome.ERROR, Outcome.NOT_NUMERICAL)
DEFAULT_LABELS = {name.value: f"repro:{name}" for name in (*Outcome, *CauseId) if name not in _UNLABELLED}


def _is_off(value: object) -> bool:
    """In any of YAML's spellings, or `False` would be taken for a label's name."""
    return isinstance(value, str) and value.lower() in ("off", "false", "no")


def _schema(number: int) -> int:
    if number != SCHEMA:
        raise ValueError(f"this release of the bot reads only schema {SCHEMA}")
    return number


def _release(text: str) -> str:
    try:
        return Version(text).public
    except InvalidVersion:
        raise ValueError("it should be a release, such as 1.9.1") from None


def _framework(name: str) -> str:
    if name not in RECIPES:
        raise ValueError(f"it should be one of {', '.join(RECIPES)}")
    return name


def _folder(path: str) -> str:
    if not (name := safe_name(path)) or not name.rpartition("/")[2].isidentifier():
        raise ValueError("it should be the folder of a Python package, such as python/mxnet")
    return name


def _wheel_url(template: str) -> str:
    if not template.startswith(("https://", "http://")) or not ("{commit}" in template or "{short_commit}" in template):
        raise ValueError("it should be an address with {commit} or {short_commit} in it")
    return template


def _label_key(name: str) -> str:
    if name not in DEFAULT_LABELS:
        raise ValueError("it should be an outcome or a cause, such as needs-info or tf32")
    return name


def _labels(value: object) -> object:
    return dict.fromkeys(DEFAULT_LABELS, "off") if _is_off(value) else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Role = Literal["triage", "write", "admin"]
Release = Annotated[str, AfterValidator(_release)]
Label = Annotated[str, Field(min_length=1, max_length=50)]  # GitHub's limit
Words = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


class _Section(Value):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Permissions(_Section):
    run: Role = "triage"
    gpu: Role = "write"
    pull_requests: Role = "write"
    author: bool = True
    author_runs_per_day: int = Field(default=10, ge=0)


class Budget(_Section):
    seconds: float | None = Field(default=None, ge=1)
    memory_mb: int | None = Field(default=None, ge=64)


class BuildSection(_Section):
    command: str = Field(min_length=1)
    wheel: str = "dist/*.whl"
    seconds: float = Field(default=900, ge=1)


class PullRequests(_Section):
    release: Release | None = None
    sources: Annotated[tuple[Annotated[str, AfterValidator(_folder)], ...], BeforeValidator(_as_list)] = ()
    build: BuildSection | None = None
    wheel_url: Annotated[str, AfterValidator(_wheel_url)] | None = None
    ignore: Words = ()
    packages: Words = ()
    seeds: int = Field(default=200, ge=1, le=MAX_REPEAT)
    check: bool = True


class Config(_Section):
    format_version: Annotated[int, AfterValidator(_schema)] = Field(default=SCHEMA, alias="schema")
    auto: Annotated[
        Literal["all", "collaborators", "label", "off"], BeforeValidator(lambda mode: "off" if _is_off(mode) else mode)
    ] = "all"
    auto_label: Label = "repro"
    permissions: Permissions = Permissions()
    framework: Annotated[str, AfterValidator(_framework)] | None = None
    version: Release | None = None
    labels: Annotated[dict[Annotated[str, AfterValidator(_label_key)], Label], BeforeValidator(_labels)] = {}
    budget: Budget = Budget()
    dry_run: bool = False
    pull_requests: PullRequests = PullRequests()

    def default_version(self, framework: str | None) -> str | None:
        """A script that needs only NumPy is not about the framework that `version` means."""
        meant = framework == self.framework if self.framework else framework != "numpy"
        return self.version if meant else None

    @property
    def label_names(self) -> dict[str, str]:
        """By outcome or cause."""
        return {key: name for key, name in (DEFAULT_LABELS | self.labels).items() if not _is_off(name)}
