"""Replaces what only the reporter's machine has: its folders, its exact release and its ways of showing a value."""

import ast
import posixpath
import re

from repro.intake.draft import Draft, simple_statements
from repro.intake.entry_points import shows_a_result
from repro.intake.files import is_write
from repro.intake.syntax import dotted_name, nodes_of

_OUTSIDE = re.compile(r"/(?!tmp(?:/[^/]*)?$|dev/)|~|[A-Z]:[\\/]")
_LOGS = re.compile(r"(?:logging|_?log(?:ger)?|LOG(?:GER)?)\.(?:info|warning|error|debug)")
_PRINTERS = {
    "from icecream import ic": "ic = lambda *values: print(*values) or values[0]",
    "from rich import print": "",
}


def remove_setup(draft: Draft, tree: ast.Module) -> None:
    for statement, following in zip(tree.body, [*tree.body[1:], None], strict=False):
        is_alone = not statement.col_offset and (not following or following.lineno != statement.end_lineno)
        if is_alone and _is_setup(statement):
            draft.disable(statement.lineno - 1, statement.end_lineno or statement.lineno)
            draft.notes.append("Removed set-up that only the reporter's machine needs.")


def _is_setup(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "google.colab"
    if isinstance(statement, ast.Assert):
        return any(isinstance(node, ast.Attribute) and node.attr == "__version__" for node in ast.walk(statement.test))
    if not isinstance(statement, ast.Expr) or not isinstance(call := statement.value, ast.Call):
        return False
    name = dotted_name(call.func)
    return name == "drive.mount" or (name == "os.chdir" and any(map(_OUTSIDE.match, _texts(call))))


def _texts(call: ast.Call) -> list[str]:
    return [node.value for node in call.args if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def write_in_place(draft: Draft, tree: ast.Module) -> None:
    """A script may write only in its own folder."""
    calls = (node for node in nodes_of(tree) if isinstance(node, ast.Call) and is_write(dotted_name(node.func)))
    moved = {path: posixpath.basename(path) for call in calls for path in _texts(call) if _OUTSIDE.match(path)}
    if not moved or len(set(moved.values()) - {""}) < len(moved):
        return
    for line in draft.lines:
        text = re.sub(r"(?<=['\"])[^'\"]+(?=['\"])", lambda found: moved.get(found[0], found[0]), line.text)
        if text != line.text:
            line.text = text
            draft.notes.append("Wrote the script's files in its own folder.")


def print_plainly(draft: Draft, tree: ast.Module) -> None:
    """A run sees what is printed, and not what is logged or handed to another package."""
    needs_no_flags = "absl" in draft.text and "FLAGS" not in draft.text
    for line in draft.lines:
        if line.text in _PRINTERS:
            draft.notes.append(f"Used print in place of: {line.text}")
            line.text = _PRINTERS[line.text]
        elif line.text.strip() == "app.run(main)" and needs_no_flags:
            line.text = line.text.replace("app.run(main)", "main([])")
            draft.notes.append("Called main() without absl.")
    for statement in () if shows_a_result(tree) else simple_statements(tree):
        call = statement.value if isinstance(statement, ast.Expr) else None
        if not isinstance(call, ast.Call) or not _LOGS.fullmatch(dotted_name(call.func)) or not call.args:
            continue
        line = draft.lines[call.lineno - 1]
        if call.lineno == call.end_lineno and not line.text[: call.col_offset].strip() and ";" not in line.text:
            message, *values = (line.text.encode()[a.col_offset : a.end_col_offset].decode() for a in call.args)
            filled = f"{message} % ({', '.join(values)},)" if values else message
            line.text = f"{' ' * call.col_offset}print({filled})"
            draft.notes.append("Printed what the script logs.")
