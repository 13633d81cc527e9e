"""Hooks the two ways in which MXNet runs a graph: a hybridized block's CachedOp, and a bound symbol's Executor."""

from __future__ import annotations

from typing import Any, Callable

import mxnet as mx

from .graphs import Graph, store
from .operators import NDArray, Op, as_list, as_numpy_class, call, cast, is_float, is_unhooked, type_name, unhooked


class GraphCall:
    """One forward pass that the script asked for."""

    def __init__(self, graph: Graph, inputs: dict[str, Any], training: bool) -> None:
        self.graph = graph
        self.inputs = inputs
        self.training = training
        self.requests: dict[str, str] | None = None  # None where autograd knows them

    def natively(self) -> list[Any]:
        raise NotImplementedError

    def eagerly(self, handler: Callable[[Op], list[Any]]) -> list[Any]:
        raise NotImplementedError

    def run_part(self, symbol: Any, inputs: dict[str, Any]) -> list[Any]:
        """Run another symbol in the same way as this call's."""
        raise NotImplementedError


class CachedCall(GraphCall):
    def __init__(self, graph: Graph, flags: Any, arrays: Any, natively: Callable[[], Any]) -> None:
        super().__init__(graph, dict(zip(graph.symbol.list_inputs(), arrays)), mx.autograd.is_training())
        self._flags = [(key, value) for key, value in flags if not key.endswith("_indices")]
        self._natively = natively

    def natively(self) -> list[Any]:
        return as_list(self._natively())

    def eagerly(self, handler: Callable[[Op], list[Any]]) -> list[Any]:
        outputs = self.graph.evaluate(self.inputs, handler)
        is_numpy = type(self.graph.symbol).__name__ == "_Symbol"
        return [as_numpy_class(array) for array in outputs] if is_numpy else outputs

    def run_part(self, symbol: Any, inputs: dict[str, Any]) -> list[Any]:
        return as_list(mx.nd.CachedOp(symbol, self._flags)(*(inputs[name] for name in symbol.list_inputs())))


class BoundCall(GraphCall):
    def __init__(self, graph: Graph, executor: Any, training: bool, natively: Callable[[], Any]) -> None:
        super().__init__(graph, {**executor.arg_dict, **executor.aux_dict}, training)
        self._executor = executor
        self._natively = natively
        names, asked = graph.symbol.list_arguments(), executor._grad_req
        by_name = (
            asked
            if isinstance(asked, dict)
            else dict(zip(names, [asked] * len(names) if isinstance(asked, str) else asked))
        )
        self._buffers = {
            name: buffer
            for name, buffer in zip(names, executor.grad_arrays or ())
            if buffer is not None and by_name.get(name, "null") != "null"
        }
        self.requests = {name: by_name[name] for name in self._buffers}
        self._gradients: dict[str, Any] = {}
        self._outputs: list[Any] = []

    def natively(self) -> list[Any]:
        return as_list(self._natively())

    def eagerly(self, handler: Callable[[Op], list[Any]]) -> list[Any]:
        leaves = {name: self.inputs[name].detach() for name in self._buffers}
        self._gradients = {name: call("zeros_like", leaf) for name, leaf in leaves.items()}
        for name, leaf in leaves.items():
            # The kernel must get the script's own request, or its fault would pass for the graph's.
            mx.autograd.mark_variables([leaf], [self._gradients[name]], (self.requests or {})[name])
        with (mx.autograd.record if leaves else mx.autograd.pause)(train_mode=self.training):
            self._outputs = self.graph.evaluate({**self.inputs, **leaves}, handler)
        # A script may hold the arrays that were bound, and expect each pass to fill them.
        self._executor.bound_outputs = getattr(self._executor, "bound_outputs", self._executor.outputs)
        with mx.autograd.pause():
            for array, bound in zip(self._outputs, self._executor.bound_outputs):
                if array.shape == bound.shape:
                    store(array.detach(), bound)
        self._executor.outputs, self._executor._output_dict = [array.detach() for array in self._outputs], None
        self._executor.eager_call = self
        return list(self._executor.outputs)

    def backward(self, heads: Any, training: bool) -> None:
        if isinstance(heads, dict):
            heads = [heads[name] for name in self.graph.symbol.list_outputs()]
        if heads is not None and as_list(heads):
            pairs = zip(as_list(heads), self._outputs)
            heads = [cast(head.as_in_context(output.context), type_name(output)) for head, output in pairs]
        for name, buffer in self._buffers.items():
            if (self.requests or {})[name] == "add":
                store(buffer, self._gradients[name])
        if self._buffers:
            mx.autograd.backward(self._outputs, heads or None, retain_graph=True, train_mode=training)
        for name, buffer in self._buffers.items():
            store(self._gradients[name], buffer)

    def run_part(self, symbol: Any, inputs: dict[str, Any]) -> list[Any]:
        arguments = {name: inputs[name] for name in symbol.list_arguments()}
        states = {name: inputs[name] for name in symbol.list_auxiliary_states()}
        return list(symbol.bind(self._executor._ctx, arguments, aux_states=states).forward(self.training))


def hook_cached_ops(handler: Callable[[GraphCall], list[Any]]) -> None:
    cached_op = mx.nd.CachedOp
    create, run = cached_op.__init__, cached_op.__call__
    made: dict[int, tuple[Graph, Any]] = {}  # by id, since the class has slots

    def create_noted(self: Any, symbol: Any, flags: Any = ()) -> None:
        create(self, symbol, flags)
        made[id(self)] = (Graph(symbol), flags)

    def run_hooked(self: Any, *arrays: Any, **keywords: Any) -> Any:
        if is_unhooked() or keywords:
            return run(self, *arrays, **keywords)
        with unhooked():
            outputs = handler(CachedCall(*made[id(self)], arrays, lambda: run(self, *arrays)))
        return outputs[0] if len(outputs) == 1 else outputs

    cached_op.__init__, cached_op.__call__ = create_noted, run_hooked


def hook_executors(handler: Callable[[GraphCall], list[Any]], on_backward: Callable[[], None]) -> None:
    executor = mx.executor.Executor
    forward, backward = executor.forward, executor.backward

    def forward_hooked(self: Any, is_train: bool = False, **arrays: Any) -> Any:
        if is_unhooked() or not set(arrays) <= set(self.arg_dict):
            return forward(self, is_train, **arrays)
        with unhooked():
            for name, array in arrays.items():
                self.arg_dict[name][:] = array
            self.graph, self.eager_call = getattr(self, "graph", None) or Graph(self._symbol), None
            return handler(BoundCall(self.graph, self, bool(is_train), lambda: forward(self, is_train)))

    def backward_hooked(self: Any, out_grads: Any = None, is_train: bool = True) -> None:
        with unhooked():
            if getattr(self, "eager_call", None):
                self.eager_call.backward(out_grads, is_train)
            else:
                backward(self, out_grads, is_train)
                on_backward()

    executor.forward, executor.backward = forward_hooked, backward_hooked


def skip_partitioning() -> None:
    """A backend's fused nodes would otherwise stay fused in an eager run."""
    for name in ("get_backend_symbol", "optimize_for"):
        if hasattr(mx.sym.Symbol, name):
            setattr(mx.sym.Symbol, name, lambda symbol, *_, **__: symbol)


def bind_mixed_types() -> None:
    """Widening leaves arrays of several types, which `bind` refuses. An eager run needs only the script's arrays."""
    bind = mx.sym.Symbol.bind

    def narrow(arrays: Any) -> Any:
        if isinstance(arrays, NDArray):
            return cast(arrays, "float32") if is_float(arrays) else arrays
        if isinstance(arrays, dict):
            return {name: narrow(array) for name, array in arrays.items()}
        return arrays and [narrow(array) for array in arrays]

    def ordered(arrays: Any, names: list[str]) -> Any:
        return [arrays.get(name) for name in names] if isinstance(arrays, dict) else arrays

    def bind_any(
        self: Any,
        ctx: Any,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        **rest: Any,
    ) -> Any:
        try:
            return bind(self, ctx, args, args_grad, grad_req, aux_states, **rest)
        except mx.MXNetError:
            executor = bind(self, ctx, narrow(args), narrow(args_grad), grad_req, narrow(aux_states), **rest)
        executor.arg_arrays = ordered(args, self.list_arguments())
        executor.grad_arrays = ordered(args_grad, self.list_arguments())
        executor.aux_arrays = ordered(aux_states, self.list_auxiliary_states()) or []
        return executor

    mx.sym.Symbol.bind = bind_any
