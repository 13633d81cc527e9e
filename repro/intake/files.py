"""The files that a script reads and does not write, with constants folded into their names."""

import ast
import posixpath
import re
from collections.abc import Iterator

from repro.intake.report import Attachment
from repro.intake.syntax import dotted_name, nodes_of

MAX_NAME_CHARACTERS = 300
MAX_NUMBER_IN_NAME = 10**9
MAX_FOLD_DEPTH = 20

_READS = re.compile(
    r"(?:^|\.)(?:load|loadtxt|genfromtxt|fromfile|imread|read_csv|read_pickle|read_parquet|read_image|loadmat|"
    r"load_file|"
    r"load_parameters|load_params|load_model|load_module|load_tensor|InferenceSession|ImageFolder\w*|ImageRecord\w+|"
    r"Image\.open|File|memmap)$"
)
_WRITES = re.compile(r"(?:^|\.)(?:save\w*|dump|tofile|imwrite|to_csv|export\w*|write_\w+|quantize_\w+|urlretrieve)$")
_DOWNLOADS = re.compile(
    r"(?:^|\.)(?:download(?:_testdata)?|urlretrieve|urlopen|load_dataset|get_mnist|\w*MNIST|CIFAR10+)$"
)
_LOCAL_MODULE = re.compile(
    r"(?:my_\w+|my(?:model|module|net|lib|utils)\w*|models?|nets?|networks?|utils?|common|config|datasets?_\w+|"
    r"train|helpers?|src|lib)$"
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
    written: set[str] = set()
    nodes = [node for node in nodes_of(tree) if isinstance(node, ast.Assign | ast.Call)]
    nodes.sort(key=lambda node: (node.lineno, node.col_offset))
    # Assignments are read twice, because a function may use a name that is set further down.
    for node in [*(node for node in nodes if isinstance(node, ast.Assign)), *nodes]:
        if isinstance(node, ast.Assign):
            _remember(node, constants)
            continue
        values = [_fold(value, constants) for value in [*node.args, *(keyword.value for keyword in node.keywords)]]
        name = dotted_name(node.func)
        if is_write(name) or (name == "open" and any(str(mode)[:1] in "wax" for mode in values[1:2] if mode)):
            written.update(posixpath.normpath(value) for value in values if isinstance(value, str) and value)
        else:
            values = values or [None]
            values[0] = values[0] or _last_component(node, constants)
            read.update(dict.fromkeys(posixpath.normpath(path) for path in _paths_read(name, values)))
    return tuple(path for path in read if not _stems(path) & written and not path.startswith(("/proc/", "/dev/")))


def is_write(function: str) -> bool:
    return bool(_WRITES.search(function))


def _stems(path: str) -> set[str]:
    """`export("net")` writes net-symbol.json, and `np.save("x")` writes x.npy."""
    return {path, path.rpartition(".")[0], path.rpartition("-")[0]}


def other_inputs(tree: ast.Module) -> list[str]:
    """Sentences that ask for inputs which come from the command line or the network."""
    wanted = []
    calls = [node for node in nodes_of(tree) if isinstance(node, ast.Call)]
    is_optional = any(
        dotted_name(call.func) == "len" and call.args and dotted_name(call.args[0]) == "sys.argv" for call in calls
    )
    indexed = (
        node for node in nodes_of(tree) if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant)
    )
    is_given = any(
        isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) and dotted_name(node.value) == "sys.argv"
        for node in nodes_of(tree)
    )
    is_indexed = not is_optional and any(dotted_name(node.value) == "sys.argv" for node in indexed)
    if not is_given and (is_indexed or any(map(_is_required_option, calls))):
        wanted.append("The script's command-line arguments, written into the script, and any files that they name.")
    for name in dict.fromkeys(dotted_name(call.func) for call in calls):
        if _DOWNLOADS.search(name):
            wanted.append(
                f"The data that {name}() downloads, attached or replaced by random data: runs have no network."
            )
    return wanted


def _is_required_option(call: ast.Call) -> bool:
    if not dotted_name(call.func).endswith(".add_argument") or not call.args:
        return False
    keywords = {keyword.arg: _fold(keyword.value, {}) for keyword in call.keywords}
    return bool(keywords.get("required")) or not (str(_fold(call.args[0], {})).startswith("-") or "nargs" in keywords)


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


def _last_component(call: ast.Call, constants: dict[str, Constant]) -> Constant | None:
    """The file in `load(os.path.join(unknown_folder, "model.onnx"))`."""
    path = call.args[0] if call.args else None
    if not (isinstance(path, ast.Call) and dotted_name(path.func).endswith("path.join") and path.args):
        return None
    given_outside = {"sys.argv", "args", "__file__"} & {dotted_name(node) for node in ast.walk(path.args[0])}
    return _fold(path.args[-1], constants) if given_outside else None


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
        if isinstance(node.value, int):
            return node.value if node.value < MAX_NUMBER_IN_NAME else None
        return node.value if isinstance(node.value, str) else None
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
    operator = node.op if isinstance(node, ast.BinOp) else None
    if isinstance(operator, ast.Mod) or (isinstance(node, ast.Call) and dotted_name(node.func).endswith(".format")):
        values = iter(parts[1:])
        slots = r"%(0\d)?[sdi]|\{\d?(?::(0\d)?d?)?\}"
        return re.sub(slots, lambda slot: str(next(values, "")).zfill(int(slot[1] or slot[2] or 0)), str(parts[0]))
    if isinstance(operator, ast.Add) or isinstance(node, ast.JoinedStr):
        return "".join(map(str, parts))
    return posixpath.join(*map(str, parts)) if operator is None or isinstance(operator, ast.Div) else None
