"""Turns the chosen program into the script that will run, and says what it still lacks."""

import ast
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from repro.intake.entry_points import returns_a_value, shows_a_result, silent_functions
from repro.intake.files import local_modules, needed_files, other_inputs
from repro.intake.frameworks import framework_of
from repro.intake.listing import Line, source_of
from repro.intake.names import names_in, third_party
from repro.intake.programs import Program
from repro.intake.repairs import repair
from repro.intake.report import Device
from repro.intake.syntax import dotted_name, kind_of, logical_lines, parse, split_comment

MAX_NAMES_LISTED = 8
MAX_QUOTED_CHARACTERS = 80

_WORK = (ast.Call, ast.BinOp, ast.Assert, ast.Compare, ast.While, ast.For, ast.Raise, ast.AugAssign)
_PLACEHOLDER = re.compile(r"(?m)^\s*[\w., ]+ = (?:\.\.\.|[\w.]+\(\.\.\.\))\s*(?:#.*)?$")
_SHOWS_NOTHING = re.compile(r"(?:^|\.)(?:print|pprint|display|assert\w*|backward|waitall|debug|main|seed|manual_seed)$")


@dataclass
class Script:
    lines: list[Line]
    framework: str | None
    tree: ast.Module | None = None
    repairs: list[str] = field(default_factory=list)
    imports: tuple[str, ...] = ()
    needed_files: tuple[str, ...] = ()
    missing: list[str] = field(default_factory=list)

    @property
    def source(self) -> str:
        return source_of(self.lines) + "\n"


def build_script(program: Program, text: str, supplied: Collection[str] = (), device: Device | None = None) -> Script:
    """`supplied` names the attached files, and `device` is where the prose puts the fault."""
    before = parse(program.source)
    if before is not None:
        names = names_in(before)
        framework = framework_of([*third_party(names.modules), *names.needed], text)
    else:
        framework = framework_of(re.findall(r"(?m)^\s*(?:import|from) (\w+)", program.source), text)
    draft = repair(program.lines, framework, text, device)
    notes = [note for part in program.parts for note in part.repairs] + draft.notes
    script = Script(draft.lines, framework, repairs=list(dict.fromkeys(notes)))
    script.tree = parse(script.source)
    if script.tree is None:
        script.missing.append(_describe_breakage(script.lines))
    else:
        _find_missing(script, script.tree, supplied)
        _mark_echoes(script.lines, script.tree)
    return script


def _find_missing(script: Script, tree: ast.Module, supplied: Collection[str]) -> None:
    names = names_in(tree)
    modules = third_party(names.modules)
    own = {*local_modules(modules), *(module for module in modules if f"{module}.py" in supplied)}
    script.imports = tuple(module for module in modules if module not in own)
    if any(module.startswith("torch.testing._internal") for module in names.modules):
        script.imports += ("expecttest",)  # PyTorch's own TestCase needs it
    script.needed_files = (*needed_files(tree), *(f"{module}.py" for module in modules if module in own))
    have = {posixpath.basename(name) for name in supplied}
    for path in script.needed_files:
        if posixpath.basename(path.replace("\\", "/")) not in have:
            script.missing.append(f"The file {path}, which the script reads.")
    script.missing += other_inputs(tree)
    if names.needed and not names.star_import:
        listed = ", ".join(names.needed[:MAX_NAMES_LISTED]) + (", ..." if names.needed[MAX_NAMES_LISTED:] else "")
        script.missing.append(f"A complete script: this one uses {listed} without defining {_them(names.needed)}.")
    elif placeholder := _PLACEHOLDER.search(script.source):
        script.missing.append(f"The code left out at: {placeholder[0].strip()[:MAX_QUOTED_CHARACTERS]}")
    elif any(returns_a_value(node) for node in tree.body if not _defines(node)):
        script.missing.append("A complete script: this one is the inside of a function.")
    elif not any(_computes(statement) for statement in tree.body):
        script.missing.append("Code that runs the example: the script only imports and defines things.")


def _defines(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) for node in ast.walk(statement))


def _them(names: tuple[str, ...]) -> str:
    return "it" if len(names) == 1 else "them"


def _computes(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return False
    return any(isinstance(node, _WORK) for node in ast.walk(statement))


def _describe_breakage(lines: list[Line]) -> str:
    texts = [line.text for line in lines]
    for start, end in logical_lines(texts):
        statement = "\n".join(texts[start:end])
        if statement.strip() and not statement.lstrip().startswith("#") and kind_of(statement) == "text":
            return f"A script that is valid Python; this line is not: {texts[start].strip()[:MAX_QUOTED_CHARACTERS]}"
    return "The script with its indentation, inside a code fence."


def _mark_echoes(lines: list[Line], tree: ast.Module) -> None:
    """Leave `echo` set only on bare expressions whose value the reporter saw or meant to show."""
    silent = silent_functions(tree)
    is_mute = not shows_a_result(tree) and not any(line.echo for line in lines)
    echoed = set()
    for statement in tree.body:
        if not isinstance(statement, ast.Expr) or isinstance(statement.value, ast.Constant):
            continue
        called = dotted_name(statement.value.func) if isinstance(statement.value, ast.Call) else None
        if called is not None and (called in silent or _SHOWS_NOTHING.search(called)):
            continue
        if dotted_name(statement.value).endswith("__version__"):
            continue
        line = lines[statement.lineno - 1]
        is_remarked_on = is_mute and bool(split_comment(line.text)[1])
        if called is None or line.echo or is_remarked_on or statement is tree.body[-1]:
            echoed.add(statement.lineno)
    for number, line in enumerate(lines, 1):
        line.echo = number in echoed
