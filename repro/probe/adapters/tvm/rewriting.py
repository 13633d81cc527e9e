"""Rewrites a module through its JSON form, which has changed less between releases than the IR's classes."""

from __future__ import annotations

import base64
import json
import re
import struct
from typing import Any

import numpy as np
import tvm

NARROW_TYPE = re.compile(r"float(?:16|32)(x\w+)?")
# Such code relies on a type's width, and would compute something else in float64.
KNOWS_WIDTH = re.compile(r'reinterpret|call_extern|call_pure_extern|call_llvm|tvm_call_packed|tvm\.contrib\.|"bfloat16')
# A stored tensor begins: magic, reserved, device, rank, then type code, bits and lanes.
TENSOR_HEADER = struct.Struct("<QQqiBBH")
FLOAT_CODE = 2
SERIAL_LOOP, THREAD_LOOP = 0, 4
GPU_SCOPES = ("shared", "shared.dyn", "warp")
ACCUMULATES = re.compile(r"^\s*(\w+\[[^=\n]*\]) = \1 \+ (.*)$", re.MULTILINE)
LOAD = re.compile(r"\w+\[([^\]]*)\]")


def in_float64(module: Any) -> Any:
    """None if the module cannot be widened."""
    text = tvm.ir.save_json(module)
    if KNOWS_WIDTH.search(text):
        return None
    graph = json.loads(text)
    for node in graph["nodes"]:
        if node.get("type") == "ffi.Tensor":
            node["data"] = _wide_tensor(node["data"])
    return tvm.ir.load_json(json.dumps(_retyped(graph)))


def _retyped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _retyped(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_retyped(each) for each in value]
    found = NARROW_TYPE.fullmatch(value) if isinstance(value, str) else None
    return "float64" + (found.group(1) or "") if found else value


def _wide_tensor(encoded: str) -> str:
    data = base64.b64decode(encoded)
    *start, rank, code, bits, lanes = TENSOR_HEADER.unpack_from(data)
    if code != FLOAT_CODE or bits == 64:
        return encoded
    shape_end = TENSOR_HEADER.size + 8 * rank
    values = np.frombuffer(data, f"float{bits}", offset=shape_end + 8).astype(np.float64).tobytes()
    header = TENSOR_HEADER.pack(*start, rank, code, 64, lanes) + data[TENSOR_HEADER.size : shape_end]
    return base64.b64encode(header + struct.pack("<q", len(values)) + values).decode()


def without_threads(module: Any) -> Any:
    """A schedule's loops over GPU threads become plain loops, which compute the same."""
    graph = json.loads(tvm.ir.save_json(module))
    for node in graph["nodes"]:
        data = node.get("data")
        if str(node.get("type")).endswith(".For") and data["kind"] == THREAD_LOOP:
            data.update(kind=SERIAL_LOOP, thread_binding=_index_of_none(graph))
        elif data in GPU_SCOPES:
            node["data"] = "global"
    return tvm.ir.load_json(json.dumps(graph))


def _index_of_none(graph: dict[str, Any]) -> int:
    return next(index for index, node in enumerate(graph["nodes"]) if node.get("type") == "None")


def operator_name(name: str, function: Any) -> str:
    """Relax names its kernels after their operators. A script's `main` is named after what it accumulates."""
    if name != "main":
        return name if name.endswith(("log2", "log10")) else name.rstrip("0123456789")
    sums = ACCUMULATES.findall(function.script())
    if len(sums) != 1:
        return name
    loads = LOAD.findall(sums[0][1])
    if len(loads) == 2 and "] * " in sums[0][1].replace(") *", " *") and loads[0] != loads[1]:
        return "convolution" if "+" in loads[0] + loads[1] else "matmul"
    return "sum"
