"""Repairs to a whole program, so that it runs unattended from its first line to the reported point."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from repro.intake import outputs
from repro.intake.context import supplied_statements
from repro.intake.entry_points import calls_to_append, shows_a_result
from repro.intake.listing import Line, source_of
from repro.intake.names import CALLED_NUMPY, names_in, third_party, usual_import
from repro.intake.renamed import respelled
from repro.intake.report import Device
from repro.intake.syntax import dotted_name, indent_of, nodes_of, parse, split_comment
from repro.intake.topic import is_numerical_error

_DEBUGGER = re.compile(r"(?:i?pdb|pudb|IPython)\b|(?:breakpoint|set_trace|embed)$")
_PLOTTING = ("matplotlib", "seaborn", "pylab")
_QUALIFIER = re.compile(r"(?<![\w.])(\w++)\.(?=\w)")
_EXCEPTION = re.compile(r"\w(?:Error|Exception)\b|Traceback|Check failed")
_DRAWS = re.compile(r"(?:plt|ax\w*)\.(?:plot|semilog[xy]|loglog|scatter|imshow|hist)")
_INPUT_CALL = re.compile(r"\b(?:raw_)?input\((?:[\"'][^\"'\n]*[\"'])?\)")
_TEST_HARNESS = re.compile(
    r"(?:with_seed|retry|assert_raises_cudnn_not_satisfied|unittest\.skip|pytest\.mark\.\w+|pytest\.fixture)$"
)
_PYTHON2_NAMES = {"xrange": "xrange = range", "long": "long = int", "display": "display = print"}
_ONLY_IF_CALLED = frozenset({"tensor", "grad", "same", "cpu", "gpu", *CALLED_NUMPY.split()})
_ONLY_AS_MODULE = frozenset({"T", "R", "I", "F", "init", "time", "random", "sym", "special", "stats", "signal"})
_ALWAYS_KEPT = frozenset({"mxnet", "torch", "jax", "onnxruntime", "onnx", "tvm", "numpy"})
_SLIPS = frozenset({"NameError", "SyntaxError", "IndentationError", "KeyboardInterrupt", "AttributeError"})


class Repairer:
    """Edits a copy of the lines and notes each change."""

    def __init__(self, lines: list[Line], framework: str | None, text: str, device: Device | None) -> None:
        """`text` is the whole report, and `device` is where its sentences put the fault."""
        self.text = text
        self.device = device
        self.lines = [replace(line) for line in lines]
        self.framework = framework
        self.notes = [line.repair for line in lines if line.repair]

    def repair(self) -> None:
        self._skip_slips()
        steps = (
            self._print_plotted,
            self._remove_interaction,
            self._respell,
            self._join_files,
            self._join_modules,
            self._call_entry_points,
            self._remove_harness,
            self._hoist_future,
            self._drop_unused_imports,
            self._supply_context,
            self._add_imports,
            self._print_last_value,
        )
        source, tree = "", None
        for step in steps:
            if source != (source := source_of(self.lines)):
                tree = parse(source)
            if tree is None:
                return
            step(tree)

    def _skip_slips(self) -> None:
        """A transcript carries on after a typing mistake. A script would stop there."""
        answered = [index for index, line in enumerate(self.lines) if line.pasted]
        for index in answered[:-1]:
            line = self.lines[index]
            found = outputs.find_raised(line.pasted)
            if found and line.tied and (found[1].type in _SLIPS or not is_numerical_error(found[1])):
                end = index + 1
                while end < len(self.lines) and self.lines[end].text.startswith((" ", ")", "]")):
                    end += 1
                self._disable(index, end)
                self.notes.append(f"Skipped a statement that raised an unrelated {found[1].type} in the transcript.")

    def _disable(self, start: int, end: int) -> None:
        indent = indent_of(self.lines[start].text)
        for index in range(start, end):
            lead = "pass  # " if indent and index == start else "# "
            self.lines[index] = Line(" " * indent + lead + self.lines[index].text.strip())

    def _print_plotted(self, tree: ast.Module) -> None:
        """Where a picture is all that the script shows, its curves are the result."""
        last = tree.body[-1] if tree.body else None
        echoes = isinstance(last, ast.Expr) and not re.match(r"plt$|ax|fig", _root(last.value))
        if shows_a_result(tree) or echoes or any(line.pasted for line in self.lines):
            return
        for statement in _simple_statements(tree):
            call = statement.value if isinstance(statement, ast.Expr) else None
            line = self.lines[statement.lineno - 1]
            drawn = isinstance(call, ast.Call) and call.args and _DRAWS.fullmatch(dotted_name(call.func))
            if drawn and isinstance(call, ast.Call) and call.lineno == call.end_lineno:
                curves = [argument for argument in call.args if not isinstance(argument, ast.Constant)]
                shown = ast.get_source_segment("\n" * (call.lineno - 1) + line.text, curves[-1]) if curves else None
                if shown and indent_of(line.text) == call.col_offset and ";" not in line.text.rstrip("; "):
                    line.text = f"{' ' * call.col_offset}print({shown})"
                    self.notes.append("Printed the values that the script plots.")

    def _respell(self, tree: ast.Module) -> None:
        for line in self.lines:
            code, comment = split_comment(line.text)
            if (renamed := respelled(code, self.framework)) != code:
                line.text = f"{renamed}  {comment}".rstrip()
                self.notes.append("Replaced names that newer releases dropped with ones that mean the same.")

    def _remove_interaction(self, tree: ast.Module) -> None:
        names = names_in(tree)
        bound = names.bound
        plotting = {"plt", "sns"} - (bound - names.imported)
        statements = list(_simple_statements(tree))
        removed: dict[int, str] = {}
        for statement in statements:
            if note := _unwanted(statement, plotting, bound):
                removed[id(statement)] = note
        kept_lines = {s.lineno for s in statements if id(s) not in removed}
        for statement in statements:
            if id(statement) not in removed:
                continue
            line = self.lines[statement.lineno - 1]
            if statement.lineno in kept_lines or line.text[: statement.col_offset].strip():
                self._blank_within_line(statement)
            else:
                self._disable(statement.lineno - 1, statement.end_lineno or statement.lineno)
            self.notes.append(removed[id(statement)])
        if "input" not in bound:
            self._answer_input()

    def _blank_within_line(self, statement: ast.stmt) -> None:
        line = self.lines[statement.lineno - 1]
        if statement.end_lineno == statement.lineno and line.text.isascii() and not line.text.lstrip().startswith("#"):
            end = statement.end_col_offset or len(line.text)
            width = end - statement.col_offset
            if width >= len("pass") and not line.text.lstrip().startswith("pass  #"):
                line.text = line.text[: statement.col_offset] + "pass".ljust(width) + line.text[end:]

    def _join_files(self, tree: ast.Module) -> None:
        """A report may paste two files, of which the second imports from the first."""
        defined: set[str] = set()
        for statement in tree.body:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                defined.add(statement.name)
            elif isinstance(statement, ast.ImportFrom) and all(alias.name in defined for alias in statement.names):
                self._disable(statement.lineno - 1, statement.end_lineno or statement.lineno)
                self.notes.append(f"Joined {statement.module}.py and the script that imports it.")

    def _join_modules(self, tree: ast.Module) -> None:
        """The same, where the second file says `import model` and then `model.Net`."""
        used: defaultdict[str, set[str]] = defaultdict(set)
        for node in nodes_of(tree):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                used[node.value.id].add(node.attr)
        pasted = set(re.findall(r"\b(\w{1,60})\.py\b", self.text))
        defined: set[str] = set()
        joined: set[str] = set()
        for statement in tree.body:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                defined.add(statement.name)
            elif isinstance(statement, ast.Import) and len(statement.names) == 1:
                module = statement.names[0].name
                if module in pasted and used[module] and used[module] <= defined:
                    joined.add(module)
                    self._disable(statement.lineno - 1, statement.lineno)
                    self.notes.append(f"Joined {module}.py and the script that imports it.")
        for line in self.lines if joined else ():
            line.text = _QUALIFIER.sub(lambda found: "" if found[1] in joined else found[0], line.text)

    def _drop_unused_imports(self, tree: ast.Module) -> None:
        """One package that cannot be installed would stop a script that never needed it."""
        used = {node.id for node in nodes_of(tree) if isinstance(node, ast.Name)} | {"*"}
        alone = Counter(statement.lineno for statement in tree.body)
        for statement in tree.body:
            if isinstance(statement, ast.Import | ast.ImportFrom) and alone[statement.lineno] == 1:
                own = names_in(ast.Module([statement], []))
                modules = third_party(own.modules)
                if modules and not own.imported & used and not _ALWAYS_KEPT.intersection(modules):
                    self._disable(statement.lineno - 1, statement.end_lineno or statement.lineno)
                    self.notes.append(f"Removed the import of {', '.join(modules)}, which nothing uses.")

    def _supply_context(self, tree: ast.Module) -> None:
        statements = supplied_statements(tree, self.framework, self.text, self.device)
        position = _after_imports(tree)
        self.lines[position:position] = map(Line, statements)
        self.notes += [f"Added, going by the report's words: {statement}" for statement in statements]

    def _remove_harness(self, tree: ast.Module) -> None:
        """The tests are called directly, so neither pytest nor the framework's test suite is needed."""
        own = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
        for node in nodes_of(tree):
            for decorator in node.decorator_list if isinstance(node, ast.FunctionDef) else ():
                name = dotted_name(decorator.func if isinstance(decorator, ast.Call) else decorator)
                if _TEST_HARNESS.match(name) and name not in own:
                    for line in self.lines[decorator.lineno - 1 : decorator.end_lineno]:
                        line.text = " " * indent_of(line.text) + "# " + line.text.strip()
                    self.notes.append(f"Removed the test suite's @{name} decorator.")
        users = [index for index, line in enumerate(self.lines) if re.match(r"[^#]*\bpytest\b", line.text)]
        if len(users) == 1 and self.lines[users[0]].text.strip() == "import pytest":
            self._disable(users[0], users[0] + 1)

    def _answer_input(self) -> None:
        for line in self.lines:
            if not line.text.lstrip().startswith(("#", "pass  #")) and re.search(r"= *(?:raw_)?input\(", line.text):
                line.text = _INPUT_CALL.sub('""', line.text)
                self.notes.append("Answered input() with an empty line.")

    def _call_entry_points(self, tree: ast.Module) -> None:
        for name, call in calls_to_append(tree):
            self.lines += [Line(""), *(Line(text) for text in call.split("\n"))]
            self.notes.append(f"Added a call to {name}, which nothing called.")

    def _print_last_value(self, tree: ast.Module) -> None:
        """A script that shows nothing, in a report that has no exception, is about the last value that it computes."""
        last = tree.body[-1] if tree.body else None
        if not isinstance(last, ast.Assign) or not isinstance(last.value, ast.Call | ast.BinOp):
            return
        is_silent = not shows_a_result(tree) and not any(line.pasted or line.echo for line in self.lines)
        can_run = not names_in(tree).needed and not _EXCEPTION.search(self.text)
        if is_silent and can_run and isinstance(target := last.targets[0], ast.Name):
            self.lines.append(Line(f"print({target.id})"))
            self.notes.append(f"Printed {target.id}, because the script shows nothing.")

    def _hoist_future(self, tree: ast.Module) -> None:
        for index, statement in enumerate(tree.body):
            if (
                index > bool(ast.get_docstring(tree))
                and isinstance(statement, ast.ImportFrom)
                and statement.module == "__future__"
            ):
                self.lines.insert(0, self.lines.pop(statement.lineno - 1))

    def _add_imports(self, tree: ast.Module) -> None:
        names = names_in(tree)
        added = []
        for name in names.needed:
            if name in _PYTHON2_NAMES:
                added.append(_PYTHON2_NAMES[name])
            elif name == "np" and self.framework == "mxnet" and _means_mxnet_numpy(source_of(self.lines)):
                added.append("from mxnet import np")
            elif (usual := usual_import(name, self.framework)) and _may_import(name, usual, tree, names.star_import):
                added.append(usual)
        if not added:
            return
        # A framework reads its variables as it loads, so leading assignments to os.environ stay ahead of it.
        position = _after_preamble(tree)
        for statement in sorted(added, key=lambda text: text.startswith("import"))[:]:
            early = statement in ("import os", "import sys")
            self.lines.insert(_after_future(tree) if early else position, Line(statement))
            position += early
        self.notes.append("Added what the script uses but does not define: " + "; ".join(sorted(added)) + ".")


def _means_mxnet_numpy(source: str) -> bool:
    return bool(re.search(r"\bnpx\.|attach_grad\(", source)) and not re.search(r"\b(?:nd|ndarray|sym|mx\.np)\.", source)


def _may_import(name: str, statement: str, tree: ast.Module, star_import: bool) -> bool:
    """A name such as `T` or `grad` is taken for the framework's only when it is used like a module or a function."""
    if star_import and statement.startswith("from"):
        return False
    if name not in _ONLY_IF_CALLED | _ONLY_AS_MODULE:
        return True
    if name in _ONLY_IF_CALLED:
        return any(isinstance(node, ast.Call) and dotted_name(node.func) == name for node in nodes_of(tree))
    return any(isinstance(node, ast.Attribute) and dotted_name(node.value) == name for node in nodes_of(tree))


def _after_future(tree: ast.Module) -> int:
    futures = [s for s in tree.body if isinstance(s, ast.ImportFrom) and s.module == "__future__"]
    return (futures[-1].end_lineno or 0) if futures else 0


def _after_preamble(tree: ast.Module) -> int:
    position = _after_future(tree)
    for statement in tree.body:
        if isinstance(statement, ast.Assign) and re.match(r"os\.environ\b", dotted_name(_subscripted(statement))):
            position = statement.end_lineno or position
        elif not isinstance(statement, ast.Import | ast.ImportFrom):
            break
    return position


def _after_imports(tree: ast.Module) -> int:
    leading = takewhile(lambda node: isinstance(node, ast.Import | ast.ImportFrom), tree.body)
    return max([_after_preamble(tree), *(node.end_lineno or 0 for node in leading)])


def _subscripted(statement: ast.Assign) -> ast.AST:
    target = statement.targets[0]
    return target.value if isinstance(target, ast.Subscript) else target


def _simple_statements(tree: ast.Module) -> Iterator[ast.stmt]:
    found = [node for node in nodes_of(tree) if isinstance(node, ast.stmt) and not hasattr(node, "body")]
    return iter(sorted(found, key=lambda node: (node.lineno, node.col_offset)))


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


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
        if _root(statement.value) in plotting or _root(statement.targets[0]) in plotting:
            plotting.update(node.id for node in ast.walk(statement.targets[0]) if isinstance(node, ast.Name))
            return "Removed plotting."
        return ""
    if not isinstance(statement, ast.Expr) or not isinstance(statement.value, ast.Call):
        return ""
    name = dotted_name(statement.value.func)
    if _root(statement.value) in plotting or name in ("cv2.imshow", "cv2.waitKey"):
        return "Removed plotting."
    if name in ("input", "raw_input") and name not in bound:
        return "Removed a wait for input()."
    if name in ("unittest.main", "pytest.main", "nose.runmodule", "run_tests", "absltest.main", "tvm.testing.main"):
        return "Replaced the test runner with direct calls."
    return "Removed debugger calls." if _DEBUGGER.match(name) else ""
