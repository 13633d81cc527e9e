"""Routes parts of the script through the recorder, keeping every line number."""

from __future__ import annotations

import ast
import sys
from typing import Collection

from .gaps import called_name

RECORDER = "__recorder__"
OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.Eq: "eq",
    ast.NotEq: "ne",
}
# PyTorch's compilers would trace into the recorder, and so compile another program than the reporter's.
COMPILERS = frozenset(["compile", "jit", "script", "trace", "export"])


def _hook(method: str, *arguments: ast.expr) -> ast.Call:
    recorder = ast.Name(id=RECORDER, ctx=ast.Load())
    return ast.Call(func=ast.Attribute(value=recorder, attr=method, ctx=ast.Load()), args=list(arguments), keywords=[])


def _operator(node: ast.AST) -> ast.Call:
    return _hook("operator", ast.Constant(value=OPERATORS[type(node)]))


class WithoutTypeChecks(ast.NodeTransformer):
    """For a widened run, in which `assert x.dtype == float32` must fail. One that fails anyway is the symptom."""

    def __init__(self, failed_line: int | None) -> None:
        self._failed_line = failed_line

    def visit_Module(self, node: ast.Module) -> ast.AST:
        """A script that catches errors does not tell which of its assertions failed."""
        return node if any(isinstance(each, ast.ExceptHandler) for each in ast.walk(node)) else self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        lines = {getattr(each, "lineno", node.lineno) for each in ast.walk(node)}
        is_spared = _checks_types(node.test) and self._failed_line not in lines
        return ast.copy_location(ast.Pass(), node) if is_spared else node


def _checks_types(test: ast.expr) -> bool:
    if isinstance(test, ast.BoolOp):
        return all(map(_checks_types, test.values))
    sides = [test.left, *test.comparators] if isinstance(test, ast.Compare) else []
    return any(isinstance(each, ast.Attribute) and each.attr == "dtype" for each in sides)


class Rewriter(ast.NodeTransformer):
    """Calls keep their own frame: only the callee is wrapped, so `super()` and `locals()` still work."""

    def __init__(
        self, tree: ast.Module, echo_lines: Collection[int], comparisons: Collection[ast.AST], intercept: bool
    ) -> None:
        self._echo_lines = echo_lines
        self._comparisons = comparisons
        self._intercept = intercept
        self._compiles = "torch" in sys.modules and any(called_name(node) in COMPILERS for node in ast.walk(tree))

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        self.generic_visit(node)
        if node.lineno in self._echo_lines:
            node.value = ast.copy_location(_hook("echo", node.value), node)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.Lambda) -> ast.AST:
        outer = self._intercept
        self._intercept = outer and not self._compiles
        self.generic_visit(node)
        self._intercept = outer
        return node

    visit_Lambda = visit_FunctionDef  # noqa: N815

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if node in self._comparisons:
            node.func = _hook("comparing", node.func)
        elif self._intercept:
            node.func = _hook("intercepted", node.func)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        return self._as_call(node, node.op, node.left, node.right)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        return self._as_call(node, node.ops[0], node.left, node.comparators[0]) if node in self._comparisons else node

    def _as_call(self, node: ast.expr, op: ast.AST, left: ast.expr, right: ast.expr) -> ast.AST:
        if node in self._comparisons:
            function = _hook("comparing", _operator(op))
        elif self._intercept and type(op) in OPERATORS:
            function = _hook("intercepted", _operator(op))
        else:
            return node
        return ast.copy_location(ast.Call(func=function, args=[left, right], keywords=[]), node)
