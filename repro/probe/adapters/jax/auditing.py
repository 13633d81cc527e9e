"""Hands each primitive to the auditor, and checks each compiled program against its primitives run one by one."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any, Callable, Sequence

import jax
import numpy as np

from ...audit.auditor import Auditor
from ...audit.call import Call, widened
from ...audit.references import ELEMENTWISE
from ...context import Context, script_lines
from ...formats import FORMATS, Array, largest_magnitude
from ..numpy.calls import QUANTILES
from ..numpy.complex_parts import within_modulus
from ..whole_graphs import graph_fault, narrowest
from .derivatives import DifferentiatedCall, has_a_slope, modes_of
from .library import LibraryFunction
from .loops import LOOPS, MAX_PASSES, body_of, count_lost, passes
from .programs import (
    ARITHMETIC,
    FACTORISATIONS,
    as_reals,
    bind,
    bind_wide,
    evaluate,
    from_reals,
    inner_programs,
    input_types,
    is_concrete,
    is_float_arithmetic,
    operator_name,
    real_type_name,
    scan_counts,
    to_numpy,
    type_name,
    x64,
)

NUMPY_NAMES = {"sub": "subtract", "mul": "multiply", "div": "divide", "logistic": "sigmoid"}
NUMPY_NAMES.update({name: "arc" + name[1:] for name in ("acos", "acosh", "asin", "asinh", "atan", "atanh")})
SCIPY_NAMES = {
    **{name: name for name in ("digamma", "polygamma", "zeta", "erf", "erfc")},
    "lgamma": "gammaln",
    "erf_inv": "erfinv",
    "igamma": "gammainc",
    "igammac": "gammaincc",
    "bessel_i0e": "i0e",
    "bessel_i1e": "i1e",
    "regularized_incomplete_beta": "betainc",
}
MAX_RUNS_PER_PROGRAM = 4
MAX_LIBRARY_CALLS_PER_LINE = 16
MAX_AUDITED_ELEMENTS = 16_000_000
FLUSHED = 2.0**-40


class PrimitiveCall(Call):
    """XLA flushes subnormal numbers to zero, on the way in and out. That is underflow, and no wrong kernel."""

    def __init__(self, equation: Any, inputs: Sequence[Any], output: Any) -> None:
        super().__init__(operator_name(equation), list(map(as_reals, inputs)), list(map(real_type_name, inputs)))
        self._types = list(map(type_name, inputs))
        self.may_differ = equation.primitive.name in FACTORISATIONS - {"fft"}
        self._equation = equation
        self.outputs, self.output_dtypes = [as_reals(output)], [real_type_name(output)]
        self.lost_an_input = False
        for index in self.float_inputs:
            subnormal = self._is_subnormal(self.inputs[index], self.dtypes[index])
            self.lost_an_input |= bool(subnormal.any())
            self.inputs[index] = np.where(subnormal, self.inputs[index] * 0, self.inputs[index])
        if equation.primitive.name == "conv_general_dilated":
            self.terms = self.inputs[1].size // max(self.inputs[1].shape[equation.params["dimension_numbers"][1][0]], 1)

    @staticmethod
    def _is_subnormal(values: Array, dtype: str) -> Array:
        flushes = dtype != "float16"  # which is computed in float32
        return np.asarray((values != 0) & (np.abs(values) < FORMATS[dtype].smallest_normal) & flushes)

    def _as_flushed(self, truth: Array) -> Array:
        """Next to nothing where the result was flushed, and not zero, so that the auditor names the underflow."""
        if truth.shape != self.outputs[0].shape:
            return truth
        return np.where(self._is_subnormal(truth, self.working_type) & (self.outputs[0] == 0), truth * FLUSHED, truth)

    def compute(self, inputs: Sequence[Array], wide: bool) -> list[Array]:
        given = list(map(from_reals, inputs, self._types))
        if not wide:
            return [as_reals(bind(self._equation, [each.astype(name) for each, name in zip(given, self._types)])[0])]
        with x64(True):
            truth = self._as_flushed(as_reals(bind_wide(self._equation, given)[0]))
        is_complex_product = self._equation.primitive.name in ("mul", "div") and self._types[0].startswith("complex")
        return [within_modulus(truth, self.outputs[0], self.working_type) if is_complex_product else truth]

    def reference(self, inputs: Sequence[Array]) -> Array | None:
        name, given = self._equation.primitive.name, self._equation.params
        if any(each.startswith("complex") for each in self._types):
            return None
        if name == "reduce_sum":
            truth = inputs[0].sum(tuple(given["axes"]))
        elif name == "dot_general" and not given["dimension_numbers"][1][0]:
            truth = np.tensordot(inputs[0], inputs[1], given["dimension_numbers"][0])
        elif name == "pow":  # `np.power` takes a square root for 0.5, which differs at -inf
            truth = np.float_power(*inputs)
        elif NUMPY_NAMES.get(name, name) in ELEMENTWISE:
            truth = ELEMENTWISE[NUMPY_NAMES.get(name, name)](*inputs)
        else:
            return None
        return self._as_flushed(np.asarray(truth))

    def formula(self, inputs: Sequence[Array]) -> Array | None:
        name = SCIPY_NAMES.get(self._equation.primitive.name)
        if name is None or not self.has_finite_inputs:
            return None
        values = getattr(importlib.import_module("scipy.special"), name)(*inputs)
        return np.ma.masked_invalid(values)  # the libraries differ at poles and outside a domain

    def gradients(self, head: Array, requests: Sequence[str | None], start: Sequence[Array], wide: bool) -> list[Array]:
        with x64(True):
            _, pull = jax.vjp(lambda *inputs: bind_wide(self._equation, inputs)[0], *widened(self))
            return [np.asarray(each) for each in pull(head)]


def _derivative_fault(call: DifferentiatedCall, modes: tuple[str, ...]) -> dict[str, Any]:
    """Its primitives are checked by themselves, so a call that cannot be differentiated again raises no doubt."""
    with contextlib.suppress(Exception):
        check = call.check(modes)
        if check["status"] == "wrong":
            return check
    return {"status": "ok"}


def _is_one_primitive(program: Any) -> bool:
    if len(program.eqns) != 1 or inner_programs(program.eqns[0]):
        return False
    return list(map(id, program.jaxpr.outvars)) == list(map(id, program.eqns[0].outvars))


class Audit:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._auditor = Auditor(context)
        self._runs: dict[tuple[Any, int], int] = {}
        self._largest = 0.0
        self._types: list[str] = []
        self._calls: dict[tuple[str, int], int] = {}
        self._within: str | None = None  # the library function that is running
        self._modes: tuple[str, ...] = ()  # the derivatives that are being taken, outermost first
        self._differentiated: dict[tuple[Any, ...], list[DifferentiatedCall]] = {}
        self.is_replaying = False

    def finish(self) -> None:
        """Derivatives are checked here, outside the script's own transforms."""
        self.is_replaying = True
        for (*_, modes), calls in list(self._differentiated.items()):
            for call in calls:
                self._auditor.run(call, "backward", functools.partial(_derivative_fault, modes=modes[::-1]))

    def intercept(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if modes_of(function):
            return self._as_transform(function)
        return self._keeping(function) if self._modes and has_a_slope(function) else self._against_namesake(function)

    def _as_transform(self, transform: Callable[..., Any]) -> Callable[..., Any]:
        def apply(function: Any, *arguments: Any, **keywords: Any) -> Any:
            @functools.wraps(function)
            def differentiated(*inputs: Any, **named: Any) -> Any:
                outer, self._modes = self._modes, self._modes + modes_of(transform)
                try:
                    return self.intercept(function)(*inputs, **named)
                finally:
                    self._modes = outer

            differentiated.__module__ = __name__  # the result takes this name, and is no library function
            return transform(differentiated, *arguments, **keywords)

        return lambda *arguments, **keywords: (apply if arguments else transform)(*arguments, **keywords)

    def _keeping(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            kept = self._differentiated.setdefault((function.__name__, script_lines()[0], self._modes), [])
            if len(kept) < MAX_RUNS_PER_PROGRAM:
                kept += filter(None, [DifferentiatedCall.of(function, arguments, keywords, len(self._modes))])
            return self._against_namesake(function)(*arguments, **keywords)

        return call

    def _against_namesake(self, function: Callable[..., Any]) -> Callable[..., Any]:
        library = LibraryFunction.of(function)
        if library is None:
            return function

        def call(*arguments: Any, **keywords: Any) -> Any:
            self._within = library.name
            try:
                result = function(*arguments, **keywords)
            finally:
                self._within = None
            mended = self._check_library(library, arguments, keywords, result)
            if mended is None or not self._context.options.get("mend"):
                return result
            self._context.acted("mend", library.name)
            return jax.numpy.asarray(mended, result.dtype)

        return call

    def _check_library(self, library: LibraryFunction, arguments: Any, keywords: Any, result: Any) -> Array | None:
        """The right result, where this one is wrong."""
        key = (library.name, script_lines()[0])
        self._calls[key] = self._calls.get(key, 0) + 1
        if self._calls[key] > MAX_LIBRARY_CALLS_PER_LINE:
            return None
        self.is_replaying = True
        fault = library.fault(arguments, keywords, result)
        self.is_replaying = False
        if fault:
            self._auditor.record(fault[0], "forward", fault[1])
        return fault[0].mended if fault else None

    def check(self, program: Any, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        """The script keeps the compiled program's own outputs, so that a fault of the compiler still shows."""
        key = (program, script_lines()[0])
        self._runs[key] = self._runs.get(key, 0) + 1
        compiled = [to_numpy(each) if is_concrete(each) else None for each in outputs]
        if self._runs[key] > MAX_RUNS_PER_PROGRAM and all(each is None or np.isfinite(each).all() for each in compiled):
            return
        self._largest, self._types = 0.0, []
        one_by_one = None
        with contextlib.suppress(Exception):
            layer = functools.partial(self._layer, known=outputs) if _is_one_primitive(program) else self._layer
            one_by_one = None if program.effects else evaluate(program, inputs, layer)
        if one_by_one is None:
            self._auditor.record(Call("jit", [], []), "forward", {"status": "unchecked"})
        elif not _is_one_primitive(program) and self._within not in QUANTILES:  # a last bit may pick another element
            self._check_whole(compiled, [to_numpy(each) if is_concrete(each) else None for each in one_by_one])

    def _check_whole(self, compiled: list[Any], one_by_one: list[Any]) -> None:
        # An index or a truth value can flip on a last bit.
        floats = [each if each is not None and each.dtype.kind == "f" else None for each in compiled]
        dtype = narrowest(self._types)
        fault = graph_fault(floats, one_by_one, dtype, self._largest)
        self._auditor.record(Call("", [], [dtype]), "graph", fault or {"status": "ok"})

    def _layer(self, equation: Any, inputs: list[Any], known: Sequence[Any] = ()) -> list[Any]:
        outputs = list(known) or bind(equation, inputs)
        self._sample_control_flow(equation, inputs, outputs)
        is_complex = any(name.startswith("complex") for name in input_types(equation))
        if is_float_arithmetic(equation) or (is_complex and equation.primitive.name in ARITHMETIC):
            self._types.append(real_type_name(outputs[0]))
            self._largest = max(self._largest, largest_magnitude(as_reals(outputs[0])))
            replayable = equation.primitive.name == "scatter-add" or not inner_programs(equation)
            if replayable and sum(each.size for each in inputs) <= MAX_AUDITED_ELEMENTS:
                self._check_primitive(PrimitiveCall(equation, inputs, outputs[0]))
                return outputs
        if is_float_arithmetic(equation) or equation.primitive.name in FACTORISATIONS:
            self._auditor.record(Call(operator_name(equation), [], []), "forward", {"status": "unchecked"})
        return outputs

    def _check_primitive(self, call: PrimitiveCall) -> None:
        call.operator = self._within or call.operator  # the name that the script's author knows
        self._auditor.check(call)
        if call.lost_an_input:
            self._auditor.record(call, "forward", {"status": "underflow"})

    def _sample_control_flow(self, equation: Any, inputs: list[Any], outputs: list[Any]) -> None:
        """Check the branch that is taken, or a loop's first pass and the first in which a value is lost."""
        name, given = equation.primitive.name, equation.params
        if name == "cond" and not given.get("branches_platforms"):
            evaluate(given["branches"][int(inputs[0])], inputs[1:], self._layer)
        carried = outputs[: scan_counts(equation)[1]] if name == "scan" else outputs
        for index, (arguments, loses) in enumerate(passes(equation, inputs) if name in LOOPS else ()):
            if not index or loses:
                evaluate(body_of(equation), arguments, self._layer)
            if index >= MAX_PASSES:
                self._auditor.record(Call(name, [], []), "forward", {"status": "unchecked"})
            if loses or index >= MAX_PASSES or not (index or count_lost(carried)):
                return
