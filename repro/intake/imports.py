"""Repairs to a script's imports: those it lacks, those it never uses, and those of files pasted beside it."""

import ast
import re
from collections import Counter, defaultdict
from itertools import takewhile

from repro.intake.aliases import alias_imports
from repro.intake.draft import Draft
from repro.intake.listing import Line, source_of
from repro.intake.names import CALLED_NUMPY, names_in, third_party, usual_import
from repro.intake.syntax import dotted_name, nodes_of

_QUALIFIER = re.compile(r"(?<![\w.])(\w++)\.(?=\w)")
_PYTHON2_NAMES = {"xrange": "xrange = range", "long": "long = int", "display": "display = print"}
_ONLY_IF_CALLED = frozenset(
    {
        "tensor",
        "grad",
        "same",
        "cpu",
        "gpu",
        "record",
        "randn",
        "rand",
        "randint",
        "scan",
        "checkpoint",
        "jacobian",
        "hessian",
        *CALLED_NUMPY.split(),
    }
)
_ONLY_AS_MODULE = frozenset({"T", "R", "I", "F", "init", "time", "random", "sym", "special", "stats", "signal"})
_ALWAYS_KEPT = frozenset({"mxnet", "torch", "jax", "onnxruntime", "onnx", "tvm", "numpy"})


def join_files(draft: Draft, tree: ast.Module) -> None:
    """A report may paste two files, of which the second imports from the first."""
    defined: set[str] = set()
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            defined.add(statement.name)
        elif isinstance(statement, ast.ImportFrom) and all(alias.name in defined for alias in statement.names):
            draft.disable(statement.lineno - 1, statement.end_lineno or statement.lineno)
            draft.notes.append(f"Joined {statement.module}.py and the script that imports it.")


def join_modules(draft: Draft, tree: ast.Module) -> None:
    """The same, where the second file says `import model` and then `model.Net`."""
    used: defaultdict[str, set[str]] = defaultdict(set)
    for node in nodes_of(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            used[node.value.id].add(node.attr)
    pasted = set(re.findall(r"\b(\w{1,60})\.py\b", draft.text))
    defined: set[str] = set()
    joined: set[str] = set()
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            defined.add(statement.name)
        elif isinstance(statement, ast.Import) and len(statement.names) == 1:
            module = statement.names[0].name
            if module in pasted and used[module] and used[module] <= defined:
                joined.add(module)
                draft.disable(statement.lineno - 1, statement.lineno)
                draft.notes.append(f"Joined {module}.py and the script that imports it.")
    for line in draft.lines if joined else ():
        line.text = _QUALIFIER.sub(lambda found: "" if found[1] in joined else found[0], line.text)


def drop_unused_imports(draft: Draft, tree: ast.Module) -> None:
    """One package that cannot be installed would stop a script that never needed it."""
    used = {node.id for node in nodes_of(tree) if isinstance(node, ast.Name)} | {"*"}
    alone = Counter(statement.lineno for statement in tree.body)
    for statement in tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom) and alone[statement.lineno] == 1:
            own = names_in(ast.Module([statement], []))
            modules = third_party(own.modules)
            if modules and not own.imported & used and not _ALWAYS_KEPT.intersection(modules):
                draft.disable(statement.lineno - 1, statement.end_lineno or statement.lineno)
                draft.notes.append(f"Removed the import of {', '.join(modules)}, which nothing uses.")
            elif (
                isinstance(statement, ast.Import)
                and len(statement.names) > 1
                and statement.lineno == statement.end_lineno
            ):
                _drop_unused_names(draft, statement, used)


def _drop_unused_names(draft: Draft, statement: ast.Import, used: set[str]) -> None:
    unused = [
        alias
        for alias in statement.names
        if set(third_party((alias.name,))) - _ALWAYS_KEPT and (alias.asname or alias.name.partition(".")[0]) not in used
    ]
    if unused:
        kept = [alias for alias in statement.names if alias not in unused]
        draft.lines[statement.lineno - 1].text = ast.unparse(ast.Import(kept)) if kept else ""
        draft.notes.append(f"Removed the import of {', '.join(alias.name for alias in unused)}, which nothing uses.")


def hoist_future(draft: Draft, tree: ast.Module) -> None:
    for index, statement in enumerate(tree.body):
        if (
            index > bool(ast.get_docstring(tree))
            and isinstance(statement, ast.ImportFrom)
            and statement.module == "__future__"
        ):
            draft.lines.insert(0, draft.lines.pop(statement.lineno - 1))


def add_imports(draft: Draft, tree: ast.Module) -> None:
    names = names_in(tree)
    added = [] if names.star_import else list(alias_imports(tree, draft.framework).values())
    for name in names.needed:
        if name in _PYTHON2_NAMES:
            added.append(_PYTHON2_NAMES[name])
        elif name == "np" and draft.framework == "mxnet" and _means_mxnet_numpy(source_of(draft.lines)):
            added.append("from mxnet import np")
        elif name == "np" and draft.framework == "jax" and _means_jax_numpy(tree):
            added.append("import jax.numpy as np")
        elif (usual := usual_import(name, draft.framework)) and _may_import(name, usual, tree, names.star_import):
            added.append(usual)
    if not added:
        return
    # A framework reads its variables as it loads, so leading assignments to os.environ stay ahead of it.
    position = _after_preamble(tree)
    for statement in sorted(added, key=lambda text: text.startswith("import"))[:]:
        early = statement in ("import os", "import sys")
        draft.lines.insert(_after_future(tree) if early else position, Line(statement))
        position += early
    draft.notes.append("Added what the script uses but does not define: " + "; ".join(sorted(added)) + ".")


def _means_mxnet_numpy(source: str) -> bool:
    return bool(re.search(r"\bnpx\.|attach_grad\(", source)) and not re.search(r"\b(?:nd|ndarray|sym|mx\.np)\.", source)


def _means_jax_numpy(tree: ast.Module) -> bool:
    """Early JAX code calls it `np`. The real numpy cannot work inside a function that JAX traces."""
    names = names_in(tree)
    used = {dotted_name(node) for node in nodes_of(tree) if isinstance(node, ast.Name | ast.Attribute)}
    if {"jnp", "jax.numpy"} & used or "jax.numpy" in names.modules:
        return False
    functions = (node for node in nodes_of(tree) if isinstance(node, ast.FunctionDef | ast.Lambda))
    traces = any(name.removeprefix("jax.") in ("grad", "jit", "vmap", "jacfwd", "jacrev") for name in used)
    computes = any(isinstance(part, ast.Name) and part.id == "np" for node in functions for part in ast.walk(node))
    return "onp" in used or (traces and computes)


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


def after_imports(tree: ast.Module) -> int:
    leading = takewhile(lambda node: isinstance(node, ast.Import | ast.ImportFrom), tree.body)
    return max([_after_preamble(tree), *(node.end_lineno or 0 for node in leading)])


def _subscripted(statement: ast.Assign) -> ast.AST:
    target = statement.targets[0]
    return target.value if isinstance(target, ast.Subscript) else target
