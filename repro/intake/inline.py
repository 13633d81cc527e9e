"""Code that stands inside sentences or a diff, for reports that have no block of it."""

import ast
import re
import textwrap
from collections.abc import Iterator

from repro.intake import shell
from repro.intake.listing import Line, Segment, lines_of
from repro.intake.names import USUAL_NAMES, names_in
from repro.intake.programs import Program
from repro.intake.syntax import kind_of, parse

MAX_SPANS = 12
MAX_OWN_NAMES = 50
MAX_CALL_CHARACTERS = 300

_CALL = re.compile(r"(?<![\w.`/])(?:np|numpy|torch|jnp|jax|mx|mxnet|nd)\.[\w.]{1,60}\(")
_OPERATOR = re.compile(r" ?(?:[+*/@%<]|-(?!>)|[=!]=)")
_ANSWER = re.compile(r" *(?:returns|gives|yields|prints|outputs|is|[-=]>):? +(\S.*?)\.?$")


def inline_code(body: list[Segment]) -> list[Segment]:
    own = [segment for segment in body if not segment.quoted]
    prose = "\n".join(segment.text for segment in own if segment.kind == "prose")
    spans = dict.fromkeys(span.strip() for span in re.findall(r"`([^`\n]{1,500})`", prose))
    commands = ((span, shell.command_in(span)) for span in spans)
    carried = [shell.take_command([span], 0, command)[1] for span, command in commands if command]
    if any(carried):
        return [Segment("code", lines_of(script), fenced=True) for script in carried if script]
    calls = [span for span in spans if kind_of(span) == "code" and _has_arguments(span)][:MAX_SPANS]
    needed = names_in(tree).needed if (tree := parse("\n".join(calls))) else ()
    constants = {span for span in spans if (found := re.match(r"(\w+) = [-\[(\d]", span)) and found[1] in needed}
    lines = [Line(span, echo=True) for span in spans if span in calls or (span in constants and parse(span))]
    lines = [shown for line in lines[:MAX_SPANS] for shown in _with_result_shown(line, lines[:MAX_SPANS])]
    if not lines:
        rows = [line.text for segment in own if segment.kind in ("prose", "output") for line in segment.lines]
        lines = list({line.text: line for row in rows for line in _unmarked_calls(row, _CALL, set())}.values())
    return [Segment("code", lines[:MAX_SPANS], fenced=True)] if lines else []


def _with_result_shown(line: Line, lines: list[Line]) -> list[Line]:
    """A name that no span reads holds the result."""
    assigned = re.match(r"(\w+) ?=[^=]", line.text)
    if not assigned or any(re.search(rf"\b{assigned[1]}\b(?! ?=[^=])", other.text) for other in lines):
        return [line]
    return [line, Line(assigned[1], echo=True, repair=f"Showed {assigned[1]}, which nothing reads.")]


def inline_calls(body: list[Segment], program: Program) -> list[Segment]:
    """Where the block only defines things and a sentence says "`f(3)` gives nan"."""
    own = program.bound - program.imported
    call = re.compile(rf"(?<![\w.`])(?:{'|'.join(sorted(own)[:MAX_OWN_NAMES])})\(")
    rows = [line.text for segment in body if segment.kind == "prose" and not segment.quoted for line in segment.lines]
    marked = [line for segment in inline_code(body) for line in segment.lines]
    unmarked = [line for row in rows if own for line in _unmarked_calls(row, call, program.bound)]
    lines = [
        line
        for line in (marked or unmarked)[:MAX_SPANS]
        if (tree := parse(line.text)) and own & (needed := set(names_in(tree).needed)) and needed <= program.bound
        if isinstance(tree.body[0], ast.Expr) and line.text not in program.source
    ]
    return [Segment("code", lines, fenced=True)] if lines else []


def added_tests(body: list[Segment]) -> list[Segment]:
    """A test that is pasted as a diff which only adds it."""
    tests = []
    for segment in body:
        rows = [row for row in segment.text.split("\n") if row[:1] in "+-" and row[:3] not in ("", "+++", "---")]
        source = textwrap.dedent("\n".join(row[1:] for row in rows))
        is_addition = segment.kind == "other" and all(row[0] == "+" for row in rows)
        if is_addition and re.search(r"(?m)^def test", source) and parse(source):
            tests.append(Segment("code", lines_of(source), fenced=True))
    return tests


def _unmarked_calls(row: str, opening: re.Pattern[str], defined: set[str]) -> Iterator[Line]:
    """Calls with no backticks around them, which need nothing but the framework and the defined names."""
    position = 0
    for _ in range(MAX_SPANS):
        if not (start := opening.search(row, position)):
            return
        window = row[start.start() : start.start() + MAX_CALL_CHARACTERS]
        ends = [found.end() for found in re.finditer(r"[)\]](?![\[()\]]|\.\w)", window)]
        call = next((window[:end] for end in ends if parse(window[:end])), "")
        position = start.start() + len(call) if call else start.end()
        tree = parse(call)
        is_operand = _OPERATOR.match(row, position) or row[: start.start()][-3:].strip() in ("+", "*", "/", "@")
        if tree and not is_operand and _has_arguments(call) and set(names_in(tree).needed) <= USUAL_NAMES | defined:
            answer = _ANSWER.match(row, position)
            is_value = answer and kind_of(answer[1]) == "value"
            yield Line(call, echo=True, pasted=answer[1] if answer and is_value else "")


def _has_arguments(span: str) -> bool:
    """`torch.sum()` names a function; `torch.ones(3).sum()` computes something."""
    tree = parse(span)
    if tree is None or re.search(r"seed\(|set_|\.\.\.", span):
        return False
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return span.startswith(("import ", "from ")) or any(
        call.args or (call.keywords and isinstance(tree.body[0], ast.Assign)) for call in calls
    )
