"""Restores indentation that mail, chat or an unfenced paste has lost.

Where a block ends is a guess, made from blank lines and from which names each statement uses.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from repro.intake.listing import Line, Segment, source_of
from repro.intake.syntax import first_word, indent_of, logical_lines, opens_block, parse, split_comment

MAX_BLOCK_STATEMENTS = 150
MAX_DEPTH = 12
RESTORED = "Restored lost indentation; where each block ends is inferred."

_CLAUSES = {"elif": "if", "else": "if", "except": "try", "finally": "try"}
_STRING = re.compile(r"""(?<![fF])(?:"[^"\n]*"|'[^'\n]*')""")
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?!\w|=[^=])")
_TARGETS = re.compile(r"\(?([\w, ]+?)\)? *=(?!=)")


@dataclass
class _Statement:
    lines: list[Line]
    code: str
    after_gap: bool
    depth: int = 0

    def __post_init__(self) -> None:
        self.word = first_word(self.code)
        self.opens = opens_block(self.code)
        self.names = set(_NAME.findall(_STRING.sub("", self.code)))
        targets = _TARGETS.match(self.code[:200])
        self.assigns = set(re.findall(r"\w+", targets[1])) if targets else set()
        self.defines = self.word in ("def", "class") or self.code.startswith("@")


def restore_indentation(segment: Segment, one_statement: bool = False) -> None:
    lines = segment.lines
    while lines and not lines[-1].text.strip() and not lines[-1].pasted:
        lines.pop()
    while lines and not lines[0].text.strip():
        lines.pop(0)
    statements = _statements(lines)
    if not statements:
        return
    _shift(lines, min(indent_of(statement.lines[0].text) for statement in statements))
    if parse(source_of(lines)) is not None:
        return
    indents = [indent_of(statement.lines[0].text) for statement in statements]
    if any(statement.opens for statement in statements[:-1]) and max(indents) <= 1:
        _Blocks(statements).assign(one_statement)
    elif not _follow_relative_indents(statements, indents):
        return
    before = [line.text for line in lines]
    for statement in statements:
        _shift(statement.lines, indent_of(statement.lines[0].text) - 4 * statement.depth)
    if before != [line.text for line in lines]:
        segment.repairs.append(RESTORED)


def _statements(lines: list[Line]) -> list[_Statement]:
    texts = [line.text for line in lines]
    statements, gap = [], False
    for start, end in logical_lines(texts):
        code = "\n".join(split_comment(text)[0] for text in texts[start:end]).strip()
        if code:
            statements.append(_Statement(lines[start:end], code, gap))
        gap = not code and (gap or not texts[start].strip())
    return statements


def _shift(lines: list[Line], left: int) -> None:
    for line in lines:
        if line.text and left:
            line.text = " " * max(0, indent_of(line.text) - left) + line.text.lstrip(" ")


def _follow_relative_indents(statements: list[_Statement], indents: list[int]) -> bool:
    """Mend stray indents: a first line that lost its own, or a line one space off. False if a block has no body."""
    levels = [indents[0]]
    for previous, statement, indent in zip(statements, statements[1:], indents[1:], strict=False):
        if previous.opens:
            if indent <= levels[-1] and len(levels) == 1:
                return False
            levels.append(max(indent, levels[-1] + 1))
        elif indent > levels[-1]:
            levels[-1] = indent if len(levels) == 1 else levels[-1]
        else:
            nearest = min(range(len(levels)), key=lambda level: abs(levels[level] - indent))
            del levels[nearest + 1 :]
        statement.depth = len(levels) - 1
    return True


class _Blocks:
    def __init__(self, statements: list[_Statement]) -> None:
        self.statements = statements

    def assign(self, one_statement: bool) -> None:
        count = len(self.statements)
        if one_statement and self.statements[0].opens and self.statements[0].word not in ("if", "try"):
            self._fill(1, count, 1, count)
        else:
            self._fill(0, count, 0, count)

    def _fill(self, index: int, wanted: int, depth: int, limit: int, owner: str = "") -> int:
        """Place statements up to `wanted` at this depth. A nested block may run on as far as `limit`."""
        while index < wanted:
            statement = self.statements[index]
            if owner and statement.word in _CLAUSES:
                break
            index = self._place(index, depth, limit)
            if owner and owner != "def" and statement.word in ("return", "raise", "break", "continue"):
                break
        return index

    def _place(self, index: int, depth: int, limit: int) -> int:
        """Place one statement with its body and its further clauses."""
        first = self.statements[index]
        assigned: set[str] = set()
        while True:
            header = self.statements[index]
            header.depth = depth
            start = index + 1
            if header.opens and start < limit and depth < MAX_DEPTH:
                horizon = min(limit, start + MAX_BLOCK_STATEMENTS)
                wanted = max(start + 1, self._body_end(index, horizon, assigned))
                inner = wanted if header.word in ("def", "class") else limit
                index = self._fill(start, wanted, depth + 1, inner, header.word)
                assigned = assigned.union(*(statement.assigns for statement in self.statements[start:index]))
            else:
                index = start
            is_last = header.word in ("else", "finally") and first.word == "if"
            if index >= limit or is_last or _CLAUSES.get(self.statements[index].word) != first.word:
                return index

    def _body_end(self, index: int, horizon: int, assigned: set[str]) -> int:
        header = self.statements[index]
        if header.word == "class":
            return self._class_end(index, horizon)
        if header.word == "def":
            return self._function_end(index, horizon)
        if "__name__" in header.code:
            return horizon
        end = self._first(index + 2, horizon, lambda s: s.after_gap or s.defines or s.word in ("import", "from"))
        if header.word in ("for", "while"):
            return self._loop_end(index, self._first(index + 2, end, lambda s: s.word == "return"))
        if header.word == "with":
            return self._first(index + 2, end, lambda s: s.word in ("return", "print", "with") or not s.assigns)
        if header.word in ("if", "elif", "try"):
            clause = self._own_clause(index, end)
            if clause is not None:
                return clause
        return self._first(index + 2, end, lambda s: not (s.assigns & assigned or s.word in ("break", "continue")))

    def _first(self, start: int, end: int, test: Callable[[_Statement], object]) -> int:
        return next((index for index in range(start, end) if test(self.statements[index])), end)

    def _own_clause(self, index: int, end: int) -> int | None:
        """The `else` or `except` of this header. A nested `if` takes the first one, unless no other follows."""
        nested = 0
        for position in range(index + 1, end):
            word = self.statements[position].word
            if word in ("if", "try"):
                nested += 1
            elif word in _CLAUSES:
                if not nested:
                    return position
                nested -= word != "elif"
        return None

    def _class_end(self, index: int, horizon: int) -> int:
        position = index + 1
        seen_method = False
        while position < horizon:
            statement = self.statements[position]
            if statement.word == "def":
                static = self.statements[position - 1].code.startswith("@")
                if seen_method and not static and not re.search(r"\(\s*(?:self|cls)\b", statement.code):
                    break
                seen_method = True
                position = max(position + 2, self._function_end(position, horizon))
            elif statement.code.startswith("@") or (not seen_method and not statement.after_gap):
                position += 1
            else:
                break
        return min(position, horizon)

    def _function_end(self, index: int, horizon: int) -> int:
        header = self.statements[index]
        name = first_word(header.code[3:])
        local = set(re.findall(r"[(,]\s*\**(\w+)", header.code))
        is_method = "self" in local
        end = self._first(index + 2, horizon, lambda s: s.defines or "__name__" in s.code or name in s.names)
        returns = [i for i in range(index + 1, end) if self.statements[i].word in ("return", "yield")]
        if returns:
            return returns[-1] + 1
        if is_method:
            users = [i for i in range(index + 1, end) if "self" in self.statements[i].names]
            return self._first(
                max(users, default=index) + 1, end, lambda s: s.after_gap or not s.word.startswith("assert")
            )
        for position in range(index + 1, end):
            statement = self.statements[position]
            if statement.after_gap and position > index + 1 and not (statement.names - statement.assigns) & local:
                return position
            local |= statement.assigns
        return end

    def _loop_end(self, index: int, end: int) -> int:
        """A loop runs to the last statement that needs its variable or changes something at every pass."""
        header = self.statements[index]
        earlier = self.statements[max(0, index - MAX_BLOCK_STATEMENTS) : index]
        outer = set().union(*(statement.assigns for statement in earlier))
        varying = set(re.findall(r"\w+", header.code.partition(" in ")[0])) - {"for", "while", "_"}
        last = index + 1
        for position in range(index + 1, end):
            statement = self.statements[position]
            if statement.word == "for" and statement.code.partition(" in ")[0] == header.code.partition(" in ")[0]:
                break
            updates = re.search(r"^[\w.\[\]]+ [-+*/]= |\.(?:step|append)\(", statement.code)
            if position == index + 1 or statement.names & varying or updates or self.statements[position - 1].opens:
                last = position
                varying |= statement.assigns - outer
        return last + 1
