"""The arithmetic of the posed GPU or TPU: products with narrowed inputs, or another rounding order."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import jax
import numpy as np
from jax import lax

from ...context import Context, script_lines
from ...formats import FORMATS
from .programs import (
    FUNCTIONS,
    GEMMS,
    SUMS,
    bind,
    bind_wide,
    equations,
    evaluate,
    inner_programs,
    input_types,
    is_float_arithmetic,
    operator_name,
    scan_counts,
    x64,
)

FLOAT32_EXPONENT_BITS = 8
# At "high" a TPU makes three bfloat16 passes, which keep about twice the bits. A GPU uses TF32 as it does by default.
THREE_PASS_FRACTION_BITS = 15


def precisions(equation: Any) -> list[str]:
    """Of the two operands. An explicit algorithm is the same on every device, and so counts as the highest."""
    asked = equation.params.get("precision")
    pair = asked if isinstance(asked, tuple) else (asked, asked)
    return ["DEFAULT" if each is None else each.name if isinstance(each, lax.Precision) else "HIGHEST" for each in pair]


def may_narrow(equation: Any) -> bool:
    is_float32_gemm = equation.primitive.name in GEMMS and set(input_types(equation)) == {"float32"}
    return is_float32_gemm and set(precisions(equation)) != {"HIGHEST"}


def is_vector_product(equation: Any) -> bool:
    """XLA turns these into a multiplication and a sum, which no matrix unit sees."""
    if equation.primitive.name != "dot_general":
        return False
    contracted, batched = equation.params["dimension_numbers"]
    shapes = [each.aval.shape for each in equation.invars]
    free = [
        [length for axis, length in enumerate(shape) if axis not in (*summed, *batch)]
        for shape, summed, batch in zip(shapes, contracted, batched)
    ]
    return any(np.prod(lengths) == 1 for lengths in (*free, [shapes[0][axis] for axis in contracted[0]]))


class Accelerator:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._format = context.options.get("gemm", {}).get("inputs")
        self._option = "gemm" if self._format else "exact_gpu"
        self._compiled: dict[tuple[Any, int], Callable[..., Any] | None] = {}

    def run(self, program: Any, inputs: Sequence[Any]) -> list[Any] | None:
        """None if the mode changes nothing in this program."""
        key = (program, script_lines()[0] if "line" in self._context.options else 0)
        if key not in self._compiled:
            rewritten = jax.jit(lambda *operands: evaluate(program, operands, self._layer))
            self._compiled[key] = rewritten if any(map(self._changes, equations(program))) else None
        compiled = self._compiled[key]
        if compiled is None:
            return None
        if program.effects:  # a second run would print or call back twice
            self._context.missed("a function with side effects")
            return None
        typed = [_in_declared_type(value, aval) for value, aval in zip(inputs, program.in_avals)]
        with x64(jax.config.jax_enable_x64 or not self._format):
            return list(compiled(*typed))

    def _changes(self, equation: Any) -> bool:
        if self._format:
            by_matrix_unit = self._context.options.get("vector_products") or not is_vector_product(equation)
            applies = may_narrow(equation) and by_matrix_unit
        else:
            reorders = equation.primitive.name in (*SUMS, *FUNCTIONS, *GEMMS) and not inner_programs(equation)
            applies = reorders and is_float_arithmetic(equation) and "float64" not in input_types(equation)
        return bool(applies) and self._context.selects(operator_name(equation))

    def _layer(self, equation: Any, inputs: list[Any]) -> list[Any]:
        if any(self._changes(each) for inner in inner_programs(equation) for each in equations(inner)):
            return self._control_flow(equation, inputs)
        if not self._changes(equation):
            return bind(equation, inputs)
        self._context.acted(self._option, operator_name(equation))
        if self._format:
            return bind(equation, [self._narrowed(*pair) for pair in zip(inputs, precisions(equation))])
        return [wide.astype(out.aval.dtype) for wide, out in zip(bind_wide(equation, inputs), equation.outvars)]

    def _narrowed(self, operand: Any, precision: str) -> Any:
        if precision == "HIGHEST":
            return operand
        three_passes = precision == "HIGH" and self._format == "bfloat16"
        bits = THREE_PASS_FRACTION_BITS if three_passes else FORMATS[self._format].fraction_bits
        return lax.reduce_precision(operand, FLOAT32_EXPONENT_BITS, bits)

    def _control_flow(self, equation: Any, inputs: list[Any]) -> list[Any]:
        name, given = equation.primitive.name, equation.params

        def run(program: Any, *operands: Any) -> list[Any]:
            return evaluate(program, operands, self._layer)

        if name == "scan":
            fixed, carried = scan_counts(equation)

            def step(carry: list[Any], slices: list[Any]) -> tuple[list[Any], list[Any]]:
                outputs = run(given["jaxpr"], *inputs[:fixed], *carry, *slices)
                return outputs[:carried], outputs[carried:]

            start, scanned = inputs[fixed : fixed + carried], inputs[fixed + carried :]
            carry, stacked = lax.scan(step, start, scanned, length=given["length"], reverse=given["reverse"])
            return [*carry, *stacked]
        if name == "while" and not given["cond_jaxpr"].out_avals[0].shape:
            tests, fixed = given["cond_nconsts"], given["cond_nconsts"] + given["body_nconsts"]
            return list(
                lax.while_loop(
                    lambda carry: run(given["cond_jaxpr"], *inputs[:tests], *carry)[0],
                    lambda carry: run(given["body_jaxpr"], *inputs[tests:fixed], *carry),
                    inputs[fixed:],
                )
            )
        if name == "cond":
            branches = [lambda *operands, branch=branch: run(branch, *operands) for branch in given["branches"]]
            return list(lax.switch(inputs[0], branches, *inputs[1:]))
        self._context.missed(name)
        return bind(equation, inputs)


def _in_declared_type(value: Any, aval: Any) -> Any:
    """A Python number or a NumPy array would otherwise be wider under x64 than the program expects."""
    return value if isinstance(value, jax.Array) else np.asarray(value, aval.dtype)
