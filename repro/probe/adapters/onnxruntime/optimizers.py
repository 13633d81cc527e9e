"""Finds which optimisers change a model."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from typing import Any, Iterator, Sequence

from .nodes import PlainSession

MODIFIED = re.compile(r"GraphTransformer (\w+) modified: 1")
INFO = 1
# The log names only the group that applies these rules. Each is listed under the node that sets it off.
RULES = {
    "Identity": ["EliminateIdentity"],
    "Slice": ["EliminateSlice"],
    "Unsqueeze": ["UnsqueezeElimination"],
    "Dropout": ["EliminateDropout"],
    "Expand": ["ExpandElimination"],
    "Cast": ["CastElimination", "CastChainElimination"],
    "Add": ["NoopElimination"],
    "Sub": ["NoopElimination"],
    "Mul": ["NoopElimination"],
    "Div": ["NoopElimination", "DivMulFusion"],
    "Relu": ["FuseReluClip", "ReluQuantRewrite"],
    "Clip": ["ClipQuantRewrite"],
    "Gemm": ["GemmSumFusion", "GemmTransposeFusion"],
    "MatMul": ["MatMul_BatchNormalization_Fusion", "GemmTransposeFusion"],
    "Not": ["NotWhereFusion"],
    "Conv": ["ConvAddFusion", "ConvMulFusion", "ConvBNFusion"],
    "Pad": ["Pad_Fusion"],
    "LabelEncoder": ["LabelEncoderFusion"],
}
MAX_BYTES_TO_TRY_RULES = 20_000_000


@contextlib.contextmanager
def _log_into(file: Any) -> Iterator[None]:
    saved = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _optimized(model: Any, level: Any, without: Sequence[str]) -> bytes:
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        PlainSession(model, level, without, optimized_model_filepath=file.name)
        return file.read()


def changes_graph(model: Any, level: Any, optimizer: str) -> bool:
    return _optimized(model, level, []) != _optimized(model, level, [optimizer])


def active_optimizers(model: Any, level: Any) -> set[str]:
    with tempfile.TemporaryFile() as log:
        with _log_into(log):
            PlainSession(model, level, log_severity_level=INFO)
        log.seek(0)
        names = set(MODIFIED.findall(log.read().decode(errors="replace")))
    if any("RuleBased" in name for name in names) and model.ByteSize() < MAX_BYTES_TO_TRY_RULES:
        usual = _optimized(model, level, [])
        rules = {rule for node in model.graph.node for rule in RULES.get(node.op_type, ())}
        names |= {rule for rule in rules if _optimized(model, level, [rule]) != usual}
    return names
