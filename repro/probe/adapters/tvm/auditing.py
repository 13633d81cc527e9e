"""Checks each kernel, built with no optimisation, against float64; then the script's own build against that."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Callable, Sequence

import numpy as np

from ...audit.auditor import Auditor
from ...audit.call import Call, widened
from ...audit.formula import formula_fault
from ...audit.references import ELEMENTWISE
from ...context import Context
from ...formats import FORMATS, Array, largest_magnitude
from ..onnx_models import reference_outputs
from ..sums import SummingCall
from ..whole_graphs import graph_fault, narrowest
from .kernels import Kernels, Source
from .operators import operator_calls
from .tensors import is_array, leaves, values_of

MAX_RUNS_PER_KERNEL = 3
FLOORS_A_QUOTIENT = re.compile("floor_(?:divide|mod)")  # whose last bit decides the result


class KernelCall(SummingCall):
    """A kernel writes into its arguments. The last that it writes is its result, and the others are its inputs."""

    is_program = True

    def __init__(self, kernels: Kernels, name: str, before: list[Any], written: list[int], output: Array) -> None:
        self._read = [index for index, each in enumerate(before) if is_array(each) and index not in written]
        inputs = [before[index] for index in self._read]
        super().__init__(kernels.operator(name), inputs, [each.dtype.name for each in inputs])
        self._kernels, self._name, self._before, self._result = kernels, name, before, written[-1]
        self.outputs, self.output_dtypes = [output], [output.dtype.name]
        self.may_differ = bool(FLOORS_A_QUOTIENT.search(self.operator))
        if self.operator.startswith("conv") and len(inputs) > 1:
            self.terms = inputs[1].size // len(inputs[1])

    def compute(self, inputs: Sequence[Array], wide: bool) -> list[Array]:
        arguments = list(self._before)
        for index, values, dtype in zip(self._read, inputs, self.dtypes):
            arguments[index] = np.asarray(values) if wide else np.asarray(values).astype(dtype)
        return [self._kernels.run(self._name, arguments, wide=wide, plain=True)[self._result]]

    def reference(self, inputs: Sequence[Array]) -> Array | None:
        """Only Relax's own unary kernels: a name that the script chose promises nothing."""
        name = re.sub(r"^a(?=sin|cos|tan)", "arc", self.operator.partition("_")[2])
        is_unary = self.operator.startswith(("tir_", "tirx_")) and len(inputs) == 1 and name in ELEMENTWISE
        return np.asarray(ELEMENTWISE[name](inputs[0])) if is_unary else None


class Audit:
    def __init__(self, context: Context) -> None:
        self._auditor = Auditor(context)
        self._runs: dict[tuple[int, str], int] = {}

    def check_kernel(self, kernels: Kernels, name: str, before: list[Any], after: list[Any]) -> None:
        key = (id(kernels), name)
        self._runs[key] = self._runs.get(key, 0) + 1
        if self._runs[key] > MAX_RUNS_PER_KERNEL:
            return
        try:
            self._check_kernel(kernels, name, before, after)
        except Exception:
            self._auditor.record(Call(kernels.operator(name), [], []), "forward", {"status": "unchecked"})

    def _check_kernel(self, kernels: Kernels, name: str, before: list[Any], after: list[Any]) -> None:
        plain = kernels.run(name, before, wide=False, plain=True)
        arrays = [index for index, each in enumerate(before) if is_array(each)]
        written = [
            index for index in arrays if any(before[index].tobytes() != run[index].tobytes() for run in (after, plain))
        ] or arrays[-1:]
        call = KernelCall(kernels, name, before, written, plain[written[-1]])
        if call.inputs:
            self._auditor.check(call)
        largest = call.largest_input
        got, wanted = ([run[index] for index in written] for run in (after, plain))
        fault = graph_fault(
            got, wanted, call.working_type, largest, against="the same kernel built with no optimisation"
        )
        if fault:
            self._auditor.record(call, "graph", fault)

    def check_operators(self, graph: Source, name: str, arguments: Sequence[Any]) -> None:
        """Only faults are recorded, since each kernel has a check of its own."""
        key = (id(graph), name)
        self._runs[key] = self._runs.get(key, 0) + 1
        if self._runs[key] > MAX_RUNS_PER_KERNEL:
            return
        with contextlib.suppress(Exception):
            for call in operator_calls(graph, name, list(map(values_of, arguments))):
                fault = formula_fault(call, widened(call))
                if fault:
                    self._auditor.record(call, "forward", fault)

    def check_import(self, model: Any, arguments: Sequence[Any], result: Any, unoptimized: Callable[[], Any]) -> None:
        """A converter that misreads an operator builds right kernels for the wrong formula."""
        weights = {each.name for each in model.graph.initializer}
        names = [each.name for each in model.graph.input if each.name not in weights]
        feeds = dict(zip(names, map(values_of, arguments)))
        wanted, got = reference_outputs(model, feeds), list(map(values_of, leaves(result)))
        if wanted is None or len(got) != len(wanted):
            return
        dtypes = [each.dtype.name for each in (*feeds.values(), *got)]
        largest = max((largest_magnitude(each) for each in feeds.values() if each.dtype.name in FORMATS), default=0.0)

        def fault_of(outputs: list[Array]) -> dict[str, Any] | None:
            return graph_fault(outputs, wanted or [], narrowest(dtypes), largest, against="ONNX's reference")

        fault, phase = fault_of(got), "forward"
        if fault is None:
            return
        with contextlib.suppress(Exception):
            phase = "forward" if fault_of(list(map(values_of, leaves(unoptimized())))) else "graph"
        operators = {node.op_type for node in model.graph.node} - {"Constant", "Identity"}
        blamed = Call(operators.pop() if len(operators) == 1 else "", list(feeds.values()), dtypes[: len(feeds)])
        self._auditor.record(blamed, phase, fault)
