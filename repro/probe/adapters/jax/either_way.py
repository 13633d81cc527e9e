"""JAX's side of `either_way`: a program is run again, primitive by primitive."""

from __future__ import annotations

import contextlib
from typing import Any, Sequence

import jax

from ...context import Context
from ..either_way import MAX_ELEMENTS, Coin
from .programs import bind, bind_wide, evaluate, inner_programs, is_float_arithmetic, to_numpy, type_name, x64


class EitherWay:
    def __init__(self, context: Context) -> None:
        self._coin = Coin(context)

    def run(self, program: Any, inputs: Sequence[Any]) -> list[Any] | None:
        with contextlib.suppress(Exception):
            return None if program.effects else list(map(jax.numpy.asarray, evaluate(program, inputs, self._layer)))
        return None

    def _layer(self, equation: Any, inputs: list[Any]) -> list[Any]:
        first, *rest = bind(equation, inputs)
        if not is_float_arithmetic(equation) or inner_programs(equation) or first.size > MAX_ELEMENTS:
            return [first, *rest]
        with x64(True):
            exact = to_numpy(bind_wide(equation, inputs)[0])
        moved = self._coin.tossed(equation.primitive.name, to_numpy(first), exact, type_name(first))
        return [first if moved is None else jax.numpy.asarray(moved, first.dtype), *rest]
