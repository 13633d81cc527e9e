"""Splits text at its fences and quotes.

A Markdown library would follow the specification. Reporters do not: they never close a fence, start code on the
fence's own line, or paste a `>>>` prompt that Markdown takes for three nested quotes.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

MAX_QUOTE_DEPTH = 4
MAX_MISKEYED_LINES = 300

_OPENING = re.compile(r"(?P<before>[^`]{0,200}?)(?P<mark>`{3,})(?P<info>[^`]*)| {0,12}(?P<tildes>~{3,}) ?(?P<tag>\w*)")
_MISKEYED = re.compile("('''|\"\"\"|\u00b4{3}|\u00b7{3}|\u2018{3})(?:python|py)?")
_ONE_LINE = re.compile(r" {0,12}(?:(?:\d{1,2}[.)]|[-*]) +)?`{3,}([^`]+)`{3,}")
_TAG = re.compile(r" ?\{?\.?([\w+#.-]{0,24})\}?(?:[ :](?:title|linenums|file\w*)=.*|:[\w./-]+)?")
_QUOTE = re.compile(r" {0,3}>(?!>>(?: |$|\w))(?!=) ?")
_LONE_ARRAY = re.compile(r"`(?:tensor\(|[aA]rray\(|\[|-?\d+\.\d+[`e])[^`]*`?")
_SENTENCE_END = tuple(".!?:)\u3002")


@dataclass(frozen=True)
class Chunk:
    lines: list[str]
    fenced: bool = False
    tag: str = ""
    quoted: bool = False


def split_chunks(text: str) -> list[Chunk]:
    return [chunk for chunk in _split(text.split("\n"), depth=0) if any(chunk.lines)]


def _split(lines: list[str], depth: int) -> Iterator[Chunk]:
    loose: list[str] = []
    index = 0
    while index < len(lines):
        line = lines[index]
        if depth < MAX_QUOTE_DEPTH and _QUOTE.match(line):
            yield Chunk(loose, quoted=depth > 0)
            loose = []
            quote, index = _take_quote(lines, index)
            yield from _split(quote, depth + 1)
        elif single := _ONE_LINE.fullmatch(line):
            yield Chunk(loose, quoted=depth > 0)
            yield Chunk([single[1].strip()], fenced=True, quoted=depth > 0)
            loose, index = [], index + 1
        elif opening := _OPENING.fullmatch(line):
            yield Chunk([*loose, (opening["before"] or "").strip()], quoted=depth > 0)
            chunk, index = _take_fence(lines, index, opening, quoted=depth > 0)
            yield chunk
            loose = []
        elif end := _miskeyed_fence_end(lines, index):
            yield Chunk(loose, quoted=depth > 0)
            yield Chunk(_dedent(lines[index + 1 : end - 1]), True, quoted=depth > 0)
            loose, index = [], end
        elif end := _backticked_block_end(lines, index):
            yield Chunk(loose, quoted=depth > 0)
            yield Chunk(_dedent("\n".join(lines[index:end]).strip()[1:-1].split("\n")), True, quoted=depth > 0)
            loose, index = [], end
        else:
            loose.append(line)
            index += 1
    yield Chunk(loose, quoted=depth > 0)


def _miskeyed_fence_end(lines: list[str], start: int) -> int | None:
    """Apostrophes or accents typed for backticks. The import that follows tells them from a docstring."""
    mark = _MISKEYED.fullmatch(lines[start])
    if not mark or not re.match(r"\s*(?:import \w|from [\w.]+ import )", "\n".join(lines[start + 1 : start + 3])):
        return None
    if sum(line.count(mark[1]) for line in lines[max(0, start - MAX_MISKEYED_LINES) : start]) % 2:
        return None  # it closes a docstring
    ends = range(start + 1, min(len(lines), start + MAX_MISKEYED_LINES))
    return next((index + 1 for index in ends if lines[index].strip() == mark[1]), None)


def _backticked_block_end(lines: list[str], start: int) -> int | None:
    """Many lines between single backticks, or one line that holds nothing else but a pasted array."""
    first = lines[start].strip()
    if _LONE_ARRAY.fullmatch(first) and first.endswith("`"):
        return start + 1
    if not first.startswith("`") or first.count("`") > 1:
        return None
    end = next((index for index in range(start + 1, len(lines)) if "`" in lines[index]), start)
    return end + 1 if end > start and lines[end].endswith("`") and lines[end].count("`") == 1 else None


def _take_quote(lines: list[str], index: int) -> tuple[list[str], int]:
    quote: list[str] = []
    while index < len(lines):
        line = lines[index]
        if mark := _QUOTE.match(line):
            quote.append(line[mark.end() :])
        elif line and not line.startswith(("```", ">>>", "#")) and _is_unfinished(quote[-1]):
            quote.append(line)  # mail wraps a quoted sentence without repeating the mark
        else:
            break
        index += 1
    return quote, index


def _is_unfinished(line: str) -> bool:
    return len(line.split()) > 5 and not line.endswith(_SENTENCE_END)


def _take_fence(lines: list[str], index: int, opening: re.Match[str], quoted: bool) -> tuple[Chunk, int]:
    mark = opening["mark"] or opening["tildes"]
    info = opening["info"] or opening["tag"] or ""
    named = _TAG.fullmatch(info)
    tag = named[1].lower() if named else ""
    body = [] if named else [re.sub(r"^ ?(?:python3?|py) ", "", info).strip()]
    for end in range(index + 1, len(lines)):
        line = lines[end]
        bare = line.strip()
        if not any(body) and _ONE_LINE.fullmatch(line):  # a stray mark, and no fence
            return Chunk([], False, tag, quoted), end
        if bare.endswith(mark[:3]) and (mark[0] == "`" or not bare.strip("~")):
            body.append(line.rstrip(mark[0]).rstrip())
            return Chunk(_dedent(body), True, tag, quoted), end + 1
        if bare.startswith(mark):
            if bare.lstrip(mark[0]).strip().isalnum():  # the next block opens, so this one was never closed
                return Chunk(_dedent(body), False, tag, quoted), end
            if mark[0] == "`":
                return Chunk(_dedent(body), True, tag, quoted), end + 1
        body.append(line)
    return Chunk(_dedent(body), False, tag, quoted), len(lines)


def _dedent(lines: list[str]) -> list[str]:
    return textwrap.dedent("\n".join(lines)).strip("\n").split("\n")
