"""Puts together the layers that a cell's options ask for."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from typing import Any, Callable

import mxnet as mx

from ...context import Context
from .auditing import Audit
from .device import is_posed, pose_as_gpu
from .executors import GraphCall, bind_mixed_types, hook_cached_ops, hook_executors, skip_partitioning
from .gpu_arithmetic import GpuArithmetic
from .kinds import BATCH_NORMS, CUDNN_OPTIONAL, RANDOM, drops_out, is_gemm
from .operators import Op, hook_operators, is_float, plain_copy, type_name, unhooked
from .weights import follow_initialisers, substitute_pretrained
from .widening import Widener, fit_gradient_types, fit_loaded_types, widen_created_arrays

NEED_EAGER_GRAPHS = ("eager", "widen", "reseed", "no_dropout", "sync_after", "integers", "contiguous", "cudnn_off")
NEED_EAGER_GPU_GRAPHS = ("gemm", "exact_gpu")
HALF_TYPES = {"float16", "bfloat16"}


class Hooks:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._options = options = context.options
        self._widener = Widener(context)
        self._audit = Audit(context) if options.get("audit") else None
        substitute_pretrained(context)
        follow_initialisers(context)
        if context.poses_gpu:
            pose_as_gpu()

        if "untraced" in options:
            mx.gluon.HybridBlock.hybridize = lambda *_, **__: context.acted("untraced", "hybridize")
        if "eager" in options:
            skip_partitioning()

        layers = [self._trace, self._steady]
        if "contiguous" in options:
            layers.append(self._fresh_inputs)
        if "cudnn_off" in options:
            layers.append(self._without_cudnn)
        if "integers" in options:
            layers.append(self._widener.integer_layer)
        if "widen" in options:
            layers.append(self._widener.layer)
            fit_gradient_types()
            fit_loaded_types()
            bind_mixed_types()
            if options.get("widen_inputs"):
                widen_created_arrays(context)
        elif context.poses_gpu:
            layers.append(GpuArithmetic(context, self._widener).layer)
        self._run: Callable[[Op], list[Any]] = Op.run
        for layer in reversed(layers):
            self._run = functools.partial(layer, proceed=self._run)
        if context.traces or context.poses_gpu or set(options) & set(NEED_EAGER_GRAPHS):
            hook_operators(self._run_operator)
            hook_cached_ops(self._run_graph)
            hook_executors(self._run_graph, self._after_backward)
            self._hook_backward()

    def finish(self) -> None:
        if self._audit:
            with unhooked():
                self._audit.auditor.finish()

    def _run_operator(self, op: Op) -> list[Any]:
        return self._audit.layer(op, self._run) if self._audit else self._run(op)

    def _run_graph(self, graph_call: GraphCall) -> list[Any]:
        self._context.features.add("graph" if graph_call.requests is None else "bound graph")
        posed = any(is_posed(array.context) for array in graph_call.inputs.values())
        types = {type_name(array) for array in graph_call.inputs.values() if is_float(array)}
        wanted = NEED_EAGER_GRAPHS + (NEED_EAGER_GPU_GRAPHS if posed else ())
        if set(self._options) & set(wanted) or (
            posed and (types & HALF_TYPES or "amp_cast" in graph_call.graph.operators)
        ):
            if graph_call.graph.runs_eagerly:
                self._context.acted("eager", "graph")
                return graph_call.eagerly(self._run_operator)
            self._context.missed("control flow")
        for name in graph_call.graph.operators:
            self._context.saw(name, types, gemm=is_gemm(name), posed=posed)
        if self._audit and graph_call.graph.runs_eagerly:
            return self._audit.check_graph(graph_call, self._run)
        return graph_call.natively()

    def _hook_backward(self) -> None:
        backward = mx.base._LIB.MXAutogradBackwardEx

        def backward_noted(*arguments: Any) -> Any:
            status = backward(*arguments)
            if status == 0:
                self._after_backward()
            return status

        mx.base._LIB.MXAutogradBackwardEx = backward_noted

    def _after_backward(self) -> None:
        self._context.features.add("backward")
        self._widener.store_statistics()

    def _trace(self, op: Op, proceed: Callable[[Op], list[Any]]) -> list[Any]:
        if self._context.traces and op.inputs:
            types = map(type_name, op.inputs)
            self._context.saw(op.name, types, gemm=is_gemm(op.name), posed=op.posed)
        try:
            outputs = proceed(op)
            if self._audit:
                outputs[0].wait_to_read()
            return outputs
        except mx.MXNetError:
            self._context.failed_operator = op.name
            raise

    def _fresh_inputs(self, op: Op, proceed: Callable[[Op], list[Any]]) -> list[Any]:
        """Copies are neither views nor in a blocked layout. Operators that write to an input keep theirs."""
        if (
            op.out is None
            and op.inputs
            and op.dense
            and not BATCH_NORMS.search(op.name)
            and self._context.selects(op.name)
        ):
            op.inputs = [plain_copy(array) if is_float(array) else array for array in op.inputs]
            self._context.acted("contiguous", op.name)
        return proceed(op)

    def _without_cudnn(self, op: Op, proceed: Callable[[Op], list[Any]]) -> list[Any]:
        if op.name in CUDNN_OPTIONAL and op.inputs[0].context.device_type == "gpu":
            op.attributes["cudnn_off"] = True
            self._context.acted("cudnn_off", op.name)
        return proceed(op)

    def _steady(self, op: Op, proceed: Callable[[Op], list[Any]]) -> list[Any]:
        """The switches that take away a source of variation."""
        dropping = op.name in ("Dropout", "RNN") and (drops_out(op) or op.attribute("p"))
        # A draw with no input makes an input, which must keep its own numbers.
        if dropping or (op.inputs and RANDOM.search(op.name)):
            if dropping and self._options.get("no_dropout"):
                op.attributes["p"] = 0
                self._context.acted("no_dropout", op.name)
            if self._options.get("reseed"):
                mx.nd.waitall()
                mx.random.seed(self._context.seed)
                ctypes.CDLL(None).srand(self._context.seed)  # some kernels draw from the C library
                self._context.acted("reseed", op.name)
        outputs = proceed(op)
        if self._options.get("sync_after") == op.name or self._options.get("reseed"):
            with contextlib.suppress(mx.MXNetError):
                # Twice: a kernel may queue more work, such as a change of layout, as it runs.
                mx.nd.waitall()
                mx.nd.waitall()
            self._context.acted("sync_after", op.name)
        return outputs
