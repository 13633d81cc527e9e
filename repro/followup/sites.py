"""A setting that acts on one line must follow that line as the script is rewritten."""

import ast
import difflib

from repro.experiment.cell import Cell, Switch
from repro.followup.script import parse, statement_at, statements


def relocated(cell: Cell, original: str, rewritten: str) -> Cell:
    if original == rewritten:
        return cell
    return cell.but(switches=tuple(_moved(switch, original, rewritten) for switch in cell.switches))


def _moved(switch: Switch, original: str, rewritten: str) -> Switch:
    """To the statement that is most like the old one. If that is the wrong one, the run shows it."""
    old = switch.options.get("line")
    if not isinstance(old, int):
        return switch
    text = ast.unparse(statement_at(parse(original), old))
    new = max(statements(parse(rewritten)), key=lambda each: _likeness(text, ast.unparse(each))).lineno
    label = switch.label.replace(f"line {old} ", f"line {new} ")
    return switch.model_copy(update={"label": label, "options": switch.options | {"line": new}})


def _likeness(first: str, second: str) -> float:
    return difflib.SequenceMatcher(None, first, second, autojunk=False).ratio()
