"""Reads Python a statement at a time, so that code can be found among other text. Nothing is executed."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal

MAX_STATEMENT_LINES = 5000  # a pasted array literal can be long

Kind = Literal["code", "expression", "value", "text"]

_TOKEN = re.compile(r"""\"\"\"|'''|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|#|[(\[{]|[)\]}]""")
_REPR = re.compile(
    r"[(\[]*(?:tensor|array|Array|Buffer|DeviceArray|Tensor|matrix|masked_array|dtype|device|torch\.Size|"
    r"Counter|torch\.return_types\.\w+|np\.(?:float|int|uint|complex|bool)\w*)\("
)
_CONTAINER = re.compile(r"(?:OrderedDict|FrozenDict|\w+Result)$")
_VALUE_WORDS = frozenset({"nan", "inf", "NaN", "Inf", "nanj", "infj"})
_CONTINUING = {"elif": "if 1: pass\n", "else": "if 1: pass\n", "except": "try: pass\n", "finally": "try: pass\n"}
_FIRST_WORD = re.compile(r"\s*(\w*)")


@lru_cache(maxsize=8)
def parse(source: str) -> ast.Module | None:
    """The tree is shared between callers, so it must not be changed."""
    return _parse(source)


@lru_cache(maxsize=8)
def nodes_of(tree: ast.Module) -> tuple[ast.AST, ...]:
    return tuple(ast.walk(tree))


def _parse(source: str) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def first_word(line: str) -> str:
    found = _FIRST_WORD.match(line)
    return found[1] if found else ""


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def scan(line: str, quote: str = "") -> tuple[int, str, int]:
    """Return the change in bracket depth, the triple quote still open, and where the line's comment starts."""
    depth = position = 0
    while True:
        if quote:
            end = line.find(quote, position)
            if end < 0:
                return depth, quote, len(line)
            position, quote = end + 3, ""
        token = _TOKEN.search(line, position)
        if not token or token[0] == "#":
            return depth, "", token.start() if token else len(line)
        position = token.end()
        if token[0] in ('"""', "'''"):
            quote = token[0]
        elif token[0][0] not in "\"'":
            depth += 1 if token[0] in "([{" else -1


def split_comment(line: str) -> tuple[str, str]:
    start = scan(line)[2]
    return line[:start].rstrip(), line[start:]


def statement_end(lines: Sequence[str], start: int) -> int | None:
    """The index after the logical line that begins at `start`, or None if a bracket or string is never closed."""
    depth, quote = 0, ""
    for index in range(start, min(len(lines), start + MAX_STATEMENT_LINES)):
        change, quote, comment = scan(lines[index], quote)
        depth += change
        if depth <= 0 and not quote and not lines[index][:comment].endswith("\\"):
            return index + 1
    return None


def logical_lines(lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    start = 0
    while start < len(lines):
        end = statement_end(lines, start) or min(len(lines), start + MAX_STATEMENT_LINES)
        yield start, end
        start = end


def opens_block(statement: str) -> bool:
    return split_comment(statement.rpartition("\n")[2])[0].endswith(":")


@lru_cache(maxsize=1024)
def parse_statement(statement: str) -> ast.Module | None:
    """Parse one logical line, supplying the body or the earlier clause that it needs in order to stand alone."""
    source = statement.strip()
    word = first_word(source)
    if source.startswith("@"):
        return _parse(source + "\ndef _(): pass")
    if opens_block(source):
        source += {"match": "\n case _: pass", "try": "\n pass\nfinally: pass"}.get(word, "\n pass")
        if word == "case":
            source = "match _:\n " + source.replace("\n", "\n ")
    elif word == "try":
        source += "\nfinally: pass"
    return _parse(_CONTINUING.get(word, "") + source)


def kind_of(statement: str) -> Kind:
    """Much output and some prose is valid Python, so parsing alone does not make a line code."""
    tree = parse_statement(statement)
    if tree is None or not tree.body:
        return "text"
    node = tree.body[0]
    if isinstance(node, ast.AnnAssign) and node.value is None:
        return "text"
    if not isinstance(node, ast.Expr) or len(tree.body) > 1:
        return "code"
    source = statement.strip()
    if source.lstrip("rRfb").startswith(('"""', "'''")):
        return "expression"
    parts = list(ast.walk(node))
    if not any(isinstance(part, ast.Name) and part.id not in _VALUE_WORDS for part in parts):
        return "value"
    calls = [part for part in parts if isinstance(part, ast.Call)]
    if calls and isinstance(node.value, ast.BinOp | ast.Compare) and _REPR.match(source):
        return "code"  # nothing prints as `np.uint8(3) + 4`
    if calls and _REPR.match(source) and all(_is_repr(call) for call in calls):
        return "value"
    if calls and _is_container_of_reprs(parts):
        return "value"
    if calls and re.match(r"(?!print\b)[\w.]+(?: \(|\(\d*\) +(?:\[|-\d))", source):
        return "text"  # "Output (wrong)", "cpu(0) [1.5]"
    return "code" if calls else "expression"


def _is_container_of_reprs(parts: list[ast.AST]) -> bool:
    """As in `{'w': tensor([1.])}` or `SVDResult(S=array([2.]))`: arrays of literals, and no other names."""
    calls = [part for part in parts if isinstance(part, ast.Call)]
    if not any(map(_is_repr, calls)) or not all(_is_repr(c) or _CONTAINER.match(dotted_name(c.func)) for c in calls):
        return False
    spelled = [call.func for call in calls] + [keyword.value for call in calls for keyword in call.keywords]
    own = {id(node) for root in spelled for node in ast.walk(root)}
    return all(id(part) in own or part.id in _VALUE_WORDS for part in parts if isinstance(part, ast.Name))


def _is_repr(call: ast.Call) -> bool:
    return bool(_REPR.match(dotted_name(call.func) + "("))


def dotted_name(node: ast.AST) -> str:
    """`a.b.c` for that attribute chain; one that starts at a call or subscript begins with a dot."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    parts.append(node.id if isinstance(node, ast.Name) else "")
    return ".".join(reversed(parts))
