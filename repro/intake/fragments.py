"""Repairs to code that ran in a notebook, at a prompt or inside a function, and does not run as a script."""

import ast
import re
from dataclasses import replace

from repro.intake.draft import Draft
from repro.intake.entry_points import shows_a_result
from repro.intake.listing import Line
from repro.intake.names import USUAL_NAMES, names_in


def define_before_use(draft: Draft, tree: ast.Module) -> None:
    """Cells can be run in any order. A definition moves up only if it evaluates nothing as it is made."""
    needed = names_in(tree).needed
    late = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name in needed]
    if not late or any(node.decorator_list or not _is_inert(node.args) or node.returns for node in late):
        return
    rows = {row for node in late for row in range(node.lineno - 1, node.end_lineno or 0)}
    top = next(node for node in tree.body if not isinstance(node, ast.Import | ast.ImportFrom))
    first = min(node.lineno for node in [top, *getattr(top, "decorator_list", ())]) - 1
    rest = [line for row, line in enumerate(draft.lines) if row >= first and row not in rows]
    draft.lines[first:] = [*(draft.lines[row] for row in sorted(rows)), *rest]
    draft.notes.append(f"Moved {', '.join(node.name for node in late)} ahead of the code that calls it.")


def import_before_use(draft: Draft, tree: ast.Module) -> None:
    """A model is often pasted first, and its imports with the code that drives it."""
    others = [node.lineno for node in tree.body if not isinstance(node, ast.Import | ast.ImportFrom)]
    if not any(
        isinstance(node, ast.Import | ast.ImportFrom) and node.lineno > others[0] for node in tree.body if others
    ):
        return
    waiting: dict[str, int] = {}  # the first row that needs each name
    bound: set[str] = set()
    moves = []
    for statement in tree.body:
        names = names_in(ast.Module([statement], [])).bound
        first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())]) - 1
        if isinstance(statement, ast.Import | ast.ImportFrom):
            moves += [(min(rows), statement)] if (rows := [waiting[name] for name in names if name in waiting]) else []
        elif not statement.col_offset:
            for name in _evaluated_at_once(statement) - bound:
                waiting.setdefault(name, first)
        bound |= names
        for name in names:
            waiting.pop(name, None)
    for row, statement in sorted(moves, key=lambda move: (move[0], move[1].lineno), reverse=True):
        draft.lines.insert(row, Line(ast.unparse(statement)))
    if moves:
        draft.notes.append("Repeated imports ahead of the code that needs them.")


def _evaluated_at_once(statement: ast.stmt) -> set[str]:
    parts: list[ast.AST] = [statement]
    inner: set[str] = set()
    if isinstance(statement, ast.ClassDef):
        parts, inner = (
            [*statement.bases, *statement.decorator_list],
            inner.union(*map(_evaluated_at_once, statement.body)),
        )
    elif isinstance(statement, ast.FunctionDef):
        parts = [statement.args, *statement.decorator_list]
    return inner | {node.id for part in parts for node in ast.walk(part) if isinstance(node, ast.Name)}


def _is_inert(arguments: ast.arguments) -> bool:
    return not any(isinstance(node, ast.Name) for node in ast.walk(arguments))


def keep_last_value(draft: Draft, tree: ast.Module) -> None:
    """At a prompt, `_` is the value that was shown last."""
    if "_" not in names_in(tree).needed:
        return
    wanted = False
    for statement in reversed(tree.body):
        line = draft.lines[statement.lineno - 1]
        is_shown = isinstance(statement, ast.Expr) and line.pasted and not line.text.startswith("print")
        if wanted and is_shown and not statement.col_offset:
            draft.lines.insert(statement.end_lineno or statement.lineno, replace(line, text="_"))
            draft.lines[statement.lineno - 1] = Line(f"_ = {line.text}")
            draft.notes.append("Set _ to the last value shown, as a prompt does.")
            wanted = False
        wanted = wanted or any(isinstance(node, ast.Name) and node.id == "_" for node in ast.walk(statement))


def drop_final_return(draft: Draft, tree: ast.Module) -> None:
    """The body of a function that takes nothing is a whole script."""
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Return) or last.col_offset or not set(names_in(tree).needed) <= USUAL_NAMES:
        return
    if shows_a_result(tree):
        draft.disable(last.lineno - 1, last.end_lineno or last.lineno)
    else:
        line = draft.lines[last.lineno - 1]
        line.text = re.sub(r"^return ?", "", line.text)
    draft.notes.append("Removed a return that stands outside any function.")
