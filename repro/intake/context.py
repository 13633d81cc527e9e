"""What a script leaves out and the words around it supply: its command line, its device and its constants."""

import ast
import re
import shlex
from collections import Counter
from collections.abc import Iterator

from repro.intake import cues
from repro.intake.names import USUAL_NAMES, names_in
from repro.intake.report import Device
from repro.intake.syntax import dotted_name, nodes_of, parse

MAX_COMMANDS = 20
MAX_STATED_NAMES = 6

_COMMAND = re.compile(r"\bpython[\d.]* +(?!\S*(?:diagnose|collect_env|setup))[\w./-]+\.py +([^`\n#|>&;]{1,200})")
_QUOTED_IMPORT = re.compile(r"(?<!`)`((?:from [\w.]{1,80} )?import [\w., ]{1,120})`")
_PLAIN_ASSERTION = re.compile(r"self\.assert(?:True|False|AlmostEqual|(?:Less|Greater)(?:Equal)?)")
_ARGUMENT = re.compile(r"-{0,2}[\w-]+(?:=[\w:,+-]+)?|(?:--[\w-]+=)?-?\d*\.\d+(?:e-?\d+)?|cuda:\d")
_DEVICES = {
    ("torch", "device"): ('"cpu"', '"cuda"'),
    ("torch", "dev"): ('"cpu"', '"cuda"'),
    ("torch", "DEVICE"): ('"cpu"', '"cuda"'),
    ("mxnet", "dev"): ("mx.cpu()", "mx.gpu()"),
    ("mxnet", "ctx"): ("mx.cpu()", "mx.gpu()"),
    ("mxnet", "context"): ("mx.cpu()", "mx.gpu()"),
}
DEVICE_NAMES = frozenset(name for _, name in _DEVICES)


def supplied_statements(tree: ast.Module, framework: str | None, text: str, device: Device | None) -> list[str]:
    """Assignments to put ahead of the script's first statement."""
    needed = names_in(tree).needed
    statements = [
        f"{name} = {values[device == 'gpu']}"
        for (owner, name), values in _DEVICES.items()
        if owner == framework and name in needed and _is_only_passed_on(name, tree)
    ]
    supplied = {statement.partition(" ")[0] for statement in statements}
    for span in dict.fromkeys(_QUOTED_IMPORT.findall(text)) if needed else ():
        if (quoted := parse(span)) and (wanted := names_in(quoted).imported.intersection(needed) - supplied):
            statements.append(span)
            supplied |= wanted
    statements += _stated_assignments([name for name in needed if name not in USUAL_NAMES | supplied], text)
    statements += _stand_ins(tree, set(needed) - {statement.partition(" ")[0] for statement in statements})
    reads_arguments = any(
        dotted_name(node).endswith(("sys.argv", ".parse_args"))
        for node in nodes_of(tree)
        if isinstance(node, ast.Attribute)
    )
    if reads_arguments and (arguments := _arguments_in(text)):
        statements.append(f"sys.argv[1:] = {arguments!r}")
    return statements


def _stand_ins(tree: ast.Module, needed: set[str]) -> Iterator[str]:
    """A seed that only seeds, and a `self` that only asserts. PyTorch's `assertEqual` is not unittest's."""
    calls = [node for node in nodes_of(tree) if isinstance(node, ast.Call)] if needed else []
    reads = Counter(node.id for node in nodes_of(tree) if isinstance(node, ast.Name))
    seeding = (call for call in calls if re.search(r"seed$|PRNGKey$|default_rng$|RandomState$", dotted_name(call.func)))
    seeds = Counter(dotted_name(argument) for call in seeding for argument in call.args)
    yield from (f"{name} = 0" for name in sorted(needed) if name.lower() == "seed" and seeds[name] == reads[name])
    checks = sum(bool(_PLAIN_ASSERTION.fullmatch(dotted_name(call.func))) for call in calls)
    if "self" in needed and checks == reads["self"]:
        yield "self = unittest.TestCase()"


def _stated_assignments(names: list[str], text: str) -> list[str]:
    """ "With `eps = 1e-8`" or "where n = 4". All or none, and none for a name that is given two values."""
    statements = []
    for name in names if len(names) <= MAX_STATED_NAMES else ():
        marked = rf"(?<!`)`{name} ?= ?([^`=\n][^`\n]{{0,200}})`"
        plain = rf"\b(?:[Ww]ith|[Ww]here|[Ff]or|and|[Uu]sing|set) {name} ?= ?(-?\d+(?:\.\d+)?(?:e-?\d+)?)(?![\w*]|\.\d)"
        values = {*re.findall(marked, text), *re.findall(plain, text)}
        statement = f"{name} = {values.pop()}" if len(values) == 1 else ""
        tree = parse(statement)
        if not tree or len(tree.body) != 1 or "..." in statement or not set(names_in(tree).needed) <= USUAL_NAMES:
            return []
        statements.append(statement)
    return statements


def _is_only_passed_on(name: str, tree: ast.Module) -> bool:
    """`ctx[0]` or `ctx.save_for_backward` shows that the name holds something else than one device."""
    inspected = (node.value for node in nodes_of(tree) if isinstance(node, ast.Attribute | ast.Subscript))
    return not any(isinstance(value, ast.Name) and value.id == name for value in inspected)


def _arguments_in(text: str) -> list[str]:
    """Those of the only command line, or of the only one that is called wrong. Never any that name a file."""
    commands: dict[str, bool] = {}
    for found, _ in zip(_COMMAND.finditer(text), range(MAX_COMMANDS), strict=False):
        before = text[max(0, found.start() - 200) : found.start()].split("\n")
        lead = next((line for line in reversed(before) if re.search(r"[^\W\d]{2} [^\W\d]|\w:$", line)), "")
        is_marked = re.search(r"(?:^|[`$>]) ?(?:\w+=\S+ )*$", before[-1])
        if is_marked:  # in a bare sentence, nothing tells where the arguments end
            commands[found[1].strip()] = cues.judgement(lead) == "wrong"
    chosen = list(commands) if len(commands) == 1 else [command for command, is_wrong in commands.items() if is_wrong]
    try:
        arguments = shlex.split(chosen[0]) if len(chosen) == 1 else []
    except ValueError:
        return []
    return arguments if all(map(_ARGUMENT.fullmatch, arguments)) else []
