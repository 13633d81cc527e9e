"""Keeps text from a report or a script inert in GitHub's Markdown."""

import re

CODE_SPAN = re.compile(r"`([^`]+)`")
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# GitHub links these after it has rendered the Markdown, so a backslash does not stop it. A code span does.
LINKED = re.compile(r"(?:@\w|#\d|GH-\d|://|www\.|\b(?=[0-9a-f]{0,39}[a-f])[0-9a-f]{7,40}\b|:\w+:)", re.IGNORECASE)
MARKUP = re.compile(r"[\\*_\[\]<>&~|$!#`]")


def printable(text: str) -> str:
    return CONTROL.sub("\ufffd", text)


def inline(text: str) -> str:
    """One line of prose, fit for a table cell too. Only its code spans remain markup."""
    pieces = CODE_SPAN.split(" ".join(printable(text).split()))
    # Two spans that touch would fuse their backticks, and set their text free.
    return "".join(_code(piece) if index % 2 else _prose(piece) or " " for index, piece in enumerate(pieces)).strip()


def _code(text: str) -> str:
    # A pipe ends a table cell even inside a code span.
    return "`" + text.replace("`", "'").replace("|", "\u2502") + "`"


def _prose(text: str) -> str:
    words = [f" {_code(word)} " if LINKED.search(word) else MARKUP.sub(r"\\\g<0>", word) for word in text.split(" ")]
    return re.sub(" +", " ", " ".join(words))


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, max(map(len, re.findall(r"`+", text)), default=0) + 1)
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"
