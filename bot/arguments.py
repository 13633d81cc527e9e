"""What follows `/repro`."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from packaging.version import InvalidVersion, Version

MAX_REPEAT = 2000
MAX_QUOTED_CHARACTERS = 60
TEST_ID = r"\w[\w.-]*(?:/\w[\w.-]*)*\.py(?:::\w+){1,2}(?:\[[^\s`]{1,200}\])?"


class Verb(StrEnum):
    RUN = "run"
    TEST = "test"
    BISECT = "bisect"
    MINIMIZE = "minimize"
    CANCEL = "cancel"
    HELP = "help"


class UsageError(Exception):
    """The message is one sentence, with the commenter's words in backticks."""


@dataclass(frozen=True)
class Arguments:
    verb: Verb = Verb.RUN
    test: str | None = None
    version: str | None = None
    device: Literal["cpu", "gpu"] | None = None
    repeat: int | None = None
    commit: str | None = None  # the start of the head that the commenter means


def parse_arguments(line: str, *, on_pull_request: bool = False) -> Arguments:
    words = [word.strip("`") for word in line.split()]
    verb = Verb(words.pop(0).lower()) if words and words[0].lower() in list(Verb) else Verb.RUN
    if words and verb in (Verb.CANCEL, Verb.HELP):
        raise UsageError(f"`{verb}` takes nothing more.")
    if on_pull_request and verb in (Verb.BISECT, Verb.MINIMIZE):
        raise UsageError(f"`{verb}` works on issues only.")
    test = words.pop(0) if words and verb is Verb.TEST else None
    if verb is Verb.TEST and not re.fullmatch(TEST_ID, test or ""):
        raise UsageError("`test` needs a test, as in `tests/test_sum.py::test_long_axis`.")
    given: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or name not in ("version", "device", "repeat", "commit"):
            raise UsageError(f"{_quoted(word)} is not a command or an option.")
        if name in given:
            raise UsageError(f"`{name}=` is given twice.")
        given[name] = value
    if "commit" in given and not on_pull_request:
        raise UsageError("`commit=` works on pull requests only.")
    return Arguments(
        verb,
        test,
        _version(given.get("version")),
        _device(given.get("device")),
        _repeat(given.get("repeat")),
        _commit(given.get("commit")),
    )


def _version(text: str | None) -> str | None:
    try:
        return None if text is None else Version(text).public
    except (InvalidVersion, ValueError):
        raise UsageError("`version=` takes a release, such as `1.9.1`.") from None


def _device(text: str | None) -> Literal["cpu", "gpu"] | None:
    if text is None:
        return None
    if text.lower() not in ("cpu", "gpu", "cuda"):
        raise UsageError("`device=` takes `cpu` or `gpu`.")
    return "cpu" if text.lower() == "cpu" else "gpu"


def _repeat(text: str | None) -> int | None:
    if text is not None and not (re.fullmatch(r"[0-9]{1,9}", text) and 1 <= int(text) <= MAX_REPEAT):
        raise UsageError(f"`repeat=` takes a number from 1 to {MAX_REPEAT}.")
    return None if text is None else int(text)


def _commit(text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"[0-9a-fA-F]{7,64}", text):
        raise UsageError("`commit=` takes seven or more digits of a commit.")
    return text and text.lower()


def _quoted(word: str) -> str:
    return f"`{word[:MAX_QUOTED_CHARACTERS].replace('`', '') or '?'}`"
