"""Finds the commands that the manual shows."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHELL = ("", "sh", "bash", "shell")  # a block that holds something else must say what
# In running text, only a program's name tells a command from other code.
INLINE_COMMAND = re.compile(
    r"(?:\.venv/bin/)?(?:repro|make|pip|uv|python3?|pytest|docker|git|sudo) \S|(?:scripts|\.ci)/[\w-]+(?: |$)"
)


def commands_in(text):
    """Each command, with the output that a `console` block shows for it, or else None."""
    for token in MarkdownIt("commonmark").enable("table").parse(text):
        if token.type == "fence" and token.info == "console":
            for entry in re.split(r"(?m)^\$ ", token.content)[1:]:
                command, _, shown = entry.partition("\n")
                yield _without_comment(command), shown
        elif token.type == "fence" and token.info in SHELL:
            lines = map(_without_comment, token.content.replace("\\\n", "").splitlines())
            yield from ((line, None) for line in lines if line)
        for part in token.children or ():
            if part.type == "code_inline" and INLINE_COMMAND.match(part.content):
                yield part.content, None


def _without_comment(line):
    return re.sub(r"(?:^|\s)#.*", "", line).strip()
