"""Repairs to a whole program, so that it runs unattended from its first line to the reported point."""

import ast
import re
from dataclasses import replace

from repro.intake import fragments, imports, interaction, outputs, portability, typos
from repro.intake.context import supplied_statements
from repro.intake.draft import Draft
from repro.intake.entry_points import calls_to_append, shows_a_result
from repro.intake.listing import Line, source_of
from repro.intake.names import names_in
from repro.intake.renamed import respelled
from repro.intake.report import Device
from repro.intake.syntax import nodes_of, parse, split_comment
from repro.intake.topic import is_numerical_error

_EXCEPTION = re.compile(r"\w(?:Error|Exception)\b|Traceback|Check failed")
_SLIPS = frozenset({"NameError", "SyntaxError", "IndentationError", "KeyboardInterrupt", "AttributeError"})


def repair(lines: list[Line], framework: str | None, text: str, device: Device | None) -> Draft:
    """Edits a copy of the lines. `text` is the whole report, and `device` is where its sentences put the fault."""
    draft = Draft([replace(line) for line in lines], framework, text, device, [ln.repair for ln in lines if ln.repair])
    _skip_slips(draft)
    steps = (
        typos.restore_underscores,
        fragments.import_before_use,
        fragments.define_before_use,
        fragments.keep_last_value,
        fragments.drop_final_return,
        typos.correct_names,
        portability.remove_setup,
        portability.write_in_place,
        portability.print_plainly,
        interaction.print_plotted,
        interaction.remove_interaction,
        _respell,
        imports.join_files,
        imports.join_modules,
        _call_entry_points,
        interaction.remove_harness,
        imports.hoist_future,
        _supply_context,
        imports.drop_unused_imports,
        imports.add_imports,
        _print_last_value,
    )
    source, tree = "", None
    for step in steps:
        if source != (source := source_of(draft.lines)):
            tree = parse(source)
        if tree is None:
            break
        step(draft, tree)
    return draft


def _skip_slips(draft: Draft) -> None:
    """A transcript carries on after a typing mistake. A script would stop there."""
    answered = [index for index, line in enumerate(draft.lines) if line.pasted]
    for index in answered[:-1]:
        line = draft.lines[index]
        found = outputs.find_raised(line.pasted)
        if found and line.tied and (found[1].type in _SLIPS or not is_numerical_error(found[1])):
            end = index + 1
            while end < len(draft.lines) and draft.lines[end].text.startswith((" ", ")", "]")):
                end += 1
            draft.disable(index, end)
            draft.notes.append(f"Skipped a statement that raised an unrelated {found[1].type} in the transcript.")


def _respell(draft: Draft, tree: ast.Module) -> None:
    has_own = any(isinstance(node, ast.FunctionDef) and node.name.startswith("iter") for node in nodes_of(tree))
    for line in draft.lines:
        if not has_own and (plain := re.sub(r"\.iter(items|keys|values)\(\)", r".\1()", line.text)) != line.text:
            line.text = plain
            draft.notes.append("Replaced Python 2's dictionary methods.")
        code, comment = split_comment(line.text)
        if (renamed := respelled(code, draft.framework, draft.text)) != code:
            line.text = f"{renamed}  {comment}".rstrip()
            draft.notes.append("Replaced names that newer releases dropped with ones that mean the same.")


def _supply_context(draft: Draft, tree: ast.Module) -> None:
    statements = supplied_statements(tree, draft.framework, draft.text, draft.device)
    position = imports.after_imports(tree)
    draft.lines[position:position] = map(Line, statements)
    draft.notes += [f"Added, going by the report's words: {statement}" for statement in statements]


def _call_entry_points(draft: Draft, tree: ast.Module) -> None:
    for name, call in calls_to_append(tree, draft.text):
        draft.lines += [Line(""), *(Line(text) for text in call.split("\n"))]
        draft.notes.append(f"Added a call to {name}, which nothing called.")


def _print_last_value(draft: Draft, tree: ast.Module) -> None:
    """A script that shows nothing, in a report that has no exception, is about the last value that it computes."""
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Assign) or not isinstance(last.value, ast.Call | ast.BinOp):
        return
    is_silent = not shows_a_result(tree) and not any(line.pasted or line.echo for line in draft.lines)
    can_run = not names_in(tree).needed and not _EXCEPTION.search(draft.text)
    if is_silent and can_run and isinstance(target := last.targets[0], ast.Name):
        draft.lines.append(Line(f"print({target.id})"))
        draft.notes.append(f"Printed {target.id}, because the script shows nothing.")
