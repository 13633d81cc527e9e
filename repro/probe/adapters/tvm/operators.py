"""Builds each operator of a Relax function by itself, to set it against its formula.

A kernel's float64 build repeats a mistake in the operator's lowering, so only this finds one.
"""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import numpy as np
import tvm

from ...audit.call import Call
from ...formats import Array
from .formulas import FORMULAS
from .kernels import Source, widened
from .tensors import from_numpy, values_of

MAX_OPERATORS = 12  # each takes a build


class OperatorCall(Call):
    def __init__(self, call: Any, values: dict[Any, Array], graph: Source) -> None:
        relax = tvm.relax
        self._call = call
        self._variables = list(dict.fromkeys(each for each in call.args if isinstance(each, relax.Var)))
        inputs = [values[each] for each in self._variables]
        super().__init__(str(call.op.name).partition(".")[2], inputs, [each.dtype.name for each in inputs])
        typed = getattr(relax, "TensorStructInfo", None) or relax.TensorType
        parameters = {
            old: relax.Var("x", typed(each.shape, each.dtype.name)) for old, each in zip(self._variables, inputs)
        }
        arguments = [parameters[each] if isinstance(each, relax.Var) else each for each in call.args]
        builder = relax.BlockBuilder()
        with builder.function("main", list(parameters.values())):
            builder.emit_func_output(builder.emit(relax.Call(call.op, arguments, call.attrs)))
        self._alone = graph.of(builder.get())
        self.outputs = self.compute(inputs, wide=False)
        self.output_dtypes = [self.outputs[0].dtype.name]

    def compute(self, inputs: Sequence[Array], wide: bool) -> list[Array]:
        given = [from_numpy(widened(each) if wide else each) for each in inputs]
        return [values_of(self._alone.built(wide=wide, plain=True)["main"](*given))]

    def formula(self, inputs: Sequence[Array]) -> Array | None:
        if not self.float_inputs:  # integers wrap, and divide, by other rules than numpy's
            return None
        values = dict(zip(self._variables, inputs))
        arguments = [values[each] if isinstance(each, tvm.relax.Var) else _constant(each) for each in self._call.args]
        result: Array = np.asanyarray(FORMULAS[self.operator](self._call.attrs, *arguments))  # it may be masked
        return result


def _constant(expression: Any) -> Any:
    """A tensor or a number. Releases without `relax.Constant` hold either as `value`."""
    held = expression.data if hasattr(expression, "data") else expression.value
    return widened(values_of(held)) if hasattr(held, "numpy") else getattr(held, "value", held)


def operator_calls(graph: Source, name: str, arguments: Sequence[Array]) -> Iterator[OperatorCall]:
    """In order, each on the results of those before it. Raises at the first that cannot be run alone."""
    function = graph.module[name]
    values = dict(zip(function.params, arguments))
    bindings = [each for block in function.body.blocks for each in block.bindings]
    for binding in bindings[:MAX_OPERATORS]:
        if isinstance(binding.value, tvm.relax.Var):
            values[binding.var] = values[binding.value]
        elif str(binding.value.op.name).startswith("relax.call_"):  # lowered already
            return
        else:
            call = OperatorCall(binding.value, values, graph)
            values[binding.var] = call.outputs[0]
            yield call
