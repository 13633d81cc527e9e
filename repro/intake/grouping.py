"""Groups one chunk's labelled lines into code, the output pasted among it, commands and prose."""

import re
import textwrap
from collections.abc import Callable

from repro.intake import outputs, shell
from repro.intake.chunks import Chunk
from repro.intake.indentation import restore_indentation
from repro.intake.items import Item
from repro.intake.listing import Line, Segment, lines_of
from repro.intake.spelling import respell
from repro.intake.syntax import indent_of, kind_of, logical_lines, opens_block, parse_statement

CONTEXT_CHARACTERS = 300
FRAMEWORK_IMPORT = re.compile(r"^\s*(?:import|from) +(?:[\w.]+, *)*(mxnet|torch|jax|onnxruntime|tvm|numpy)\b", re.M)
PYTHON_TAGS = frozenset({"python", "python3", "py", "py3", "pycon", "ipython", "python2"})
LITERAL_ASSIGNMENT = re.compile(
    r"\s*[\w.\[\]()]+ *= *(?:[-+\[(]*(?:[\d.]|nan|inf|True|False)|tensor\(|[aA]rray\()[^#]*$"
)
_CODE_LIKE = re.compile(
    r"\s*(?:[\w.]+(?:, ?\w+)*(?:\[.{0,80}\])? [-+*/]?= |(?:def|class) \w+[(:]|raise [A-Z]|[\w.]+\(.*[^\d\s.\])])"
)
_PASTED_INPUT = re.compile(r"\w+ = (?:torch\.)?tensor\(.*grad_fn=<")
_PRINTS = re.compile(r"\bprint\b")


class Grouper:
    def __init__(self, chunk: Chunk, labels: tuple[str, ...], read: Callable[[Chunk], list[Segment]]) -> None:
        self.read = read  # for a script inside a shell command
        self.chunk = chunk
        self.labels = labels  # what the report's print statements begin with
        self.segments: list[Segment] = []
        self.code: Segment | None = None
        self.held: list[Item] = []  # blanks and comments, which belong to whatever comes next
        self.statement: Line | None = None
        self.target: Line | None = None  # the statement whose pasted output is being read
        self.margin = 0
        self.opened = False  # whether that statement opens a block
        self.unanswered_prints = 0
        self.cell_prints = False
        self.imported: set[str] = set()
        self.names: set[str] = set()
        self.command = ""
        self.exports = ""  # earlier `export` lines of this shell session
        self.announced = False  # unfenced lines under a label such as "GPU result:" are output

    def add(self, item: Item) -> None:
        if item.kind == "text" and self.code and _PASTED_INPUT.match(item.text) and not _shows_something(self.code):
            typed = re.sub(r"grad_fn=<\w+>", "requires_grad=True", item.text)
            if not self.unanswered_prints and parse_statement(typed):
                item = Item("code", typed, repair="Replaced grad_fn in a pasted tensor with requires_grad=True.")
        if item.kind in ("blank", "comment"):
            self.held.append(item)
            self.announced = False
        elif item.kind == "script":
            self._close_code()
            for segment in self.read(Chunk(textwrap.dedent(item.text).split("\n"), True, "python", self.chunk.quoted)):
                segment.command = self.command
                self.segments.append(segment)
        elif item.kind in ("command", "other"):
            self._close_code()
            self.command = self.exports + item.text if item.kind == "command" else ""
            if item.text.startswith("export ") and len(self.command) < CONTEXT_CHARACTERS:
                self.exports = f"{self.command}; "
            self.segments.append(Segment(item.kind, lines_of(item.text), self.chunk.quoted, self.chunk.fenced))
        elif self._is_code(item):
            self._add_code(item)
        else:
            self._add_text(item)

    def finish(self) -> list[Segment]:
        self._close_code()
        for segment in self.segments:
            if segment.kind == "code":
                restore_indentation(segment)
            elif segment.kind == "output" and (
                outputs.is_dump(segment.text) or not shell.runs_the_script(segment.command)
            ):
                segment.kind = "other"
        return self.segments

    def _is_code(self, item: Item) -> bool:
        if item.kind == "code":
            return item.prompted or not self._only_parses(item.text)
        if item.kind not in ("expression", "value", "text"):
            return False
        if self._is_in_body(item.text):
            return True
        if item.kind == "expression":
            return self._is_expression(item.text.strip())
        if item.kind == "value":
            return bool(self.code) and item.text.strip() == "..." and not self.target
        # A line that was meant as code stays, so that the script is reported as broken and not silently changed.
        is_output = self.target or outputs.looks_like_output(item.text) or outputs.is_sentence(item.text)
        return self.chunk.fenced and bool(self.code and _CODE_LIKE.match(item.text)) and not is_output

    def _only_parses(self, text: str) -> bool:
        """A setting, a printed `name = value` or a line of a form that happens to be valid Python."""
        if not self.chunk.fenced and not self.code and re.fullmatch(r"[A-Z_\d]+=\S+|\w+ ?: .*|continue|pass", text):
            return True
        printed = self.target or (self.segments and self.segments[-1].kind == "output")
        return bool(printed and not self.held and LITERAL_ASSIGNMENT.match(text) and self.unanswered_prints)

    def _is_in_body(self, text: str) -> bool:
        """Inside an indented block, whatever parses is code."""
        if not self.code or not self.statement or self.target or indent_of(text) <= self.margin:
            return False
        in_block = self.opened or indent_of(self.statement.text) > self.margin
        is_result = not self.opened and outputs.looks_like_output(text) and text.lstrip()[0] not in "\"'"
        return in_block and not is_result and parse_statement(text) is not None

    def _is_expression(self, text: str) -> bool:
        if not self.code:
            return self.chunk.fenced and (self.chunk.tag in PYTHON_TAGS or text.endswith(('"""', "'''")))
        if text.endswith(('"""', "'''")) or text.startswith(("yield", "await ")):
            return True
        root = re.search(r"[^\W\d]\w*", text)
        return bool(root and root[0] in self.names and not re.fullmatch(r"(?:torch|numpy)\.[a-z\d]+", text))

    def _add_code(self, item: Item) -> None:
        framework = (
            FRAMEWORK_IMPORT.match(item.text)
            and indent_of(item.text) <= self.margin + 4 * (not self.code)
            and item.text.strip()
        )
        if framework and framework in self.imported and self.code and _shows_something(self.code):
            self._close_code(keep_comments=False)  # a second session or a second script
        if self.code is None:
            if not self.chunk.fenced:
                repaired = [held for held in self.held if held.repair]
                self.held = [held for held in self.held if not held.repair]
                self._release_held()
                self.held = repaired
            self.code = Segment("code", [], self.chunk.quoted, self.chunk.fenced, command=self.command)
            self.segments.append(self.code)
            self.imported, self.unanswered_prints, self.margin = set(), 0, indent_of(item.text)
        for held in self.held:
            if not (item.prompted and held.kind == "blank"):
                self.code.lines.append(Line(held.text, repair=held.repair))
        self.held = []
        lines = _typed_lines(item.text) if item.prompted else lines_of(item.text)
        lines[0].repair = lines[0].repair or item.repair
        self.code.lines += lines
        # A notebook cell shows the value of its last statement, after whatever the earlier ones printed.
        last = _last_statement(lines) if item.prompted else 0
        self.statement, self.target, self.opened = lines[last], None, opens_block(item.text) and not item.prompted
        self.imported.add(framework or "")
        self.names.update(re.findall(r"[^\W\d]\w*", item.text))
        self.cell_prints = any(_PRINTS.search(line.text) for line in lines[:last])
        self.unanswered_prints = 0 if item.prompted else self.unanswered_prints + bool(_PRINTS.search(item.text))

    def _add_text(self, item: Item) -> None:
        first = item.text.partition("\n")[0]
        is_listed = first.startswith(("- ", "* ")) and outputs.is_printed_row(first[2:], self.labels)
        if is_listed:
            item = Item(item.kind, item.text[2:])
        is_output = (
            item.kind in ("shown", "traceback")
            or is_listed
            or outputs.looks_like_output(first)
            or outputs.starts_with_label(first, self.labels)
        )
        labelled = any(held.kind == "comment" for held in self.held)
        adjacent = not self.held or (self.chunk.fenced and not labelled)
        if self.code and self.statement and (item.kind == "shown" or (is_output and adjacent)):
            self._paste(self.statement, item)
        elif self.code and self.chunk.fenced and not is_output and self._is_aside(item):
            self.held.append(
                Item("comment", "# " + item.text.strip(), repair="Turned text among the code into comments.")
            )
        else:
            after_code = self.code is not None or any(segment.kind == "code" for segment in self.segments[-3:])
            self._close_code(keep_comments=not is_output)
            fenced_output = self.chunk.fenced and not (after_code and _is_label(item.text))
            is_announced = self.announced and not _is_announcement(item.text) and not outputs.is_sentence(item.text)
            is_output = is_output or fenced_output or (is_announced and not outputs.is_setup(item.text))
            self._append("output" if is_output else "prose", item.text)
            self.announced = _is_announcement(item.text) or (self.announced and is_output)

    def _is_aside(self, item: Item) -> bool:
        """Words in the middle of a script, as opposed to the label of its output or of a second session."""
        return not self.target and not re.search(r"(?i)output|result|print|expect|got\b|:$", item.text)

    def _paste(self, statement: Line, item: Item) -> None:
        if self.target is None:
            statement.tied = item.kind == "shown" or (
                item.kind != "traceback" and self.unanswered_prints <= bool(_PRINTS.search(statement.text))
            )
            statement.echo = statement.tied
            statement.tied &= not self.cell_prints
            self.unanswered_prints = 0 if statement.tied else self.unanswered_prints
        gap = "\n" * sum(held.kind == "blank" for held in self.held)
        statement.pasted = f"{statement.pasted}{gap}\n{item.text}".strip("\n")
        self.target, self.held = statement, []

    def _close_code(self, keep_comments: bool = True) -> None:
        if self.code:
            kept = len(self.held)
            if not (self.chunk.fenced and keep_comments):
                attached = (i for i, held in enumerate(self.held) if not outputs.VALUE.search(held.text))
                kept = next(attached, kept)
            self.code.lines += [Line(held.text, repair=held.repair) for held in self.held[:kept]]
            self.held = self.held[kept:]
        self.code = self.statement = self.target = None
        self._release_held()

    def _release_held(self) -> None:
        for held in self.held:
            if held.kind == "comment":
                self._append("prose", held.text.lstrip("# ") if self.chunk.fenced else held.text)
            elif self.segments and self.segments[-1].kind in ("prose", "output"):
                self.segments[-1].lines.append(Line(""))
        self.held = []

    def _append(self, kind: str, text: str) -> None:
        if not self.segments or self.segments[-1].kind != kind:
            is_output = kind == "output"
            command = self.command if is_output else ""
            self.segments.append(
                Segment("output" if is_output else "prose", [], self.chunk.quoted, self.chunk.fenced, command=command)
            )
            if not is_output and not self.chunk.fenced:
                self.command = ""
        self.segments[-1].lines += lines_of(text)


def _is_announcement(text: str) -> bool:
    return len(text.split()) <= 4 and bool(re.search(r"(?i)(?:results?|outputs?|prints)\b[\w ()]*:$", text))


def _is_label(text: str) -> bool:
    return not outputs.VALUE.search(text) or outputs.is_sentence(text) or bool(shell.variables_in(text))


def _shows_something(code: Segment) -> bool:
    return any(line.pasted or (_PRINTS.search(line.text) and not indent_of(line.text)) for line in reversed(code.lines))


def _last_statement(lines: list[Line]) -> int:
    starts = (start for start, _ in logical_lines([line.text for line in lines]))
    return max((i for i in starts if re.match(r"(?!else|elif|except|finally)[^\s#]", lines[i].text)), default=0)


def _typed_lines(typed: str) -> list[Line]:
    """What was typed at one prompt. If it opens a block and lost its indentation, that block holds all the rest."""
    physical = typed.split("\n")
    segment = Segment("code", [])
    for start, end in logical_lines(physical):
        text, repair = respell("\n".join(physical[start:end]))
        lines = lines_of(text)
        lines[0].repair = repair
        segment.lines += lines
    if len(physical) > 1:
        restore_indentation(segment, one_statement=True)
    else:
        segment.lines[0].text = segment.lines[0].text if typed.startswith("  ") else segment.lines[0].text.lstrip()
    if segment.repairs:
        segment.lines[0].repair = segment.repairs[0]
    if re.fullmatch(r"(?:exit|quit)(?:\(\))?|\^[CDZ]|\S+\?", typed.strip()) and kind_of(typed) != "value":
        return [Line("")]
    return segment.lines
