"""Stands between Dynamo and its backend: traces each captured graph, and checks its result against its operators."""

from __future__ import annotations

import contextlib
import copy
import re
from typing import Any, Callable, Sequence

import numpy as np
import torch

from ...audit.bounds import errors
from ...audit.call import Call
from ...context import SCRIPT_NAME, Context
from ...formats import FORMATS, largest_magnitude
from ..whole_graphs import CANCELLED_ROUNDOFFS, GRAPH_ROUNDOFFS, LARGEST_GRAPH_ERROR
from .auditing import Audit
from .device import Placement
from .modes import Modes
from .operators import Op, Tensor, is_dense, map_values, name_of, tensors_in, to_numpy, type_name
from .randomness import drops_out, seed_generators, without_dropout

MAX_GRAPH_CHECKS = 4
SCRIPT_LINE = re.compile(rf'{re.escape(SCRIPT_NAME)}", line (\d+)')
COMPILED_FOR_CPU = "`torch.compile` made code for the CPU, where the reporter's made GPU kernels."


class ObservedBackend:
    def __init__(
        self, context: Context, modes: Modes, placement: Placement | None, audit: Audit | None, inner: Any
    ) -> None:
        self._context = context
        self._modes = modes
        self._placement = placement
        self._audit = audit
        self._inner = inner
        self._blamed = False

    def __call__(self, module: Any, examples: Sequence[Any]) -> Callable[..., Any]:
        if self._context.options.get("no_dropout"):
            self._remove_dropout(module)
        plain = torch.fx.GraphModule(module, copy.deepcopy(module.graph))  # the backend rewrites its own
        compiled = self._inner(module, examples)
        checks_left = [MAX_GRAPH_CHECKS if self._audit else int(self._context.traces)]

        def run(*inputs: Any) -> Any:
            if self._context.options.get("reseed"):
                seed_generators(self._context.seed)
            checks_left[0] -= 1
            before = self._copies(inputs) if checks_left[0] >= 0 else None
            outputs = compiled(*inputs)
            if before is not None:
                with contextlib.suppress(Exception), torch.random.fork_rng(devices=[]):
                    self._check(plain, before, inputs, outputs)
            if self._placement and self._placement.device_of(inputs):
                self._context.substituted(COMPILED_FOR_CPU)
                self._placement.place(outputs, self._placement.device_of(inputs))
            return outputs

        return run

    def _remove_dropout(self, module: Any) -> None:
        for node in module.graph.nodes:
            op = Op(node.target, node.args, dict(node.kwargs)) if node.op == "call_function" else None
            if op and drops_out(op):
                quiet = without_dropout(op)
                node.args, node.kwargs = quiet.args, quiet.kwargs
        module.recompile()

    def _copies(self, inputs: Sequence[Any]) -> Any:
        def copied(tensor: Any) -> Any:
            twin = tensor.detach().clone()
            if self._placement:
                self._placement.place(twin, self._placement.tags.get(tensor))
            return twin.requires_grad_(tensor.requires_grad)

        return map_values(tuple(inputs), copied)

    def _check(self, plain: Any, before: Any, inputs: Sequence[Any], outputs: Any) -> None:
        """The script keeps the compiled result, so that a fault of the graph still shows."""
        state, mutated = torch.get_rng_state(), self._copies(before)
        interpreter = _Keeper(copy.deepcopy(plain), keeps=self._audit is not None)
        with self._modes.resume():
            eager = interpreter.run(*mutated)
            gpu_draws = "random layer" in self._context.features
        if not self._audit or self._blamed or gpu_draws or not torch.equal(state, torch.get_rng_state()):
            return
        error = _graph_error((outputs, inputs), (eager, mutated), interpreter.narrowest)
        if error:
            self._blamed = True
            check = {"status": "wrong", "error": error, "allowed": _allowed_error(interpreter.narrowest)}
            check["against"] = "the same operators run one by one"
            call = self._guilty_call(plain, before, interpreter)
            self._audit.auditor.record(call, "graph", dict(check, residue=_cancels(call)))

    def _guilty_call(self, plain: Any, before: Any, eager: _Keeper) -> Call:
        """The first node whose value differs when the graph returns them all. That may undo a guilty fusion."""
        nodes = [node for node in eager.values if _operator_of(node, eager.module)]
        guilty = nodes if len(nodes) == 1 else []
        if len(nodes) > 1:
            with contextlib.suppress(Exception):
                values = self._all_values(plain, [node.name for node in nodes], before)
                pairs = zip(nodes, values)
                guilty = [n for n, value in pairs if _graph_error(value, eager.values[n], eager.narrowest)]
        if not guilty:
            return Call("", [], [eager.narrowest])
        tensors = list(tensors_in([eager.values.get(each) for each in guilty[0].all_input_nodes]))
        call = Call(_operator_of(guilty[0], eager.module), list(map(to_numpy, tensors)), list(map(type_name, tensors)))
        call.outputs = [to_numpy(eager.values[guilty[0]])]
        lines = SCRIPT_LINE.findall(guilty[0].meta.get("stack_trace") or "")
        call.line = int(lines[-1]) if lines else call.line
        return call

    def _all_values(self, plain: Any, names: list[str], before: Any) -> Any:
        graph = copy.deepcopy(plain.graph)
        by_name = {node.name: node for node in graph.nodes}
        next(node for node in graph.nodes if node.op == "output").args = (tuple(by_name[name] for name in names),)
        for node in graph.nodes:
            node.meta.clear()
        inputs = self._copies(before)
        return self._inner(torch.fx.GraphModule(plain, graph), list(inputs))(*inputs)


class _Keeper(torch.fx.Interpreter):  # type: ignore[misc]
    """Runs a graph node by node, and keeps each node's tensor."""

    def __init__(self, module: Any, keeps: bool) -> None:
        super().__init__(module)
        self._keeps = keeps
        self.values: dict[Any, Any] = {}
        self.narrowest = "float32"

    def run_node(self, node: Any) -> Any:
        value = super().run_node(node)
        if self._keeps and isinstance(value, Tensor):
            self.values[node] = value
            if type_name(value) in ("float16", "bfloat16"):
                self.narrowest = type_name(value)
        return value


def _operator_of(node: Any, module: Any) -> str:
    """Empty for a node that computes nothing."""
    if node.op == "call_module":
        return str(type(module.get_submodule(node.target)).__name__)
    if node.op not in ("call_function", "call_method"):
        return ""
    function = getattr(Tensor, node.target) if node.op == "call_method" else node.target
    if getattr(function, "__module__", "") == "_operator":
        function = getattr(Tensor, f"__{function.__name__.rstrip('_')}__", function)
    name = name_of(function)
    return "" if name in ("getitem", "view", "reshape", "detach", "contiguous") else name


def _cancels(call: Call) -> bool:
    """Its eager result is no more than the rounding of its inputs."""
    noise = CANCELLED_ROUNDOFFS * FORMATS[call.working_type].roundoff * call.largest_input
    return bool(call.outputs) and largest_magnitude(call.outputs[0]) < noise


def _allowed_error(dtype: str) -> float:
    return min(LARGEST_GRAPH_ERROR, GRAPH_ROUNDOFFS * max(FORMATS[dtype].roundoff, FORMATS["float32"].roundoff))


def _graph_error(got: Any, wanted: Any, dtype: str) -> float:
    """The largest error of any tensor that is beyond rounding in `dtype`; else 0."""
    found = [0.0]
    for mine, theirs in zip(tensors_in(got), tensors_in(wanted)):
        if is_dense(theirs) and theirs.numel():
            truth = to_numpy(theirs).astype(np.float64)
            with np.errstate(all="ignore"):
                same_size = mine.numel() == theirs.numel()
                error = float(errors(to_numpy(mine), truth, largest_magnitude(truth)).max()) if same_size else np.inf
            found.append(error if error > _allowed_error(dtype) else 0.0)
    return max(found)
