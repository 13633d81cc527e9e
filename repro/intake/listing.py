"""A report's parts while they are being read. Outputs hang on lines, so that they survive every repair."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass
class Line:
    text: str
    echo: bool = False  # a prompt or notebook cell would show this statement's value
    pasted: str = ""  # output that the reporter put right after the statement that starts here
    tied: bool = True  # False where that output may also come from earlier statements
    repair: str = ""


@dataclass
class Segment:
    kind: Literal["prose", "code", "output", "command", "other"]
    lines: list[Line]
    quoted: bool = False
    fenced: bool = False
    lead: str = ""  # the words that introduce it
    heading: str = ""
    remark: str = ""  # the words that follow it
    command: str = ""  # the shell line that produced an output or carried a script
    repairs: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return source_of(self.lines)


def source_of(lines: list[Line]) -> str:
    return "\n".join(line.text for line in lines)


def lines_of(text: str) -> list[Line]:
    return [Line(line) for line in text.split("\n")]
