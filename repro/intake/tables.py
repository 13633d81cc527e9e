"""Results that a reporter retyped as a Markdown table or a diff."""

import ast
import re
from itertools import groupby

from repro.intake import outputs
from repro.intake.gpus import find_cards
from repro.intake.listing import Segment
from repro.intake.report import Claim
from repro.intake.syntax import dotted_name, nodes_of

_WISHED = re.compile(r"(?i)expected|correct|should|true value|exact")
_GOT = re.compile(r"(?i)actual|got|observed|returned")
_RULE = re.compile(r"[-:| ]+")
_VALUE = re.compile(rf"(?i){outputs.NUMBER}|nan|-?inf|True|False")
_ANOTHER_RUN = re.compile(r"(?i)version|release|machine|^gpu$|\bcard\b|\d\.\d+\.\d")


def table_claims(segments: list[Segment], tree: ast.Module) -> list[Claim]:
    """Only a table with a column for each value of a print, or with its labels. Others may compare several runs."""
    prints = (node for node in nodes_of(tree) if isinstance(node, ast.Call) and dotted_name(node.func) == "print")
    widths = {width for call in prints for width in (len(call.args), sum(map(_values_in, call.args))) if width > 1}
    labels = {
        node.value.strip(" :=")
        for node in nodes_of(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    claims = []
    for table in _tables(segments):
        if (len(table[0]) in widths and _holds_one_run(table[0], table[1:])) or _has_printed_labels(table[1:], labels):
            claims.append(Claim(text="\n".join(" ".join(row) for row in table[1:])))
    return claims


def compared_claims(segments: list[Segment]) -> list[Claim]:
    """A table with an "expected" and an "actual" column, or a diff whose rows are so labelled."""
    for header, *body in _tables(segments):
        wished, got = ([i for i, name in enumerate(header) if word.match(name)] for word in (_WISHED, _GOT))
        if len(wished) == len(got) == 1 and all(len(row) == len(header) for row in body):
            return _pair(*([row[index] for row in body] for index in (*got, *wished)))
    for segment in (segment for segment in segments if segment.kind == "other"):
        rows = re.findall(r"(?m)^[-+] ?(\w+): *(.+)", segment.text)
        if claims := _pair(*([value for name, value in rows if word.match(name)] for word in (_GOT, _WISHED))):
            return claims
    return []


def _pair(got: list[str], wished: list[str]) -> list[Claim]:
    if not got or not wished or not all(map(outputs.looks_like_output, [*got, *wished])):
        return []
    return [Claim(text="\n".join(got)), Claim(text="\n".join(wished), role="expected")]


def _tables(segments: list[Segment]) -> list[list[list[str]]]:
    lines = [line.text.strip() for segment in segments if segment.kind == "prose" for line in segment.lines]
    groups = (rows for is_table, rows in groupby(lines, key=lambda line: line.startswith("|")) if is_table)
    tables = ([_cells(row) for row in rows if not _RULE.fullmatch(row)] for rows in groups)
    return [table for table in tables if len(table) > 1]


def _values_in(argument: ast.expr) -> int:
    if isinstance(argument, ast.JoinedStr):
        return sum(isinstance(part, ast.FormattedValue) for part in argument.values)
    if isinstance(argument, ast.BinOp) and isinstance(argument.op, ast.Mod) and isinstance(argument.right, ast.Tuple):
        return len(argument.right.elts)
    if isinstance(argument, ast.Call) and dotted_name(argument.func) == ".format":
        return len(argument.args)
    return not isinstance(argument, ast.Constant)


def _has_printed_labels(body: list[list[str]], labels: set[str]) -> bool:
    return all(len(row) == 2 and row[0] and row[0] in labels and outputs.looks_like_output(row[1]) for row in body)


def _cells(row: str) -> list[str]:
    return [cell.strip(" *`") for cell in row.strip("|").split("|")]


def _holds_one_run(header: list[str], body: list[list[str]]) -> bool:
    names = [*header[:1], *(row[0] for row in body)]
    if any(map(_ANOTHER_RUN.search, names)) or any(
        find_cards(name) or outputs.is_setup(name) for name in header + names
    ):
        return False
    return all(len(row) == len(header) and all(map(_VALUE.fullmatch, row[1:])) for row in body)
