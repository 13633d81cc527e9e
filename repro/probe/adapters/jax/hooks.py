"""Sees every run of a compiled program, and applies the cell's options to it."""

from __future__ import annotations

from typing import Any, Callable

import jax
from jax._src import pjit

from ...context import Context, script_lines
from ..batch_loops import Batching, as_loop
from .accelerator import Accelerator, is_vector_product, may_narrow
from .auditing import Audit
from .devices import PosedDevices
from .either_way import EitherWay
from .programs import ARITHMETIC, GEMMS, equations, input_types, is_draw, is_float_arithmetic, operator_name
from .widening import Widener, around_draws

# JAX's C++ path bypasses the hook. A run that only watches goes back to it after this many calls.
MAX_WATCHED_CALLS = 2000

BATCHING = Batching(
    leaves=jax.tree_util.tree_leaves,
    mapped=jax.tree_util.tree_map,
    member=lambda values, axis, at: jax.numpy.take(values, at, axis),
    stack=jax.numpy.stack,
    keywords=("in_axes", "out_axes"),
)


class Hooks:
    def __init__(self, context: Context) -> None:
        options = context.options
        self._context = context
        self._devices = PosedDevices(context) if context.poses_gpu else None
        self.widener = Widener(context) if {"widen", "integers"} & set(options) else None
        self._accelerator = Accelerator(context) if self._devices and {"gemm", "exact_gpu"} & set(options) else None
        self._audit = Audit(context) if options.get("audit") else None
        self._either_way = EitherWay(context) if "either_way" in options else None
        self._calls, self._busy = 0, False
        self._seen: set[tuple[Any, int]] = set()
        if options.get("eager"):
            jax.config.update("jax_disable_jit", True)
            around_draws(_with_jit)
        if context.traces or options:
            self._run, pjit._pjit_call_impl_python = pjit._pjit_call_impl_python, self._hooked_run
            self._hold_fast_path()
            jax.vmap = as_loop(context, BATCHING, jax.vmap)

    @property
    def intercepts_script(self) -> bool:
        return bool(self.widener or self._audit)

    def intercept(self, function: Callable[..., Any]) -> Callable[..., Any]:
        watcher = self.widener or self._audit
        return watcher.intercept(function) if watcher else function

    def finish(self) -> None:
        if self._audit:
            self._audit.finish()

    def _hold_fast_path(self) -> None:
        prepare = getattr(pjit, "_get_fastpath_data", None)

        def prepare_once_seen(*arguments: Any, **keywords: Any) -> Any:
            held = self._accelerator or self._audit or self._calls < MAX_WATCHED_CALLS
            return None if held or prepare is None else prepare(*arguments, **keywords)

        pjit._get_fastpath_data = prepare_once_seen

    def _hooked_run(self, *inputs: Any, **parameters: Any) -> Any:
        program = parameters["jaxpr"]
        if self._busy or (self._audit and self._audit.is_replaying) or is_draw(parameters["name"], program):
            return self._run(*inputs, **parameters)
        if self._accelerator or self._audit or self._either_way:  # they read the inputs afterwards
            parameters["donated_invars"] = (False,) * len(parameters["donated_invars"])
        outputs, *rest = self._run(*inputs, **parameters)
        self._calls, self._busy = self._calls + 1, True
        try:
            return (self._after_run(program, inputs, outputs), *rest)
        finally:
            self._busy = False

    def _after_run(self, program: Any, inputs: tuple[Any, ...], outputs: list[Any]) -> list[Any]:
        posed = bool(self._devices and outputs and self._devices.holds(outputs[0]))
        arithmetic = [each for each in equations(program) if each.primitive.name in ARITHMETIC]
        self._trace(program, arithmetic, posed)
        if self._context.options.get("eager"):
            for equation in arithmetic:
                self._context.acted("eager", operator_name(equation))
        if self.widener:
            self.widener.ran(list(map(operator_name, arithmetic)), outputs)
        if self._audit and arithmetic:
            self._audit.check(program, inputs, outputs)
        if self._either_way and arithmetic:
            return self._either_way.run(program, inputs) or outputs
        emulated = self._accelerator.run(program, inputs) if self._accelerator and posed else None
        return outputs if emulated is None else emulated

    def _trace(self, program: Any, arithmetic: list[Any], posed: bool) -> None:
        key = (program, script_lines()[0] * (1 if posed else -1))
        if key in self._seen:
            return
        self._seen.add(key)
        features = self._context.features
        for equation in arithmetic:
            is_gemm = equation.primitive.name in GEMMS
            self._context.saw(operator_name(equation), input_types(equation), gemm=is_gemm, posed=posed)
            if posed and may_narrow(equation):
                features.update(["default precision", *(["vector products"] if is_vector_product(equation) else [])])
        if sum(1 for _ in equations(program)) > 1:
            features.add("compiled")
        if arithmetic and not any(map(is_float_arithmetic, arithmetic)):
            features.add("integer arithmetic")


def _with_jit(draw: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """A draw that is not fused rounds otherwise, which would change the inputs."""
    with jax.disable_jit(False):
        return draw(*arguments, **keywords)
