"""Mistyped names that can mean only one thing. A name that may be another variable is asked for, never guessed."""

import ast
import re
from collections import Counter
from itertools import product

from repro.intake.draft import Draft
from repro.intake.names import USUAL_NAMES, names_in
from repro.intake.spelling import UNDERSCORES_RESTORED
from repro.intake.syntax import nodes_of

MAX_TYPOS = 2  # a script that lacks more names is an excerpt
MAX_NAME_CHARACTERS = 60
MIN_NAME_CHARACTERS = 4  # `x` and `xx`, or `ab` and `ba`, are two variables

_ALWAYS_KNOWN = frozenset({"print", "range", "True", "False", "None"})
_MAIN_GUARD = re.compile(r"^if name ?== ?['\"]main['\"]")
_SUPER_INIT = re.compile(r"\bsuper\((?:\w+, ?self)?\)\._?init_?\(")
_DEF_INIT = re.compile(r"\bdef _?init_?\(self\b")
_LIBRARIES = frozenset({"np", "mx", "jnp", "jax", "torch", "numpy", "mxnet"})


def misspellings(tree: ast.Module) -> dict[str, str]:
    """Each mistyped name with the one that was meant. Empty unless that leaves nothing undefined."""
    names = names_in(tree)
    unknown = [name for name in names.needed if name not in USUAL_NAMES]
    if not unknown or len(unknown) > MAX_TYPOS or names.star_import or set(unknown) & names.bound:
        return {}
    loads = [node for node in nodes_of(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    reads = Counter(node.id for node in loads)
    owners = {n.value.id for n in nodes_of(tree) if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name)}
    found = {}
    for name in unknown:
        libraries = _LIBRARIES & {*names.imported, *names.needed} if name in owners else set()
        meant = {known for known in {*libraries, *_ALWAYS_KNOWN} if _is_slip(name, known)}
        meant |= {known for known in libraries if len(known) > MIN_NAME_CHARACTERS and _lacks_a_letter(known, name)}
        if reads[name] == 1 and len(name) <= MAX_NAME_CHARACTERS:
            meant |= {known for known in names.bound if _means_variable(name, known, is_read=bool(reads[known]))}
        if len(meant) != 1:
            return {}
        found[name] = meant.pop()
    return found


def correct_names(draft: Draft, tree: ast.Module) -> None:
    meant = {name: known for name, known in misspellings(tree).items() if f"name '{name}' is not" not in draft.text}
    uses = [node for node in nodes_of(tree) if isinstance(node, ast.Name) and node.id in meant]
    for node in sorted(uses, key=lambda node: -node.col_offset):
        line = draft.lines[node.lineno - 1]
        text = line.text.encode()  # columns count bytes
        if text[node.col_offset : node.end_col_offset] == node.id.encode():
            line.text = (text[: node.col_offset] + meant[node.id].encode() + text[node.end_col_offset :]).decode()
            draft.notes.append(f"Read {node.id}, which nothing defines, as {meant[node.id]}.")


def restore_underscores(draft: Draft, tree: ast.Module) -> None:
    """Code copied from a rendered page has lost them from `__init__` and `__name__`, which Markdown set in bold."""
    patterns = [_MAIN_GUARD] if "name" in names_in(tree).needed else []
    if not any("__init__" in line.text for line in draft.lines) and any(
        _SUPER_INIT.search(ln.text) for ln in draft.lines
    ):
        patterns += [_SUPER_INIT, _DEF_INIT]
    for line, pattern in product(draft.lines, patterns):
        if found := pattern.search(line.text):
            line.text = line.text.replace(found[0], re.sub(r"_?(init|name|main)_?\b", r"__\1__", found[0]))
            draft.notes.append(UNDERSCORES_RESTORED)


def _means_variable(name: str, known: str, is_read: bool) -> bool:
    """A variable that nothing reads was meant to be read, so a looser likeness will do."""
    if len(known) < MIN_NAME_CHARACTERS or _marks(name) != _marks(known):
        return False
    if _is_slip(name, known) and name.lower() != known.lower():
        return True
    is_alike = name.lower() == known.lower() or _lacks_a_letter(name, known) or _lacks_a_letter(known, name)
    return is_alike and not is_read


def _marks(name: str) -> list[str]:
    """The digits and short parts that tell siblings apart, as in `out1` and `grad_ab`."""
    parts = name.split("_")
    return [*filter(str.isdigit, name), *(part for part in parts if len(part) < 3)]


def _is_slip(name: str, known: str) -> bool:
    """The wrong case, two letters swapped, or one struck twice."""
    if abs(len(name) - len(known)) > 1:
        return False
    swapped = (known[:i] + known[i + 1] + known[i] + known[i + 2 :] for i in range(len(known) - 1))
    doubled = (known[: i + 1] + known[i:] for i in range(len(known)))
    return name.lower() == known.lower() or name in doubled or (len(known) > 2 and name in swapped)


def _lacks_a_letter(longer: str, shorter: str) -> bool:
    return len(longer) == len(shorter) + 1 and any(longer[:i] + longer[i + 1 :] == shorter for i in range(len(longer)))
