"""Results that a reporter retyped as a Markdown table."""

import ast
import re
from itertools import groupby

from repro.intake import outputs
from repro.intake.gpus import find_cards
from repro.intake.listing import Segment
from repro.intake.report import Claim
from repro.intake.syntax import dotted_name, nodes_of

_RULE = re.compile(r"[-:| ]+")
_VALUE = re.compile(rf"(?i){outputs.NUMBER}|nan|-?inf|True|False")
_ANOTHER_RUN = re.compile(r"(?i)version|release|machine|^gpu$|\bcard\b|\d\.\d+\.\d")


def table_claims(segments: list[Segment], tree: ast.Module) -> list[Claim]:
    """Only a table with a column for each value of a print. Any other may compare runs that we cannot tell apart."""
    prints = (node for node in nodes_of(tree) if isinstance(node, ast.Call) and dotted_name(node.func) == "print")
    widths = {width for call in prints for width in (len(call.args), sum(map(_values_in, call.args))) if width > 1}
    lines = [line.text.strip() for segment in segments if segment.kind == "prose" for line in segment.lines]
    claims = []
    for is_table, rows in groupby(lines, key=lambda line: line.startswith("|")):
        table = [_cells(row) for row in rows if is_table and not _RULE.fullmatch(row)]
        if len(table) > 1 and len(table[0]) in widths and _holds_one_run(table[0], table[1:]):
            claims.append(Claim(text="\n".join(" ".join(row) for row in table[1:])))
    return claims


def _values_in(argument: ast.expr) -> int:
    if isinstance(argument, ast.JoinedStr):
        return sum(isinstance(part, ast.FormattedValue) for part in argument.values)
    if isinstance(argument, ast.BinOp) and isinstance(argument.op, ast.Mod) and isinstance(argument.right, ast.Tuple):
        return len(argument.right.elts)
    if isinstance(argument, ast.Call) and dotted_name(argument.func) == ".format":
        return len(argument.args)
    return not isinstance(argument, ast.Constant)


def _cells(row: str) -> list[str]:
    return [cell.strip(" *`") for cell in row.strip("|").split("|")]


def _holds_one_run(header: list[str], body: list[list[str]]) -> bool:
    names = [*header[:1], *(row[0] for row in body)]
    if any(map(_ANOTHER_RUN.search, names)) or any(
        find_cards(name) or outputs.is_setup(name) for name in header + names
    ):
        return False
    return all(len(row) == len(header) and all(map(_VALUE.fullmatch, row[1:])) for row in body)
