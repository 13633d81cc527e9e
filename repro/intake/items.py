"""Labels the lines of one chunk: statements, prompts and what they showed, commands, tracebacks and other text."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

from repro.intake import outputs, shell
from repro.intake.chunks import Chunk
from repro.intake.spelling import respell
from repro.intake.syntax import Kind, first_word, kind_of, opens_block, parse_statement, scan, statement_end

# Looking for the end of a bracket that never closes is wasted work. Capping it keeps the reading linear.
LOOKAHEAD_PER_LINE = 8
LOOKAHEAD_FLOOR = 2000

_PROMPT = re.compile(r"\s*(?:>>>|In ?\[[\d *]*\]:|\|\d+>|\(Pdb\)|ipdb>)(?: In ?\[\d+\]:)?(?: |$|(?=-?\w))")
_SHORT_PROMPT = re.compile(r">{1,2} (?=\S)")
_CELL_NUMBER = re.compile(r"^\[\d{1,3}\]:? (?=[^\W\d])")
_DEBUGGER_PRINT = re.compile(r"^(\s*(?:\(Pdb\)|ipdb>) )pp? (?!=)")
_NUMBERED = re.compile(r" *(\d{1,5})(?:[:|.]? (.*))?")
_MORE = re.compile(r"\s*(?:\.{3,5}:|\.\.\.|\u2026)(?: |$)")
_SHOWN = re.compile(r"\s*Out ?\[\d*\]: ?|Out: ")
_ARRAY_ROW = re.compile(r"$| +[-\[\d.]")
_FOREIGN = re.compile(r"\s*(?:diff --git |@@ -\d|#include\b)")


@dataclass
class Item:
    kind: Kind | Literal["blank", "comment", "shown", "traceback", "command", "script", "other"]
    text: str
    prompted: bool = False
    repair: str = ""


def label_lines(chunk: Chunk) -> list[Item]:
    plain = _without_line_numbers(chunk.lines)
    items = list(_Labeller(replace(chunk, lines=plain or chunk.lines)).items())
    for item in items if plain else ():
        item.repair = item.repair or "Removed line numbers."
    return items


def _without_line_numbers(lines: list[str]) -> list[str] | None:
    """Code copied from an editor together with its margin."""
    start = next((index for index, line in enumerate(lines) if re.match(r" *\d{1,5}[:|]? (?:import|from) ", line)), 0)
    start = 0 if lines and _NUMBERED.fullmatch(lines[0]) else start
    rows = [row for row in takewhile(bool, map(_NUMBERED.fullmatch, lines[start:])) if row]
    before, after = lines[:start], lines[start + len(rows) :]
    if len(rows) < 2 or any(after[:1]) or any(int(row[1]) != int(rows[0][1]) + index for index, row in enumerate(rows)):
        return None
    plain = textwrap.dedent("\n".join(row[2] or "" for row in rows)).split("\n")
    return (
        [*before, *plain, *after]
        if any(re.match(r"import |from \S+ import |.*\bprint\(", line) for line in plain)
        else None
    )


class _Labeller:
    def __init__(self, chunk: Chunk) -> None:
        self.lines = _without_result_arrows(_with_full_prompts(chunk.lines) if chunk.fenced else chunk.lines)
        self.fenced = chunk.fenced
        self.index = 0
        self.lookahead = LOOKAHEAD_FLOOR + LOOKAHEAD_PER_LINE * len(self.lines)

    def items(self) -> Iterator[Item]:
        while self.index < len(self.lines):
            line = self.lines[self.index]
            if not line.strip():
                yield Item("blank", self._take(self.index + 1))
            elif _PROMPT.match(line):
                yield from self._prompted()
                yield from self._shown()
            elif _SHOWN.match(line):
                yield from self._shown()
            elif (command := shell.command_in(line)) is not None:
                yield from self._command(command)
            elif outputs.starts_traceback(line):
                yield Item("traceback", self._take(self._traceback_end()))
            elif outputs.is_noise(line):
                quotes_source = "Warning" in line and "".join(self.lines[self.index + 1 : self.index + 2]).startswith(
                    "  "
                )
                yield Item("text", self._take(self.index + 1 + quotes_source))
            elif _FOREIGN.match(line):
                yield Item("other", self._take(self._next_boundary(stop_at_blank=not self.fenced)))
            elif line.lstrip().startswith("#"):
                yield from self._comment()
            else:
                yield self._statement()

    def _take(self, end: int) -> str:
        start, self.index = self.index, end
        return "\n".join(self.lines[start:end])

    def _comment(self) -> Iterator[Item]:
        """A pasted array often has a comment sign on its first row only."""
        text = self._take(self.index + 1)
        yield Item("comment", text)
        depth = text.count("[") - text.count("]")
        while depth > 0 and self.index < len(self.lines) and _ARRAY_ROW.match(self.lines[self.index]):
            text = self._take(self.index + 1)
            depth += text.count("[") - text.count("]")
            yield Item("comment", f"# {text}".rstrip())

    def _next_boundary(self, stop_at_blank: bool = False) -> int:
        for index in range(self.index + 1, len(self.lines)):
            line = self.lines[index]
            if _PROMPT.match(line) or shell.command_in(line) is not None or (stop_at_blank and not line):
                return index
        return len(self.lines)

    def _traceback_end(self) -> int:
        return self._next_boundary() if self.fenced else outputs.traceback_end(self.lines, self.index)

    def _statement(self) -> Item:
        start = self.index
        end = statement_end(self.lines, start) if self.lookahead > 0 else start + 1
        text, repair = respell("\n".join(self.lines[start : end or start + 1]))
        if end != start + 1 and (end is None or parse_statement(text) is None):
            self.lookahead -= (end or len(self.lines)) - start
            end = start + 1
            text, repair = respell(self.lines[start])
        if text.lstrip().startswith("pass  #") and not (start and opens_block(self.lines[start - 1])):
            text = text.replace("pass  ", "", 1)  # a magic needs a stand-in only as the first line of a block
        original = self._take(end or start + 1)
        kind = "comment" if text.lstrip().startswith("#") else kind_of(text)
        if kind in ("text", "value"):
            return Item(kind, original)
        return Item(kind, text, repair=repair)

    def _command(self, command: str) -> Iterator[Item]:
        command, script, self.index = shell.take_command(self.lines, self.index, command)
        yield Item("command", command)
        if script is not None:
            yield Item("script", script)

    def _prompted(self) -> Iterator[Item]:
        typed = [_PROMPT.sub("", _DEBUGGER_PRINT.sub(r"\1", self._take(self.index + 1)), count=1)]
        in_block = opens_block(typed[0]) or typed[0].startswith("@")
        depth, quote, _ = scan(typed[0])
        marked = False
        while self.index < len(self.lines):
            line = self.lines[self.index]
            if more := _MORE.match(line):
                line = line[more.end() :]
                marked = marked or bool(line)
            elif _PROMPT.match(line) or marked or not (depth > 0 or quote or (in_block and _continues_block(line))):
                break
            typed.append(line)
            change, quote, _ = scan(line, quote)
            depth += change
            self.index += 1
            goes_on = "".join(self.lines[self.index : self.index + 1]).lstrip(" .").startswith(":")  # IPython's mark
            if more and not line and not marked and not goes_on:
                break
        while len(typed) > 1 and not typed[-1].strip():
            typed.pop()
        yield Item("code", "\n".join(typed), prompted=True)

    def _shown(self) -> Iterator[Item]:
        shown: list[str] = []
        while self.index < len(self.lines):
            line = self.lines[self.index]
            if _PROMPT.match(line) or shell.command_in(line) is not None:
                break
            if outputs.starts_traceback(line):
                shown.append(self._take(self._traceback_end()))
                continue
            is_result = _SHOWN.match(line) or outputs.looks_like_output(line) or outputs.is_noise(line)
            after_gap = bool(shown) and not shown[-1]
            if line and not is_result and (_is_remark(line) or (after_gap and not self.fenced)):
                break
            if re.match(r"import \w|from [\w.]+ import ", line):
                break
            shown.append(_SHOWN.sub("", self._take(self.index + 1)))
        if text := "\n".join(shown).strip("\n"):
            yield Item("shown", text)


def _continues_block(line: str) -> bool:
    """For transcripts whose continuation prompts were lost."""
    return bool(line) and (kind_of(respell(line)[0]) == "code" or line.lstrip().startswith("#") or _opens_call(line))


def _opens_call(line: str) -> bool:
    return scan(line)[0] > 0 and bool(first_word(line)) and not outputs.looks_like_output(line)


def _is_remark(line: str) -> bool:
    return outputs.is_sentence(line) or bool(re.match(r"#|//|[-=*]{2,} *[^\W\d]", line))


def _with_full_prompts(lines: list[str]) -> list[str]:
    """`>` or `>>`, typed by hand before statements, results or both. pytest marks a failing line with a wider gap."""
    numbered = [kind_of(line[mark.end() :]) for line in lines if (mark := _CELL_NUMBER.match(line))]
    if numbered.count("code") > 1 and "text" not in numbered:
        return [_CELL_NUMBER.sub(">>> ", line) for line in lines]
    is_marked = any(map(_SHORT_PROMPT.match, lines))
    if not is_marked or any(_PROMPT.match(line) or outputs.starts_traceback(line) for line in lines):
        return lines
    has_plain_code = any(kind_of(line) == "code" for line in lines)  # then `>` only points at a line
    rewritten = []
    for line in lines:
        rest = line[mark.end() :] if (mark := _SHORT_PROMPT.match(line)) else ""
        if rest and kind_of(rest) == "code" and not has_plain_code:
            rewritten.append(f">>> {rest}")
        else:
            rewritten.append(rest if rest and outputs.looks_like_output(rest) else line)
    return rewritten


def _without_result_arrows(lines: list[str]) -> list[str]:
    """Some reporters write plain code and put `>>>` before its results."""
    prompted = [_PROMPT.sub("", line, count=1) for line in lines if _PROMPT.match(line)]
    if not prompted or not all(outputs.looks_like_output(line) and kind_of(line) != "code" for line in prompted):
        return lines
    return [_PROMPT.sub("", line, count=1) if _PROMPT.match(line) else line for line in lines]
