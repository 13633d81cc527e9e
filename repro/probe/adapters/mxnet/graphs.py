"""A symbol's graph, run one operator at a time."""

from __future__ import annotations

import json
from typing import Any, Callable

from .operators import Op, cast, is_float, type_name


class Graph:
    def __init__(self, symbol: Any) -> None:
        self.symbol = symbol
        description = json.loads(symbol.tojson())
        self._nodes: list[dict[str, Any]] = description["nodes"]
        self._heads: list[list[int]] = description["heads"]
        self.operators = [node["op"] for node in self._nodes if node["op"] != "null"]
        self.input_names = [node["name"] for node in self._nodes if node["op"] == "null"]
        # Control flow holds graphs of its own, which have no imperative form.
        self.runs_eagerly = not any(node.get("subgraphs") for node in self._nodes)

    def evaluate(
        self, inputs: dict[str, Any], handler: Callable[[Op], list[Any]], results: list[Any] | None = None
    ) -> list[Any]:
        """The graph's outputs. Each node's name, operator and outputs are appended to `results`."""
        values: dict[int, list[Any]] = {}
        last_use = {entry[0]: index for index, node in enumerate(self._nodes) for entry in node["inputs"]}
        last_use.update((entry[0], len(self._nodes)) for entry in self._heads)
        for index, node in enumerate(self._nodes):
            if node["op"] == "null":
                values[index] = [inputs[node["name"]]]
                continue
            op = Op(
                node["op"], [values[entry[0]][entry[1]] for entry in node["inputs"]], self._attributes(node, inputs)
            )
            values[index] = handler(op)
            if results is not None:
                results.append((node["name"], op, values[index]))
            for entry in node["inputs"]:
                if last_use[entry[0]] == index:
                    values.pop(entry[0], None)
        return [values[entry[0]][entry[1]] for entry in self._heads]

    def _attributes(self, node: dict[str, Any], inputs: dict[str, Any]) -> dict[str, Any]:
        attributes = {key: value for key, value in node.get("attrs", {}).items() if not key.startswith("__")}
        if not node["inputs"]:
            attributes["ctx"] = str(next(iter(inputs.values())).context) if inputs else "cpu(0)"
            shape = Op(node["op"], [], attributes).attribute("shape")
            if isinstance(shape, (tuple, list)) and min(shape) <= 0:  # left for the graph to infer
                internals = self.symbol.get_internals()
                shapes = internals.infer_shape(**{name: array.shape for name, array in inputs.items()})[1]
                attributes["shape"] = shapes[internals.list_outputs().index(node["name"] + "_output")]
        return attributes


def store(source: Any, destination: Any) -> None:
    source = cast(source, type_name(destination)) if is_float(source) else source
    Op("_copyto", [source], {}, destination).run()
