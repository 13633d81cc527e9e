"""Calls for the tests and functions that a report defines and never runs. A failed assertion propagates from each."""

import ast
import re
from collections.abc import Iterator
from copy import deepcopy
from functools import lru_cache

from repro.intake.names import USUAL_NAMES, names_in
from repro.intake.syntax import dotted_name, nodes_of, parse

MAX_QUOTED_CALLS = 6

_QUOTED_CALL = re.compile(r"(?<!`)`(\w+\([^`\n]{0,200}\))`")
_OUTPUT_CALLS = ("print", "assert", "allclose", "check")


def calls_to_append(tree: ast.Module, text: str = "") -> list[tuple[str, str]]:
    """Pairs of a name and the source that runs it."""
    used = {node.id for node in nodes_of(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    unused = [node for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name not in used]
    fixtures = {node.name for node in tree.body if isinstance(node, ast.FunctionDef) and _is_fixture(node)}
    calls: list[tuple[str, str]] = []
    for node in unused:
        if isinstance(node, ast.ClassDef):
            calls += _method_calls(node)
        elif node.name.startswith("test") and (call := _call(node, node.name, fixtures)):
            calls.append((f"{node.name}()", call))
    ends_in_expression = bool(tree.body) and isinstance(tree.body[-1], ast.Expr)
    is_idle = not ends_in_expression and not any(
        shows_a_result(node) for node in tree.body if not isinstance(node, ast.FunctionDef | ast.ClassDef)
    )
    if not calls and is_idle:
        functions = [
            node for node in unused if isinstance(node, ast.FunctionDef) and (shows_a_result(node) or len(unused) == 1)
        ]
        calls = [(f"{node.name}()", call) for node in functions if (call := _call(node, node.name, fixtures))]
    if not calls and is_idle:
        calls = [(call, call) for call in _quoted_calls(tree, {node.name for node in unused}, text)]
    return calls


def _quoted_calls(tree: ast.Module, functions: set[str], text: str) -> list[str]:
    """As in "call `check(mx.gpu())`". One whose arguments are only placeholders is no call."""
    calls = []
    known = USUAL_NAMES | set(names_in(tree).imported) | _assigned(tree) | functions
    for span in dict.fromkeys(_QUOTED_CALL.findall(text) if functions else ()):
        quoted = parse(span) if span.partition("(")[0] in functions and "..." not in span else None
        if quoted and not span.endswith("()") and set(names_in(quoted).needed) <= known:
            calls.append(span if span.partition("(")[0] in silent_functions(tree) else f"print({span})")
    return calls[:MAX_QUOTED_CALLS]


def _assigned(tree: ast.Module) -> set[str]:
    targets = (target for node in tree.body if isinstance(node, ast.Assign) for target in node.targets)
    return {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}


def silent_functions(tree: ast.Module) -> set[str]:
    return {node.name for node in tree.body if isinstance(node, ast.FunctionDef) and not returns_a_value(node)}


def returns_a_value(function: ast.AST) -> bool:
    return any(isinstance(node, ast.Return) and node.value for node in ast.walk(function))


@lru_cache(maxsize=8)  # several repairs ask about the same tree
def shows_a_result(node: ast.AST) -> bool:
    return any(
        isinstance(part, ast.Assert)
        or (isinstance(part, ast.Call) and any(word in dotted_name(part.func) for word in _OUTPUT_CALLS))
        for part in ast.walk(node)
    )


def _is_fixture(function: ast.FunctionDef) -> bool:
    return any(dotted_name(node).endswith("fixture") for mark in function.decorator_list for node in ast.walk(mark))


def _method_calls(cls: ast.ClassDef) -> Iterator[tuple[str, str]]:
    is_case = any(dotted_name(base).endswith("TestCase") for base in cls.bases)
    if not is_case and not cls.name.startswith("Test"):
        return
    for method in cls.body:
        if isinstance(method, ast.FunctionDef) and method.name.startswith("test"):
            # debug() runs setUp and tearDown, and unlike run() it does not catch the failure.
            call = (
                f"{cls.name}({method.name!r}).debug()"
                if is_case
                else _call(method, f"{cls.name}().{method.name}", set())
            )
            if call:
                yield f"{cls.name}.{method.name}()", call


def _call(function: ast.FunctionDef, callee: str, fixtures: set[str]) -> str | None:
    """Parametrised tests run in nested loops. None if an argument has no value that we can know."""
    arguments = [argument.arg for argument in function.args.args]
    required = arguments[: len(arguments) - len(function.args.defaults)]
    loops = []
    given: dict[str, str] = {}
    for decorator in function.decorator_list:
        if (
            isinstance(decorator, ast.Call)
            and dotted_name(decorator.func).endswith("parametrize")
            and decorator.args[1:]
        ):
            names = _parameter_names(decorator.args[0])
            values = _parameter_values(decorator.args[1])
            if not names or values is None:
                return None
            loops.append(f"for {', '.join(names)} in {values}:")
            given |= {name: name for name in names}
    given |= {name: f"{name}()" for name in required if name in fixtures}
    if "device" in required and function.name.startswith("test"):  # PyTorch's suite passes it in
        given.setdefault("device", "device")
    if required[:1] == ["self"] and "." not in callee:  # a method pasted without its class
        given["self"] = "unittest.TestCase()"
    if set(required) - set(given) - ({"self"} if "." in callee else set()):
        return None
    call = f"{callee}({', '.join(f'{name}={value}' for name, value in given.items())})"
    return "\n".join("    " * depth + text for depth, text in enumerate([*loops, call]))


def _parameter_names(node: ast.expr) -> list[str]:
    texts = [str(part.value) for part in ast.walk(node) if isinstance(part, ast.Constant)]
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


def _parameter_values(node: ast.expr) -> str | None:
    try:
        return ast.unparse(_WithoutParamWrappers().visit(deepcopy(node)))
    except (RecursionError, ValueError):  # absurdly deep, or an absurdly long integer
        return None


class _WithoutParamWrappers(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        if dotted_name(node.func) != "pytest.param":
            return node
        return node.args[0] if len(node.args) == 1 else ast.Tuple(node.args, ast.Load())
