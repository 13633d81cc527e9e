"""The files that a script reads and does not write, with constants folded into their names."""

import ast
import posixpath
import re
from collections.abc import Iterator

from repro.intake.report import Attachment
from repro.intake.syntax import dotted_name

MAX_NAME_CHARACTERS = 300
MAX_FOLD_DEPTH = 20

_READS = re.compile(
    r"(?:^|\.)(?:load|loadtxt|genfromtxt|fromfile|imread|read_csv|read_pickle|read_parquet|read_image|loadmat|load_file|"
    r"load_parameters|load_params|load_model|load_module|load_tensor|InferenceSession|ImageFolder\w*|ImageRecord\w+|"
    r"Image\.open|File|memmap)$"
)
_WRITES = re.compile(r"(?:^|\.)(?:save\w*|dump|tofile|imwrite|to_csv|export\w*|write_\w+|quantize_\w+|urlretrieve)$")
_LOCAL_MODULE = re.compile(
    r"(?:my\w*|models?|nets?|networks?|utils?|common|config|datasets?_\w+|train|helpers?|src|lib)$"
)
_LINK = re.compile(
    r"(?<!!)\[([^\[\]\n]{1,200})\]\((https?://[^\s()]{1,1000})\)|(?<![(\"'=])(https?://[^\s()<>\"'`]{1,1000})"
)
_FILE_NAME = re.compile(
    r"[^/]+\.(?:py|ipynb|zip|gz|tgz|txt|np[yz]|pth?|pkl|onnx|params|json|csv|bin|safetensors)$", re.I
)

Constant = str | int


def needed_files(tree: ast.Module) -> tuple[str, ...]:
    constants: dict[str, Constant] = {}
    read: dict[str, None] = {}
    written: list[str] = []
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.Call)]
    for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset)):
        if isinstance(node, ast.Assign):
            _remember(node, constants)
    for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset)):
        if isinstance(node, ast.Assign):
            _remember(node, constants)
            continue
        values = [_fold(value, constants) for value in [*node.args, *(keyword.value for keyword in node.keywords)]]
        name = dotted_name(node.func)
        if _WRITES.search(name) or (name == "open" and any(str(mode)[:1] in "wax" for mode in values[1:2] if mode)):
            written += [posixpath.normpath(value) for value in values if isinstance(value, str) and value]
        else:
            read.update(dict.fromkeys(posixpath.normpath(path) for path in _paths_read(name, values)))
    prefixes = tuple(f"{path}{mark}" for path in written for mark in "-.")
    return tuple(path for path in read if path not in written and not path.startswith((*prefixes, "/proc/", "/dev/")))


def local_modules(modules: tuple[str, ...]) -> tuple[str, ...]:
    """Imports that by their names are the reporter's own files."""
    return tuple(module for module in modules if _LOCAL_MODULE.match(module))


def find_attachments(text: str) -> tuple[Attachment, ...]:
    found: dict[str, Attachment] = {}
    for link in _LINK.finditer(text):
        url = link[2] or link[3].rstrip(".,;:")
        last = url.partition("?")[0].partition("#")[0].rstrip("/").rpartition("/")[2]
        name = link[1] if link[1] and _FILE_NAME.fullmatch(link[1]) else last
        if re.match(r"https://gist\.", url) or (
            _FILE_NAME.fullmatch(name) and re.search(r"/files/|/raw/|//raw\.", url)
        ):
            found.setdefault(url, Attachment(name=name, url=url))
    return tuple(found.values())


def _paths_read(name: str, values: list[Constant | None]) -> Iterator[str]:
    first = values[0] if values else None
    if not isinstance(first, str) or not first or "://" in first or "\n" in first:
        return
    if name.endswith(("load_checkpoint", "Module.load")):
        yield f"{first}-symbol.json"
        yield f"{first}-{values[1]:04d}.params" if values[1:] and isinstance(values[1], int) else f"{first}-*.params"
    elif name.endswith("SymbolBlock.imports"):
        yield from (value for value in values if isinstance(value, str) and value.endswith((".json", ".params")))
    elif (name == "open" or _READS.search(name)) and not name.endswith("hub.load"):
        yield first


def _remember(node: ast.Assign, constants: dict[str, Constant]) -> None:
    for target in node.targets:
        if isinstance(target, ast.Name):
            value = _fold(node.value, constants)
            if value is None:
                constants.pop(target.id, None)
            else:
                constants[target.id] = value


def _fold(node: ast.AST, constants: dict[str, Constant], depth: int = 0) -> Constant | None:
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str | int) else None
    if isinstance(node, ast.Name):
        return constants.get(node.id)
    operands = _operands(node) if depth < MAX_FOLD_DEPTH else None
    if not operands:
        return None
    values = [_fold(operand, constants, depth + 1) for operand in operands]
    parts = [value for value in values if value is not None]
    folded = _combine(node, parts) if len(parts) == len(values) else None
    return folded if folded is not None and len(folded) <= MAX_NAME_CHARACTERS else None


def _operands(node: ast.AST) -> list[ast.expr] | None:
    if isinstance(node, ast.BinOp):
        return [node.left, *(node.right.elts if isinstance(node.right, ast.Tuple) else [node.right])]
    if isinstance(node, ast.JoinedStr):
        return [part.value if isinstance(part, ast.FormattedValue) else part for part in node.values]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "format":
        return [node.func.value, *node.args]
    if isinstance(node, ast.Call) and dotted_name(node.func).endswith(("path.join", "Path", "expanduser", "str")):
        return node.args
    return None


def _combine(node: ast.AST, parts: list[Constant]) -> str | None:
    if not isinstance(parts[0], str) and not isinstance(node, ast.JoinedStr):
        return None
    if any(isinstance(part, int) and abs(part) > 10**9 for part in parts):
        return None
    operator = node.op if isinstance(node, ast.BinOp) else None
    if isinstance(operator, ast.Mod) or (isinstance(node, ast.Call) and dotted_name(node.func).endswith(".format")):
        values = iter(parts[1:])
        slots = r"%(0\d)?[sdi]|\{\d?(?::(0\d)?d?)?\}"
        return re.sub(slots, lambda slot: str(next(values, "")).zfill(int(slot[1] or slot[2] or 0)), str(parts[0]))
    if isinstance(operator, ast.Add) or isinstance(node, ast.JoinedStr):
        return "".join(map(str, parts))
    return posixpath.join(*map(str, parts)) if operator is None or isinstance(operator, ast.Div) else None
