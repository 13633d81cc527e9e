"""Finds `/repro` where a commenter says it, and not where they quote or show it."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

_COMMAND = re.compile(r"/repro(?:\s+(.*))?")
_QUOTING_TAG = re.compile(r"<(/?)(?:blockquote|code|pre)\b", re.IGNORECASE)

# Emphasis and links stay off, so that arguments such as `__init__.py` arrive as they were typed.
_MARKDOWN = MarkdownIt("zero", {"html": True}).enable(
    ["backticks", "blockquote", "code", "fence", "heading", "html_block", "html_inline", "list", "newline"]
)


def find_commands(body: str) -> list[str]:
    """The arguments of each line that starts with `/repro`, in order."""
    if "/repro" not in body:
        return []
    matches = (_COMMAND.fullmatch(line.strip()) for line in _spoken_lines(body))
    return [match[1] or "" for match in matches if match]


def _spoken_lines(body: str) -> Iterator[str]:
    open_tags = 0
    tokens = _MARKDOWN.parse(body)
    for index, token in enumerate(tokens):
        if token.type == "html_block":
            open_tags = _count_open_tags(open_tags, token.content)
        if token.type != "inline" or token.level != 1 or tokens[index - 1].type != "paragraph_open":
            continue
        line = ""
        for part in token.children or ():
            if part.type in ("softbreak", "hardbreak"):
                yield line
                line = ""
            elif part.type == "html_inline":
                open_tags = _count_open_tags(open_tags, part.content)
            elif not open_tags:
                line += part.markup + part.content + part.markup
        yield line


def _count_open_tags(count: int, html: str) -> int:
    for closing in _QUOTING_TAG.findall(html):
        count = max(0, count - 1) if closing else count + 1
    return count
