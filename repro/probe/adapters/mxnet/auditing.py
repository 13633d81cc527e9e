"""Hands each MXNet operator to the auditor, and checks whole graphs against their operators run one by one."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Mapping, Sequence

import mxnet as mx
import numpy as np

from ...audit.auditor import MAX_ELEMENTS, Auditor
from ...audit.bounds import errors
from ...audit.call import Call
from ...context import Context
from ...formats import FORMATS, Array, largest_magnitude
from .executors import GraphCall
from .kinds import COPIES, OWN_GRADIENT, is_random, sum_length
from .operators import ARRAY_CLASSES, GradientTap, NDArray, Op, as_list, from_numpy, is_float, to_numpy, type_name
from .references import SECOND_OUTPUTS, reference
from .widening import in_type

# A whole graph compounds its operators' rounding, so only a gross difference counts.
GRAPH_ROUNDOFFS = 20000
LARGEST_GRAPH_ERROR = 0.05
MAX_GRAPH_CHECKS = 8
MAX_OUTPUTS_CHECKED = 3


class MXNetCall(Call):
    def __init__(self, op: Op, output: int = 0) -> None:
        super().__init__(op.name, list(map(to_numpy, op.inputs)), list(map(type_name, op.inputs)), sum_length(op))
        self.has_own_gradient = bool(OWN_GRADIENT.search(op.name))
        self.constants = [value for value in map(op.attribute, op.attributes) if isinstance(value, float)]
        self._op, self._output = op.changed([]), output
        # An update of several weights cannot infer its outputs' shapes.
        self._destinations = (
            [(each.shape, type_name(each)) for each in op.out] if isinstance(op.out, (list, tuple)) else []
        )
        self._training = mx.autograd.is_training()
        self._device = op.inputs[0].context if op.inputs else mx.cpu()

    def _prepared(self, inputs: Sequence[Array], wide: bool) -> Op:
        dtypes = ["float64" if wide and dtype in FORMATS else dtype for dtype in self.dtypes]
        device = mx.cpu() if wide else self._device
        op = self._op.changed([from_numpy(np.asarray(values), dtype, device) for values, dtype in zip(inputs, dtypes)])
        op = in_type(op, "float64") if wide else op
        op.out = [
            from_numpy(np.zeros(shape), "float64" if wide else own, device) for shape, own in self._destinations
        ] or None
        return op

    def compute(self, inputs: Sequence[Array], wide: bool) -> list[Array]:
        with mx.autograd.pause(train_mode=self._training):
            return [to_numpy(array) for array in self._prepared(inputs, wide).run()[self._output :]]

    def reference(self, inputs: Sequence[Array]) -> Array | None:
        with contextlib.suppress(TypeError, ValueError, IndexError), mx.autograd.pause(train_mode=self._training):
            return reference(self._op, inputs, self._output)
        return None

    def gradients(self, head: Array, requests: Sequence[str | None], start: Sequence[Array], wide: bool) -> list[Array]:
        with mx.autograd.pause():
            op = self._prepared(self.inputs, wide)
            buffers = [from_numpy(values, type_name(array), array.context) for values, array in zip(start, op.inputs)]
        for array, buffer, request in zip(op.inputs, buffers, requests):
            if request:
                _mark_variables([array], [buffer], request)
        with mx.autograd.record(train_mode=self._training):
            output = op.run()[0]
        with mx.autograd.pause():
            output.backward(from_numpy(head, type_name(output), output.context), train_mode=self._training)
        return [to_numpy(buffer) for buffer in buffers]


_mark_variables = mx.autograd.mark_variables


class Audit:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.auditor = Auditor(context)
        self._requests: dict[int, str] = {}  # by handle: the arrays that a gradient will reach
        self._graph_checks: dict[int, int] = {}
        self._follow_gradient_requests()

    def _follow_gradient_requests(self) -> None:
        free = NDArray.__del__

        def note(arrays: Any, requests: Any) -> None:
            for array, request in zip(as_list(arrays), as_list(requests) * len(as_list(arrays))):
                self._requests[array.handle.value] = request

        def mark(variables: Any, gradients: Any, grad_reqs: Any = "write") -> None:
            _mark_variables(variables, gradients, grad_reqs)
            note(variables, grad_reqs)

        def noting(attach: Callable[..., None]) -> Callable[..., None]:
            def attach_noted(array: Any, grad_req: str = "write", *rest: Any, **named: Any) -> None:
                attach(array, grad_req, *rest, **named)
                note(array, grad_req)

            return attach_noted

        def free_noted(array: Any) -> None:
            self._requests.pop(getattr(array.handle, "value", 0), None)
            free(array)

        mx.autograd.mark_variables, NDArray.__del__ = mark, free_noted
        for array_class in ARRAY_CLASSES:
            array_class.attach_grad = noting(array_class.attach_grad)

    def _request(self, array: Any) -> str | None:
        request = self._requests.get(array.handle.value)
        return request if request != "null" and is_float(array) else None

    def layer(self, op: Op, proceed: Callable[[Op], list[Any]], differentiated: bool | None = None) -> list[Any]:
        recording = mx.autograd.is_recording()
        requests = [self._request(array) if differentiated or recording else None for array in op.inputs]
        checkable = op.dense and sum(array.size for array in op.inputs) <= MAX_ELEMENTS
        call = _replayable(op) if checkable else None
        outputs = proceed(op)
        outputs[0].wait_to_read()  # an operator that fails must fail here, under its own name
        if call is not None:
            call.outputs, call.output_dtypes = [to_numpy(outputs[0])], [type_name(outputs[0])]
            if call.has_own_gradient:
                call.requests[0] = "add" if requests[0] == "add" and op.name != "BlockGrad" else None
            elif len(outputs) == 1 or op.name in ("RNN", *SECOND_OUTPUTS):
                call.requests = requests
            self._check_further_outputs(op, outputs)
            if self.auditor.check(call) and recording and op.out is None:
                outputs = [GradientTap(_keeper_of_head(call))(outputs[0]), *outputs[1:]]
        elif not checkable:
            self.auditor.record(Call(op.name, [], []), "forward", {"status": "unchecked"})
        if any(requests) and op.name != "BlockGrad":
            self._requests.update((array.handle.value, "write") for array in outputs)
        return outputs

    def _check_further_outputs(self, op: Op, outputs: list[Any]) -> None:
        """Most are indices, or not unique. Those are checked only once they are NaN or inf."""
        for index, output in enumerate(outputs[1:MAX_OUTPUTS_CHECKED] if op.out is None else (), 1):
            if is_float(output) and (op.name in SECOND_OUTPUTS or not np.isfinite(to_numpy(output)).all()):
                call = MXNetCall(op, index)
                call.outputs, call.output_dtypes = [to_numpy(output)], [type_name(output)]
                self.auditor.check(call)

    def check_graph(self, graph_call: GraphCall, run: Callable[[Op], list[Any]]) -> list[Any]:
        """The script gets the graph's own result, so that a fault of the graph still shows."""
        key = id(graph_call.graph)
        self._graph_checks[key] = self._graph_checks.get(key, 0) + 1
        if self._graph_checks[key] > MAX_GRAPH_CHECKS:
            return graph_call.natively()
        differentiated = mx.autograd.is_recording() or bool(graph_call.requests and graph_call.training)
        asked: Mapping[str, str | None] = graph_call.requests or {
            name: self._request(array) for name, array in graph_call.inputs.items()
        }
        before = {name: (to_numpy(array), type_name(array), array.context) for name, array in graph_call.inputs.items()}
        outputs = graph_call.natively()
        nodes: list[Any] = []
        with mx.autograd.pause(train_mode=graph_call.training):
            copies = {name: from_numpy(*held) for name, held in before.items()}
            self._requests.update((copies[name].handle.value, request) for name, request in asked.items() if request)
            eager = graph_call.graph.evaluate(copies, lambda op: self.layer(op, run, differentiated), nodes)
            if not any(is_random(op) for _, op, _ in nodes) and _graph_error(outputs, eager):
                self._blame_node(graph_call, before, nodes, _graph_error(outputs, eager))
        if any(asked.values()):
            self._requests.update((array.handle.value, "write") for array in outputs)
        return outputs

    def _blame_node(self, graph_call: GraphCall, before: dict[str, Any], nodes: list[Any], error: float) -> None:
        """The first node whose value differs when the graph is cut off after it."""
        internals = graph_call.graph.symbol.get_internals()
        blamed = Call("", [], [])
        for name, op, values in nodes:
            with contextlib.suppress(mx.MXNetError, ValueError):
                part = internals[name + "_output"]
                inputs = {each: from_numpy(*before[each]) for each in part.list_inputs()}
                if _graph_error(graph_call.run_part(part, inputs), values):
                    blamed = MXNetCall(op)
                    break
        check = {"status": "wrong", "error": error, "against": "the same operators run one by one"}
        self.auditor.record(blamed, "graph", dict(check, allowed=_allowed_graph_error(blamed.working_type)))


def _replayable(op: Op) -> MXNetCall | None:
    if not op.inputs or op.name == "Custom" or is_random(op):
        return None
    if op.name not in COPIES:
        return MXNetCall(op)
    # `astype` is a copy into an array of another type.
    converts = isinstance(op.out, NDArray) and is_float(op.out) and type_name(op.out) != type_name(op.inputs[0])
    return MXNetCall(Op("Cast", op.inputs, {"dtype": type_name(op.out)})) if converts else None


def _keeper_of_head(call: Call) -> Callable[[Array], Array]:
    def keep(gradient: Array) -> Array:
        call.head = gradient
        return gradient

    return keep


def _allowed_graph_error(dtype: str) -> float:
    return min(LARGEST_GRAPH_ERROR, GRAPH_ROUNDOFFS * max(FORMATS[dtype].roundoff, FORMATS["float32"].roundoff))


def _graph_error(got: list[Any], wanted: list[Any]) -> float:
    """The largest error of any float output that is beyond rounding; else 0."""
    found = [0.0]
    for mine, theirs in zip(got, wanted):
        if is_float(theirs) and theirs.size and mine.size == theirs.size:
            truth = to_numpy(theirs).astype(np.float64)
            with np.errstate(all="ignore"):
                error = float(errors(to_numpy(mine), truth, largest_magnitude(truth)).max())
            found.append(error if error > _allowed_graph_error(type_name(theirs)) else 0.0)
    return max(found)
