"""Settles what a block is, and which statement an output answers, from the blocks beside it."""

import ast
import re
from itertools import pairwise

from repro.intake import cues, outputs, shell
from repro.intake.listing import Segment, lines_of
from repro.intake.names import names_in
from repro.intake.syntax import dotted_name, parse, split_comment

_SHOWS = re.compile(r"\bprint\b|assert")


def settle(segments: list[Segment]) -> list[Segment]:
    blocks = [segment for segment in segments if segment.kind != "prose"]
    answers: set[int] = set()
    follows_an_answer = False
    for block, following in pairwise(blocks):
        if block.kind == "output" and following.kind == "code" and _sets_up(block, following):
            block.kind = "code"
        if block.kind == "code" and following.kind == "code" and _was_printed(following, block):
            following.kind = "output"
            following.lines = lines_of("\n".join(f"{line.text}\n{line.pasted}".strip("\n") for line in following.lines))
        if block.kind == "code" and following.kind == "output":
            if _tie(following, block, follows_an_answer):
                answers.add(id(following))
            follows_an_answer = True
    return [segment for segment in segments if id(segment) not in answers]


def _assigned_names(block: Segment) -> set[str]:
    """Empty unless the block only assigns literals."""
    tree = parse(block.text)
    if not tree or not all(isinstance(statement, ast.Assign) for statement in tree.body):
        return set()
    names = names_in(tree)
    return set() if set(names.needed) - {"nan", "inf", "tensor", "array"} else set(names.bound)


def _sets_up(block: Segment, code: Segment) -> bool:
    names = _assigned_names(block)
    tree = parse(code.text) if names else None
    return bool(tree and names & set(names_in(tree).needed) and not cues.says_got(block.lead))


def _was_printed(block: Segment, code: Segment) -> bool:
    names = _assigned_names(block)
    labels = set(re.findall(r"print\(f?[\"']\{?(\w+) ?=", code.text)) if names else set()
    return bool(names) and names <= labels


def _tie(output: Segment, code: Segment, follows_an_answer: bool) -> bool:
    """Blocks and outputs that alternate are a notebook's cells. True if the output now hangs on its statement."""
    tree = parse(code.text)
    last = tree.body[-1] if tree and tree.body else None
    if not tree or not isinstance(last, ast.Expr) or outputs.find_raised(output.text):
        return False
    line = code.lines[last.lineno - 1]
    if line.pasted or _SHOWS.search("\n".join(earlier.text for earlier in code.lines[: last.lineno - 1])):
        return False
    line.echo = True
    if outputs.VALUE.search(split_comment(line.text)[1]) and sum(isinstance(node, ast.Expr) for node in tree.body) > 1:
        return False  # its own result is in the comment, so the block may be any statement's
    prints = isinstance(last.value, ast.Call) and dotted_name(last.value.func) == "print"
    words = f"{output.lead} {output.remark}"
    # A line carries text only, so an output that comes with a verdict, a device or a setting stays a block.
    is_qualified = cues.says_expected(output.lead) or cues.judgement(words) or cues.device_in_label(output.lead)
    is_plain = output.fenced and not output.command and not shell.variables_in(words) and not is_qualified
    if not is_plain or not outputs.looks_like_output(output.text.strip().partition("\n")[0]):
        return False
    if (prints and not follows_an_answer) or re.search(r"(?i)environment|version", output.heading + output.lead):
        return False
    line.pasted = output.text
    return True
