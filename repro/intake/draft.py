"""A script while it is being repaired, with a note for each change."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from repro.intake.listing import Line
from repro.intake.report import Device
from repro.intake.syntax import indent_of, nodes_of


@dataclass
class Draft:
    lines: list[Line]
    framework: str | None
    text: str  # the whole report
    device: Device | None  # where its sentences put the fault
    notes: list[str]

    def disable(self, start: int, end: int) -> None:
        indent = indent_of(self.lines[start].text)
        for index in range(start, end):
            lead = "pass  # " if indent and index == start else "# "
            self.lines[index] = Line(" " * indent + lead + self.lines[index].text.strip())


def simple_statements(tree: ast.Module) -> Iterator[ast.stmt]:
    found = [node for node in nodes_of(tree) if isinstance(node, ast.stmt) and not hasattr(node, "body")]
    return iter(sorted(found, key=lambda node: (node.lineno, node.col_offset)))


def root_of(node: ast.AST) -> str:
    while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
