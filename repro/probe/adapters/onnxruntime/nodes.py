"""Runs an ONNX model one node at a time, with no optimiser."""

from __future__ import annotations

import functools
from typing import Any, Callable, Dict, Sequence

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

from ...formats import FORMATS
from ..onnx_models import RANDOM, reference_outputs
from .providers import CPU

Values = Dict[str, Any]
GEMMS = ("MatMul", "Gemm", "Conv", "ConvTranspose", "Einsum", "FusedMatMul", "FusedGemm", "FusedConv")
UNREACHED_GEMMS = ("Attention", "MultiHeadAttention", "LSTM", "GRU", "RNN", "If", "Loop", "Scan")
# Inputs that the specification fixes as float32, by position.
SCALE_INPUTS = {"Resize": 2, "Upsample": 1}
FATAL_ONLY = 4
FIRST_IR_WITHOUT_INPUTS_FOR_WEIGHTS = 4

_Session = ort.InferenceSession
_create, _run = _Session._create_inference_session, _Session.run


class PlainSession(_Session):  # type: ignore[misc,valid-type]
    """One of the probe's own, which the hooks leave alone."""

    _create_inference_session, run = _create, _run

    def __init__(self, model: Any, level: Any = None, without: Sequence[str] = (), **settings: Any) -> None:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL if level is None else level
        for name, value in {"log_severity_level": FATAL_ONLY, "intra_op_num_threads": 1, **settings}.items():
            setattr(options, name, value)
        source = model if isinstance(model, (str, bytes)) else model.SerializeToString()
        super().__init__(source, options, providers=[CPU], disabled_optimizers=set(without))


@functools.lru_cache(maxsize=64)
def _drawing(model: bytes) -> Any:
    """A session holds its generator, so a new one for each run would draw the same numbers every time."""
    return PlainSession(model)


def type_name(value: Any) -> str:
    return str(value.dtype.name) if isinstance(value, np.ndarray) else "sequence"


def is_float(value: Any) -> bool:
    return type_name(value) in FORMATS


def _declared(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return helper.make_tensor_sequence_value_info(name, _element_type(value[0]), None)
    return helper.make_tensor_value_info(name, _element_type(value), value.shape)


def _element_type(values: Any) -> int:
    return int(numpy_helper.from_array(np.zeros(0, values.dtype)).data_type)


def inputs_of(node: Any) -> list[str]:
    """With the outer values that its subgraphs read."""
    names = list(node.input)
    for graph in (each.g for each in node.attribute if each.HasField("g")):
        own = {each.name for each in (*graph.input, *graph.initializer)} | {x for n in graph.node for x in n.output}
        names += [name for inner in graph.node for name in inputs_of(inner) if name not in own]
    return [name for name in dict.fromkeys(names) if name]


def part_of(model: Any, nodes: Sequence[Any], feeds: Values, outputs: Sequence[str], weights: Any = ()) -> Any:
    inputs = [_declared(name, value) for name, value in feeds.items()]
    graph = helper.make_graph(nodes, "part", inputs, [onnx.ValueInfoProto(name=name) for name in outputs], weights)
    part = helper.make_model(graph, opset_imports=model.opset_import)
    part.ir_version = max(model.ir_version, FIRST_IR_WITHOUT_INPUTS_FOR_WEIGHTS)
    if getattr(model, "functions", None):
        part.functions.extend(model.functions)
    return part


def in_float32(model: Any) -> Any:
    """Changes the model: each other float type that its main graph names becomes float32."""
    graph, types = model.graph, onnx.TensorProto
    others = (types.DOUBLE, types.FLOAT16, types.BFLOAT16)
    for value in (*graph.input, *graph.output, *graph.value_info):
        if value.type.tensor_type.elem_type in others:
            value.type.tensor_type.elem_type = types.FLOAT
    attributes = [each for node in graph.node for each in node.attribute]
    for tensor in (*graph.initializer, *(each.t for each in attributes if each.HasField("t"))):
        if tensor.data_type in others:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("float32"), tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i in others:
            attribute.i = types.FLOAT
    return model


class Node:
    def __init__(self, model: Any, proto: Any, inputs: Values) -> None:
        self.name = str(proto.op_type)
        self.inputs = inputs
        self.outputs = [name for name in proto.output if name]
        self._model, self._proto = model, proto

    def with_inputs(self, values: Sequence[Any]) -> Node:
        return Node(self._model, self._proto, dict(zip(self.inputs, values)))

    def in_type(self, dtype: str) -> Node:
        scales = self._proto.input[SCALE_INPUTS[self.name] :][:1] if self.name in SCALE_INPUTS else ()
        return self.with_inputs(
            [x.astype(dtype) if is_float(x) and name not in scales else x for name, x in self.inputs.items()]
        )

    def run(self) -> list[Any]:
        model = self._alone().SerializeToString()
        return list((_drawing(model) if self.name.startswith(RANDOM) else PlainSession(model)).run(None, self.inputs))

    def reference(self) -> list[Any] | None:
        return reference_outputs(self._alone(), self.inputs)

    @property
    def feeds_the_only_output(self) -> bool:
        graph = self._model.graph
        needed = {graph.output[0].name} if len(graph.output) == 1 else set()
        for node in reversed(graph.node):
            needed |= set(inputs_of(node)) if needed & set(node.output) else set()
        return self.outputs[0] in needed

    def specified_shape(self) -> tuple[int, ...] | None:
        """Of the first output. None with `ceil_mode`, where ONNX's own rule has changed between its releases."""
        given = {each.name: each for each in self._proto.attribute}
        is_forbidden = "pads" in given and "auto_pad" in given and given["auto_pad"].s != b"NOTSET"
        if is_forbidden or ("ceil_mode" in given and given["ceil_mode"].i):
            return None
        try:
            found = onnx.shape_inference.infer_shapes(self._alone(), strict_mode=True).graph.output[0].type.tensor_type
        except Exception:
            return None
        is_known = found.HasField("shape") and all(each.HasField("dim_value") for each in found.shape.dim)
        return tuple(each.dim_value for each in found.shape.dim) if is_known else None

    def run_wide(self) -> list[Any] | None:
        """In float64, by ONNX's reference where the runtime has no such kernel."""
        wide = self.in_type("float64")
        try:
            return wide.run()
        except Exception:
            return wide.reference()

    def _alone(self) -> Any:
        return part_of(self._model, [self._proto], self.inputs, self.outputs)


def evaluate(model: Any, feeds: Values, layer: Callable[[Node], list[Any]]) -> Values:
    """Every value in the graph, by name."""
    values = {weight.name: numpy_helper.to_array(weight) for weight in model.graph.initializer}
    values.update(feeds)
    for proto in in_order(model.graph.node, set(values)):
        node = Node(model, proto, {name: values[name] for name in inputs_of(proto)})
        values.update(zip(node.outputs, layer(node)))
    return values


def in_order(nodes: Sequence[Any], known: set[str]) -> list[Any]:
    """The runtime accepts a graph whose nodes are not sorted."""
    ordered, waiting = [], list(nodes)
    while waiting:
        later = []
        for node in waiting:
            if known.issuperset(inputs_of(node)):
                ordered.append(node)
                known = known | set(node.output)
            else:
                later.append(node)
        if len(later) == len(waiting):
            raise ValueError("the graph reads a value that nothing makes")
        waiting = later
    return ordered
