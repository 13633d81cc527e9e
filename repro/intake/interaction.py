"""Removes what needs a person or a screen: plots, debuggers, prompts and test runners."""

import ast
import re

from repro.intake.draft import Draft, root_of, simple_statements
from repro.intake.entry_points import shows_a_result
from repro.intake.listing import source_of
from repro.intake.names import names_in
from repro.intake.syntax import dotted_name, indent_of, nodes_of

_DEBUGGER = re.compile(r"(?:i?pdb|pudb|IPython)\b|(?:breakpoint|set_trace|embed)$")
_PLOTTING = ("matplotlib", "seaborn", "pylab")
_DRAWS = re.compile(r"(?:plt|ax\w*)\.(?:plot|semilog[xy]|loglog|scatter|imshow|hist)")
_INPUT_CALL = re.compile(r"\b(?:raw_)?input\((?:[\"'][^\"'\n]*[\"'])?\)")
_TEST_HARNESS = re.compile(
    r"(?:with_seed|retry|assert_raises_cudnn_not_satisfied|unittest\.skip|pytest\.mark\.\w+|pytest\.fixture)$"
)


def print_plotted(draft: Draft, tree: ast.Module) -> None:
    """Where a picture is all that the script shows, its curves are the result."""
    last = tree.body[-1] if tree.body else None
    echoes = isinstance(last, ast.Expr) and not re.match(r"plt$|ax|fig", root_of(last.value))
    if shows_a_result(tree) or echoes or any(line.pasted for line in draft.lines):
        return
    for statement in simple_statements(tree):
        call = statement.value if isinstance(statement, ast.Expr) else None
        line = draft.lines[statement.lineno - 1]
        drawn = isinstance(call, ast.Call) and call.args and _DRAWS.fullmatch(dotted_name(call.func))
        if drawn and isinstance(call, ast.Call):
            curves = [argument for argument in call.args if not isinstance(argument, ast.Constant)]
            rows = draft.lines[call.lineno - 1 : call.end_lineno]
            source = "\n" * (call.lineno - 1) + source_of(rows)
            shown = ast.get_source_segment(source, curves[-1]) if curves else None
            stands_alone = indent_of(line.text) == call.col_offset and ";" not in source.rstrip("; ")
            if shown and "\n" not in shown and stands_alone:
                for row in rows:
                    row.text = ""
                line.text = f"{' ' * call.col_offset}print({shown})"
                draft.notes.append("Printed the values that the script plots.")


def remove_interaction(draft: Draft, tree: ast.Module) -> None:
    names = names_in(tree)
    bound = names.bound
    plotting = {"plt", "sns"} - (bound - names.imported)
    statements = list(simple_statements(tree))
    removed: dict[int, str] = {}
    for statement in statements:
        if note := _unwanted(statement, plotting, bound):
            removed[id(statement)] = note
    kept_lines = {s.lineno for s in statements if id(s) not in removed}
    for statement in statements:
        if id(statement) not in removed:
            continue
        line = draft.lines[statement.lineno - 1]
        if statement.lineno in kept_lines or line.text[: statement.col_offset].strip():
            _blank_within_line(draft, statement)
        else:
            draft.disable(statement.lineno - 1, statement.end_lineno or statement.lineno)
        draft.notes.append(removed[id(statement)])
    if "input" not in bound:
        _answer_input(draft)


def _blank_within_line(draft: Draft, statement: ast.stmt) -> None:
    line = draft.lines[statement.lineno - 1]
    if statement.end_lineno == statement.lineno and line.text.isascii() and not line.text.lstrip().startswith("#"):
        end = statement.end_col_offset or len(line.text)
        width = end - statement.col_offset
        if width >= len("pass") and not line.text.lstrip().startswith("pass  #"):
            line.text = line.text[: statement.col_offset] + "pass".ljust(width) + line.text[end:]


def _answer_input(draft: Draft) -> None:
    for line in draft.lines:
        if not line.text.lstrip().startswith(("#", "pass  #")) and re.search(r"= *(?:raw_)?input\(", line.text):
            line.text = _INPUT_CALL.sub('""', line.text)
            draft.notes.append("Answered input() with an empty line.")


def _unwanted(statement: ast.stmt, plotting: set[str], bound: frozenset[str]) -> str:
    """Why a statement cannot stay. Names that come from a plot are added to `plotting`."""
    if isinstance(statement, ast.Import | ast.ImportFrom):
        modules = (
            [statement.module or ""] if isinstance(statement, ast.ImportFrom) else [a.name for a in statement.names]
        )
        if all(module.startswith(_PLOTTING) for module in modules):
            plotting.update(alias.asname or alias.name.partition(".")[0] for alias in statement.names)
            return "Removed plotting."
        if modules == ["common"] and any(alias.name == "with_seed" for alias in statement.names):
            return "Removed an import from the framework's test suite."
        return "Removed debugger calls." if all(_DEBUGGER.match(module) for module in modules) else ""
    if isinstance(statement, ast.Assign):
        if root_of(statement.value) in plotting or root_of(statement.targets[0]) in plotting:
            plotting.update(node.id for node in ast.walk(statement.targets[0]) if isinstance(node, ast.Name))
            return "Removed plotting."
        return ""
    if not isinstance(statement, ast.Expr) or not isinstance(statement.value, ast.Call):
        return ""
    name = dotted_name(statement.value.func)
    if root_of(statement.value) in plotting or name in ("cv2.imshow", "cv2.waitKey"):
        return "Removed plotting."
    if name in ("input", "raw_input") and name not in bound:
        return "Removed a wait for input()."
    if name in ("unittest.main", "pytest.main", "nose.runmodule", "run_tests", "absltest.main", "tvm.testing.main"):
        return "Replaced the test runner with direct calls."
    return "Removed debugger calls." if _DEBUGGER.match(name) else ""


def remove_harness(draft: Draft, tree: ast.Module) -> None:
    """The tests are called directly, so neither pytest nor the framework's test suite is needed."""
    own = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    for node in nodes_of(tree):
        for decorator in node.decorator_list if isinstance(node, ast.FunctionDef) else ():
            name = dotted_name(decorator.func if isinstance(decorator, ast.Call) else decorator)
            if _TEST_HARNESS.match(name) and name not in own:
                for line in draft.lines[decorator.lineno - 1 : decorator.end_lineno]:
                    line.text = " " * indent_of(line.text) + "# " + line.text.strip()
                draft.notes.append(f"Removed the test suite's @{name} decorator.")
    users = [index for index, line in enumerate(draft.lines) if re.match(r"[^#]*\bpytest\b", line.text)]
    if len(users) == 1 and draft.lines[users[0]].text.strip() == "import pytest":
        draft.disable(users[0], users[0] + 1)
