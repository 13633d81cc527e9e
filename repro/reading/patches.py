"""Finds the changed lines of a unified diff, even one whose line breaks were lost on the way."""

import re
from dataclasses import dataclass, field

LINE_CHARACTERS = 500

_START = re.compile(r"diff --git a/|^--- \S[^\n]{0,300}\n\+\+\+ |^@@ -\d|^```diff", re.M)
_FLATTENED = re.compile(r"[^\n]@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@")
_LOST_BREAK = re.compile(r" (?=diff --git |--- |\+\+\+ |@@ -|[-+](?![-+=>]))")
_COMMENT = re.compile(r"\s*(?://|/\*|\*(?: |/|$)|#(?: |$))")
_PROSE_FILE = re.compile(r"\.(?:md|rst|txt|html)$")
_TEST_FILE = re.compile(r"(?:^|/)(?:tests?/|test_)|_test\.\w+$")


@dataclass
class Change:
    """One file's added and removed lines of code."""

    path: str
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)

    @property
    def is_test(self) -> bool:
        return bool(_TEST_FILE.search(self.path))


def split_off_diff(text: str) -> tuple[str, str]:
    """The text around its diffs, and the diffs. One ends with its code fence, or else with the text."""
    prose, diffs, position = [], [], 0
    while found := _START.search(text, position):
        end = text.find("\n```", found.end())
        end = len(text) if end < 0 else end
        prose.append(text[position : found.start()])
        diffs.append(text[found.start() : end])
        position = end + len("\n```")
    return "\n".join([*prose, text[position:]]), "\n".join(diffs)


def changes_in(diff: str) -> list[Change]:
    changes = [Change("")]
    for whole in diff.splitlines():
        for line in _LOST_BREAK.split(whole) if _FLATTENED.search(whole) and whole[0] not in "+- " else [whole]:
            if line.startswith(("+++ ", "diff --git ")):
                if (path := line.split("\t")[0].partition(" b/")[2].split(" ")[0] or line[4:].strip()) != "/dev/null":
                    changes.append(Change(path))
            elif line[:1] in ("+", "-") and not line.startswith("--- ") and not _COMMENT.match(line, 1):
                (changes[-1].added if line[0] == "+" else changes[-1].removed).append(line[1:LINE_CHARACTERS])
    return [change for change in changes if (change.added or change.removed) and not _PROSE_FILE.search(change.path)]
