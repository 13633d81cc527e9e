"""Reads `.github/repro.yml`, keeping each key's line for the message about a fault."""

import base64
from difflib import get_close_matches

import yaml
from github import UnknownObjectException
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bot.client import Repository
from bot.config import Budget, BuildSection, Config, Permissions, PullRequests

PATH = ".github/repro.yml"
MAX_BYTES = 64 * 1024
MAX_FAULTS = 5
MAX_VALUES = 5000  # aliases can make a short file endless
_KEYS = {
    "": [field.alias or name for name, field in Config.model_fields.items()],
    "permissions": Permissions.model_fields,
    "budget": Budget.model_fields,
    "pull_requests": PullRequests.model_fields,
    "build": BuildSection.model_fields,
}

Place = tuple[str | int, ...]


class ConfigError(Exception):
    """The message is plain text with backticks for code, and names each fault's key and line."""

    def __init__(self, *faults: str) -> None:
        super().__init__(f"`{PATH}` is not valid. {' '.join(faults[:MAX_FAULTS])}")


def fetch_config(repository: Repository) -> Config:
    """From the default branch, so that a pull request cannot change the rules by which it is run."""
    try:
        file = repository.get(f"contents/{PATH}")
    except UnknownObjectException:
        return Config()
    if not isinstance(file, dict) or file.get("encoding") != "base64" or file.get("size", 0) > MAX_BYTES:
        raise ConfigError(f"It should be a file of at most {MAX_BYTES // 1024} KB.")
    return parse_config(base64.b64decode(file["content"]).decode("utf-8-sig", errors="replace"))


def parse_config(text: str) -> Config:
    lines: dict[Place, int] = {}
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
        return Config.model_validate((root and _plain(root, (), lines)) or {})
    except yaml.MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark or yaml.Mark("", 0, 0, 0, None, 0)).line + 1
        raise ConfigError(f"Line {line} is not YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise ConfigError("It is not YAML text, or it is nested without end.") from None
    except ValidationError as error:
        raise ConfigError(*(_describe(fault, lines) for fault in error.errors())) from None


def _plain(node: yaml.Node, place: Place, lines: dict[Place, int]) -> object:
    """Every scalar stays text, since YAML would read `1.10` as 1.1. A key with no value is left out."""
    lines.setdefault(place, node.start_mark.line + 1)
    if len(lines) > MAX_VALUES:
        raise ConfigError("It has too many values.")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*place, index), lines) for index, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return None if node.tag.endswith(":null") else node.value
    mapping = {}
    for key, value in node.value:
        name = key.value if isinstance(key, yaml.ScalarNode) else "?"
        if name in mapping:
            raise ConfigError(f"Line {key.start_mark.line + 1}, {_key((*place, name))}: it is given twice.")
        lines[*place, name] = key.start_mark.line + 1
        mapping[name] = _plain(value, (*place, name), lines)
    return {name: value for name, value in mapping.items() if value is not None}


def _describe(fault: ErrorDetails, lines: dict[Place, int]) -> str:
    place = tuple(part for part in fault["loc"] if part != "[key]")
    line = next(lines[place[:end]] for end in range(len(place), -1, -1) if place[:end] in lines)
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if fault["type"] == "extra_forbidden":
        similar = get_close_matches(str(place[-1]), _KEYS.get(str(("", *place)[-2]), {}), 1)
        reason = "there is no such key" + "".join(f"; `{name}` is the nearest" for name in similar)
    elif fault["type"] in ("model_type", "dict_type"):
        reason = "it should hold keys and values"
    elif fault["type"] == "missing":
        reason = "it is needed"
    return f"Line {line}, {_key(place)}: {reason}." if place else f"Line {line}: {reason}."


def _key(place: Place) -> str:
    return "`" + ".".join(part for part in place if isinstance(part, str)).replace("`", "'")[:100] + "`"
