"""What a node computes in float64, or on the posed GPU."""

from __future__ import annotations

from typing import Any

from ...context import Context
from ...formats import round_to
from ..either_way import Coin
from ..onnx_models import RANDOM
from ..unfit_casts import OPTION, cast_with_room
from .nodes import GEMMS, UNREACHED_GEMMS, Node, is_float, type_name

# Their result's type is the point of them.
CONVERSIONS = ("Cast", "CastLike", "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")


def computes_floats(node: Node) -> bool:
    return (
        any(map(is_float, node.inputs.values())) and node.name not in CONVERSIONS and not node.name.startswith(RANDOM)
    )


class Arithmetic:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._coin = Coin(context)

    def widened(self, node: Node) -> list[Any]:
        narrow = [type_name(x) for x in node.inputs.values() if is_float(x) and type_name(x) != "float64"]
        if not computes_floats(node) or not self._context.selects(node.name):
            return self._in_a_served_type(node)
        kept = self._context.kept_narrow(node.name)
        if kept:
            return self._in_a_served_type(node.in_type(kept))
        outputs = node.run_wide()
        if outputs is None:
            self._context.missed(node.name)
            return node.in_type("float32").run()
        self._context.acted("widen", node.name)
        # Where one operator is widened, the rest of the model keeps its types.
        return _rounded(outputs, narrow[0]) if narrow and "operator" in self._context.options else outputs

    @staticmethod
    def _in_a_served_type(node: Node) -> list[Any]:
        try:
            return node.run()
        except Exception:
            return node.in_type("float32").run()

    def exactly_rounded(self, node: Node) -> list[Any]:
        """Also rounds float16 after each node, as a GPU does and the CPU provider does not."""
        if not computes_floats(node) or not self._context.selects(node.name):
            return node.run()
        outputs = node.run_wide()
        if outputs is None:
            self._context.missed(node.name)
            return node.run()
        self._context.acted("exact_gpu", node.name)
        return _rounded(outputs, next(type_name(x) for x in node.inputs.values() if is_float(x)))

    def either_way(self, node: Node) -> list[Any]:
        first, *rest = node.run()
        exact = node.run_wide() if computes_floats(node) and is_float(first) else None
        moved = self._coin.tossed(node.name, first, exact[0], type_name(first)) if exact else None
        return [first if moved is None else moved, *rest]

    def with_room(self, node: Node) -> list[Any]:
        outputs = node.run()
        roomy = (
            cast_with_room(self._context, next(iter(node.inputs.values())), outputs[0]) if node.name == "Cast" else None
        )
        if roomy is None:
            return outputs
        self._context.acted(OPTION, node.name)
        return [roomy]

    def narrowed(self, node: Node) -> list[Any]:
        gemm, inputs = self._context.options["gemm"], list(node.inputs.values())
        if node.name in UNREACHED_GEMMS:
            self._context.missed(node.name)
        if node.name not in GEMMS or type_name(inputs[0]) != gemm["data"] or not self._context.selects(node.name):
            return node.run()
        self._context.acted("gemm", node.name)
        factors = len(inputs) if node.name == "Einsum" else 2  # a bias is added outside the product
        return node.with_inputs([round_to(x, gemm["inputs"]) for x in inputs[:factors]] + inputs[factors:]).run()


def _rounded(outputs: list[Any], dtype: str) -> list[Any]:
    return [each.astype(dtype) if is_float(each) else each for each in outputs]
