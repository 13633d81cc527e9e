"""Switches that rewrite the names of types and formats in a script, for what an adapter's own casts cannot reach."""

import re

from repro.experiment.cell import Role, Switch

FLOAT32 = {
    **dict.fromkeys(("float16", "bfloat16", "float64"), "float32"),
    **dict.fromkeys(("FLOAT16", "BFLOAT16", "DOUBLE"), "FLOAT"),
}
BFLOAT16 = {"float16": "bfloat16", "half": "bfloat16"}
NARROW_INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32")
INT64 = {**dict.fromkeys(NARROW_INTEGERS, "int64"), **dict.fromkeys(map(str.upper, NARROW_INTEGERS), "INT64")}
INT32 = {"int64": "int32", "uint64": "int32", "INT64": "INT32", "UINT64": "INT32"}


def _pattern(names: dict[str, str]) -> str:
    return rf"\b(?:{'|'.join(names)})\b"


def respelled(script: str, names: dict[str, str]) -> str:
    if not names:
        return script
    script = re.sub(_pattern(names), lambda found: names[found[0]], script)
    return re.sub(r"\bfloat32(?=\[)", "float", script)  # its name in ONNX's text format


def retyping(script: str, names: dict[str, str], role: Role, workaround: str = "") -> list[Switch]:
    """None where the script names none of them."""
    used = {name: names[name] for name in re.findall(_pattern(names), script)}
    label = f"`{next(iter(used.values()), '')}` written for {' and '.join(f'`{name}`' for name in used)}"
    return [Switch(label=label, role=role, respells=used, workaround=workaround)] if used else []
