"""Hands each node to the auditor, and finds the node at which an optimised model departs from its nodes."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Sequence

import numpy as np

from ...audit.auditor import Auditor
from ...audit.call import Call
from ...context import Context
from ...formats import Array, largest_magnitude
from ..onnx_models import RANDOM
from ..sums import SummingCall
from ..whole_graphs import graph_fault, narrowest
from .arithmetic import computes_floats
from .nodes import Node, PlainSession, Values, evaluate, in_order, inputs_of, is_float, part_of, type_name

MAX_RUNS_PER_SESSION = 3
WINDOWED = re.compile(r"^(?:Max|Average|Lp)Pool$|^Conv$")
EXACT_ON_INTEGERS = (
    *("Add", "Sub", "Mul", "Pow", "Max", "Min", "Abs", "Neg", "Sign", "Clip", "MatMul"),
    *("ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceL1"),
)


class NodeCall(SummingCall):
    def __init__(self, node: Node, output: Array) -> None:
        inputs = list(node.inputs.values())
        super().__init__(node.name, inputs, list(map(type_name, inputs)))
        self._node = node
        self.outputs, self.output_dtypes = [output], [type_name(output)]
        if node.name.startswith("Conv"):
            self.terms = inputs[1].size // len(inputs[1])

    def _with(self, inputs: Sequence[Array]) -> Node:
        return self._node.with_inputs([np.asarray(x).astype(dtype) for x, dtype in zip(inputs, self.dtypes)])

    def compute(self, inputs: Sequence[Array], wide: bool) -> list[Array]:
        if not wide:
            return self._with(inputs).run()
        return self._widened(inputs).run()

    def reference(self, inputs: Sequence[Array]) -> Array | None:
        outputs = self._widened(inputs).reference()
        # ONNX's reference takes the largest value from the others, which makes NaN of an inf that a kernel may keep.
        is_naive = outputs and any(np.isinf(each).any() for each in inputs) and np.isnan(outputs[0]).any()
        return None if outputs is None or is_naive else outputs[0]

    def _widened(self, inputs: Sequence[Array]) -> Node:
        kept = self._node.in_type("float64").inputs.values()
        return self._node.with_inputs([np.asarray(x).astype(like.dtype) for x, like in zip(inputs, kept)])


class Audit:
    def __init__(self, context: Context) -> None:
        self._auditor = Auditor(context)
        self._runs: dict[int, int] = {}

    def check(self, model: Any, level: Any, feeds: Values, outputs: Values) -> None:
        self._runs[id(model)] = self._runs.get(id(model), 0) + 1
        if self._runs[id(model)] > MAX_RUNS_PER_SESSION:
            return
        try:
            values = evaluate(model, feeds, self._layer)
        except Exception:
            self._auditor.record(Call("the model", [], []), "forward", {"status": "unchecked"})
            return
        if any(node.op_type.startswith(RANDOM) for node in model.graph.node):
            return
        fault = _fault(list(outputs.values()), list(outputs), values)
        if fault:
            blamed = Call("", [], [])
            with contextlib.suppress(Exception):
                blamed = _guilty_node(model, level, feeds, list(outputs), values)
            self._auditor.record(blamed, "graph", fault)

    def _layer(self, node: Node) -> list[Any]:
        outputs = node.run()
        is_judged = WINDOWED.search(node.name) and node.feeds_the_only_output
        if is_judged and node.specified_shape() not in (None, outputs[0].shape):
            check = {"status": "wrong", "error": 1.0, "against": "the specified shape", "wrong_in_float64": True}
            self._auditor.record(NodeCall(node, outputs[0]), "forward", check)
        elif computes_floats(node) and "sequence" not in map(type_name, [*node.inputs.values(), outputs[0]]):
            self._auditor.check(NodeCall(node, outputs[0]))
        elif node.name in EXACT_ON_INTEGERS and type_name(outputs[0]) in ("int32", "int64"):
            self._check_exact(node, outputs[0])
        return outputs

    def _check_exact(self, node: Node, got: Array) -> None:
        """Only where the result fits its type: the specification leaves the rest open."""
        floats = node.with_inputs(
            [x if at and "Reduce" in node.name else x * 1.0 for at, x in enumerate(node.inputs.values())]
        )
        rough, exact = floats.reference(), node.reference()
        if not rough or not exact or largest_magnitude(rough[0]) >= np.iinfo(got.dtype).max / 2:
            return
        check: dict[str, Any] = {"status": "ok", "against": "exact integer arithmetic"}
        if exact[0].shape == got.shape and (exact[0] != got).any():
            error = float(np.abs(exact[0] - got).max() / max(largest_magnitude(rough[0]), 1))
            check = dict(check, status="wrong", error=error, allowed=0.0, wrong_in_float64=True)
        self._auditor.record(Call(node.name, list(node.inputs.values()), [type_name(got)]), "forward", check)


def _fault(got: list[Any], names: list[str], values: Values) -> dict[str, Any] | None:
    floats = [each for each in values.values() if is_float(each)]
    # A bound such as Clip's is no term of a sum.
    largest = max((largest_magnitude(each) for each in floats if each.ndim), default=0.0)
    return graph_fault(got, [values[name] for name in names], narrowest(list(map(type_name, floats))), largest)


def _guilty_node(model: Any, level: Any, feeds: Values, outputs: list[str], values: Values) -> Call:
    """Feed in the first nodes' right values in their place: the one whose removal cures it starts the bad rewrite."""
    constants = [node for node in model.graph.node if node.op_type == "Constant"]
    weights = [weight for weight in model.graph.initializer if weight.name not in feeds]
    fixed = {weight.name for weight in weights} | {name for node in constants for name in node.output}
    nodes = in_order([node for node in model.graph.node if node.op_type != "Constant"], fixed | set(feeds))

    def is_wrong_from(start: int) -> bool:
        made = {name for node in nodes[start:] for name in node.output}
        given = {name: values[name] for node in nodes[start:] for name in inputs_of(node) if name not in made | fixed}
        wanted = [name for name in outputs if name in made]
        rest = part_of(model, constants + nodes[start:], given, wanted, weights)
        return bool(wanted and _fault(PlainSession(rest, level).run(None, given), wanted, values))

    if not is_wrong_from(0):
        return Call("", [], [])
    wrong, right = 0, len(nodes)
    while right - wrong > 1:
        middle = (wrong + right) // 2
        wrong, right = (middle, right) if is_wrong_from(middle) else (wrong, middle)
    inputs = [values[name] for name in inputs_of(nodes[wrong])]
    return Call(nodes[wrong].op_type, inputs, list(map(type_name, inputs)))
