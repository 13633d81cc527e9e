"""Reads a text as prose, code, outputs and commands, each with the words around it."""

import re
import textwrap

from repro.intake import cues, outputs, shell
from repro.intake.chunks import Chunk, split_chunks
from repro.intake.grouping import CONTEXT_CHARACTERS, FRAMEWORK_IMPORT, LITERAL_ASSIGNMENT, PYTHON_TAGS, Grouper
from repro.intake.items import Item, label_lines
from repro.intake.listing import Segment, lines_of
from repro.intake.neighbours import settle

_FOREIGN_TAGS = re.compile(r"c|cpp|c\+\+|cc|cuda|cu|java|scala|r|julia|js|json|ya?ml|cmake|diff|patch|mlir|llvm|cs")
_LOGGED = re.compile(r"(?m)^INFO:\w+:(.*)")
_HEADING = re.compile(r"#{1,6} +(.+)|\*\*([^*]+)\*\*:?$")


def read_segments(text: str) -> list[Segment]:
    labels = outputs.printed_labels(text)
    text = _LOGGED.sub(lambda row: row[1] if row[1].startswith(labels) else row[0], text)
    segments = [segment for chunk in split_chunks(text) for segment in read_chunk(chunk, labels)]
    _add_context(segments, title=text.partition("\n")[0] if text.startswith("# ") else "")
    return settle(segments)


def read_chunk(chunk: Chunk, labels: tuple[str, ...] = ()) -> list[Segment]:
    text = "\n".join(chunk.lines)
    if _FOREIGN_TAGS.fullmatch(chunk.tag) and not FRAMEWORK_IMPORT.search(text) and not _is_mistagged(chunk, text):
        return [Segment("other", lines_of(text), chunk.quoted, chunk.fenced)]
    if chunk.fenced and (plain := _uncommented_output(chunk.lines)):
        return [Segment("output", lines_of(plain), chunk.quoted, chunk.fenced)]
    items = label_lines(chunk)
    if chunk.fenced and _is_another_language(items):
        return [Segment("other", lines_of(text), chunk.quoted, chunk.fenced)]
    if chunk.fenced and not _holds_code(items, chunk):
        items = [Item("text", item.text) if item.kind in ("code", "expression", "comment") else item for item in items]
    grouper = Grouper(chunk, labels, read_chunk)
    for item in items:
        grouper.add(item)
    return grouper.finish()


def _is_mistagged(chunk: Chunk, text: str) -> bool:
    """A tag is often chosen for its colours."""
    is_pythons = re.search(r"(?m)^[ (\[]*(?:array|tensor|Array)\([-\[\d]|^\[+ *-?\d+\.|^Traceback \(|^>>> ", text)
    return bool(is_pythons) and chunk.tag not in ("diff", "patch") and not re.search(r"(?m)[;{]$", text)


def _uncommented_output(lines: list[str]) -> str:
    """A block that holds nothing but an array behind comment signs."""
    if not all(line.startswith("#") for line in lines if line):
        return ""
    rows = [line[1:] for line in lines]
    valued = [row for row in rows if outputs.VALUE.search(row)]
    is_array = all(re.match(r" *(?:\[|\w+\(\[)", row) and outputs.looks_like_output(row) for row in valued)
    return textwrap.dedent("\n".join(rows)) if valued and is_array else ""


def _is_another_language(items: list[Item]) -> bool:
    braces = sum(item.text.endswith((";", "{", "}")) for item in items if item.kind == "text")
    return braces > 1 and not any(
        item.prompted or item.kind == "traceback" or FRAMEWORK_IMPORT.match(item.text) for item in items
    )


def _holds_code(items: list[Item], chunk: Chunk) -> bool:
    code = [item for item in items if item.kind == "code"]
    if any(item.prompted or re.match(r"\s*(?:import|from) ", item.text) for item in code):
        return True
    if outputs.is_dump("\n".join(chunk.lines)) or (code and all(shell.variables_in(item.text) for item in code)):
        return False
    if all(LITERAL_ASSIGNMENT.match(item.text) and not re.search(r"\w\.\w+\(", item.text) for item in code):
        # `loss = 0.25` is as likely to have been printed as typed.
        has_expression = any(item.kind == "expression" for item in items)
        reprs = any(re.search(r"= ?(?:tensor|[aA]rray)\(", item.text) for item in code)
        labelled = sum(item.kind == "text" and outputs.looks_like_output(item.text) for item in items)
        is_listing = not code and 2 * labelled > sum(item.kind != "blank" for item in items)
        return chunk.tag in PYTHON_TAGS and bool(code or has_expression) and not reprs and not is_listing
    words = sum(item.kind == "text" and not outputs.looks_like_output(item.text) for item in items)
    return len(code) >= words


def _add_context(segments: list[Segment], title: str) -> None:
    heading = lead = ""
    previous: Segment | None = None
    for segment in segments:
        if segment.kind != "prose":
            # A verdict on a block of code, such as "Eager (correct):", is one on the output right below it.
            is_answer = not lead and segment.kind == "output" and previous and previous.kind == "code"
            if (
                is_answer
                and previous
                and re.search(r"\((?:correct|wrong|incorrect|ok|buggy)\)\W*$", previous.lead, re.I)
            ):
                lead = previous.lead[previous.lead.rindex("(") :]
            segment.lead, segment.heading, previous = lead, heading, segment
            # "With this change it should print", a patch, and then the output.
            is_still_due = segment.kind == "command" or (segment.kind == "other" and cues.says_expected(lead))
            lead = lead if is_still_due else ""
            continue
        lines = [line.text.strip() for line in segment.lines if line.text.strip() not in ("", title)]
        for line in lines:
            if found := _HEADING.match(line):
                heading = (found[1] or found[2])[:CONTEXT_CHARACTERS]
        if lines:
            lead = lines[-1][-CONTEXT_CHARACTERS:]
            if previous and not _HEADING.match(lines[0]) and not lines[0].endswith(":"):
                previous.remark = lines[0][:CONTEXT_CHARACTERS]
            previous = None
