"""Lays out what `ast.unparse` writes for a reader. The program stays the same, so it needs no further run."""

import ast
import itertools

from repro.followup.script import DEFINITIONS, IMPORTS, parse, statements

WIDTH = 120
INDENT = "    "


def wrapped(source: str) -> str:
    lines = source.split("\n")
    tree = parse(source)
    last_import = max((each.lineno for each in tree.body if isinstance(each, IMPORTS)), default=0)
    for each in statements(tree):
        line = lines[each.lineno - 1]
        value = each.value if isinstance(each, ast.Expr | ast.Assign | ast.Return) else None
        if value and len(line) > WIDTH and line.endswith(text := ast.unparse(value)):
            start = line.removesuffix(text)
            lines[each.lineno - 1] = start + _laid_out(value, " " * each.col_offset, len(start))
    for before, after in itertools.pairwise(tree.body):
        ends_a_part = isinstance(before, DEFINITIONS) or (isinstance(before, IMPORTS) and after.lineno > last_import)
        if ends_a_part and lines[after.lineno - 2].strip() and not isinstance(after, DEFINITIONS):
            lines[after.lineno - 1] = "\n" + lines[after.lineno - 1]
    result = "\n".join(lines)
    try:
        return result if ast.dump(parse(result)) == ast.dump(tree) else source
    except SyntaxError:
        return source


def _laid_out(node: ast.expr | ast.keyword, indent: str, column: int) -> str:
    text = ast.unparse(node)
    items: list[ast.expr | ast.keyword]
    if column + len(text) < WIDTH:
        return text
    if isinstance(node, ast.Call) and (node.args or node.keywords):
        opening, items = ast.unparse(ast.Call(node.func, [], []))[:-1], [*node.args, *node.keywords]
    elif isinstance(node, ast.List):
        opening, items = "[", [*node.elts]
    else:
        return text
    inner = indent + INDENT
    rows: list[str] = []
    for item in items:
        part = _laid_out(item, inner, len(inner)) + ","
        if rows and "\n" not in rows[-1] + part and len(rows[-1]) + len(part) < WIDTH:
            rows[-1] += f" {part}"
        else:
            rows.append(inner + part)
    return "\n".join([opening, *rows, indent + text[-1]])
