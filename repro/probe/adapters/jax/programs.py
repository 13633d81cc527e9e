"""Reads and runs jaxprs, the programs that JAX compiles."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator, Sequence

import jax
import jax.experimental
import numpy as np

from ...formats import FORMATS, Array
from ..numpy.complex_parts import joined

x64 = jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64

GEMMS = {"dot_general": "matmul", "conv_general_dilated": "convolution"}
SUMS = frozenset(["reduce_sum", "reduce_prod", "cumsum", "cumprod", "cumlogsumexp", "reduce_window_sum", "scatter-add"])
FUNCTIONS = frozenset(
    """acos acosh asin asinh atan atan2 atanh bessel_i0e bessel_i1e cbrt cos cosh digamma erf erf_inv erfc exp exp2
    expm1 igamma igammac lgamma log log1p logistic polygamma pow regularized_incomplete_beta rsqrt sin sinh tan tanh
    zeta""".split()  # noqa: SIM905
)
EXACTLY_ROUNDED = frozenset(["add", "add_any", "sub", "mul", "div", "rem", "sqrt", "square", "integer_pow"])
FACTORISATIONS = frozenset(["cholesky", "triangular_solve", "lu", "qr", "geqrf", "svd", "eig", "eigh", "fft"])
ARITHMETIC = SUMS | FUNCTIONS | EXACTLY_ROUNDED | FACTORISATIONS | set(GEMMS)
CALLS = frozenset(
    """pjit jit closed_call core_call checkpoint remat remat2 custom_jvp_call custom_vjp_call
    custom_vjp_call_jaxpr""".split()  # noqa: SIM905
)

Layer = Callable[[Any, "list[Any]"], "list[Any]"]


def type_name(value: Any) -> str:
    return str(value.dtype.name)


def is_concrete(value: object) -> bool:
    if not isinstance(value, jax.Array) or isinstance(value, jax.core.Tracer):
        return False
    return type_name(value) == "bfloat16" or getattr(value.dtype, "kind", "") in ("f", "i", "u", "b")


def to_numpy(value: Any) -> Array:
    values = np.array(value)
    return values.astype(np.float32) if values.dtype.name == "bfloat16" else values


def real_type_name(value: Any) -> str:
    return {"complex64": "float32", "complex128": "float64"}.get(type_name(value), type_name(value))


def as_reals(value: Any) -> Array:
    """A complex array as pairs of reals."""
    values = to_numpy(value)
    return np.stack([values.real, values.imag], -1) if values.dtype.kind == "c" else values


def from_reals(values: Array, dtype: str) -> Array:
    return joined(values) if dtype.startswith("complex") else np.asarray(values)


def operator_name(equation: Any) -> str:
    return GEMMS.get(equation.primitive.name) or str(equation.primitive.name)


def input_types(equation: Any) -> list[str]:
    return [type_name(each.aval) for each in equation.invars if hasattr(each.aval, "dtype")]


def is_float_arithmetic(equation: Any) -> bool:
    return equation.primitive.name in ARITHMETIC and any(name in FORMATS for name in input_types(equation))


def inner_programs(equation: Any) -> list[Any]:
    def found_in(value: Any) -> list[Any]:
        if isinstance(value, (tuple, list)):
            return [program for each in value for program in found_in(each)]
        return [value] if hasattr(value, "eqns") else []

    return found_in(list(equation.params.values()))


def is_draw(name: str, program: Any) -> bool:
    """One of `jax.random`'s own functions, whose arithmetic makes an input and must stay as it is."""

    def draws(inner: Any) -> bool:
        return any(
            each.primitive.name.startswith(("random_", "threefry")) or any(map(draws, inner_programs(each)))
            for each in inner.eqns
        )

    return name.startswith("_") and draws(program)


def callee(equation: Any) -> Any:
    """The program that the equation merely calls; None for a primitive, a loop or a draw."""
    programs = inner_programs(equation) if equation.primitive.name in CALLS else []
    return programs[0] if programs and not is_draw(equation.params.get("name", ""), programs[0]) else None


def scan_counts(equation: Any) -> tuple[int, int]:
    """How many inputs of a scan are constants, and how many are carried. Newer releases keep them in a tree."""
    given = equation.params
    if "num_carry" in given:
        return given["num_consts"], given["num_carry"]
    constants, carried, _ = given["ft_in"].unpack()
    return len(constants), len(carried)


def equations(program: Any) -> Iterator[Any]:
    """At every depth, less the draws."""
    for equation in program.eqns:
        yield equation
        if equation.primitive.name not in CALLS or callee(equation) is not None:
            for inner in inner_programs(equation):
                yield from equations(inner)


def bind(equation: Any, inputs: Sequence[Any], **changes: Any) -> list[Any]:
    parameters = tuple({**equation.params, **changes}.items())
    try:
        hash(parameters)
    except TypeError:
        return _bind(equation.primitive, parameters, *inputs)
    return list(_compiled_alone(equation.primitive, parameters)(*inputs))


@functools.lru_cache(maxsize=None)
def _compiled_alone(primitive: Any, parameters: Any) -> Any:
    """The script's own call of this primitive may be on the stack, and JAX refuses to enter that one again."""
    return jax.jit(lambda *inputs: _bind(primitive, parameters, *inputs))


def _bind(primitive: Any, parameters: Any, *inputs: Any) -> list[Any]:
    given = primitive.get_bind_params(dict(parameters))
    functions, given = given if isinstance(given, tuple) else ((), given)
    outputs = primitive.bind(*functions, *inputs, **given)
    return list(outputs) if primitive.multiple_results else [outputs]


def bind_wide(equation: Any, inputs: Sequence[Any]) -> list[Any]:
    """In float64, which must be enabled."""
    wide = [jax.numpy.asarray(each, "float64") if type_name(each) in FORMATS else each for each in inputs]
    if equation.primitive.name == "scatter-add":  # its rule for adding is a program in the narrow type
        return [jax.lax.scatter_add(*wide, equation.params["dimension_numbers"], mode=equation.params["mode"])]
    result = np.dtype("complex128" if type_name(equation.outvars[0].aval).startswith("complex") else "float64")
    types = {key: result for key in ("preferred_element_type", "out_dtype") if equation.params.get(key)}
    return bind(equation, wide, **types)


def evaluate(program: Any, inputs: Sequence[Any], layer: Layer) -> list[Any]:
    """Each equation goes to `layer`, with calls inlined. The inputs may be tracers."""
    jaxpr = getattr(program, "jaxpr", program)
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*getattr(program, "consts", ()), *inputs]))

    def read(atom: Any) -> Any:
        value = atom.val if hasattr(atom, "val") else values[atom]
        is_plain = isinstance(value, (int, float, complex, np.ndarray, np.generic)) or hasattr(atom, "val")
        return np.asarray(value, atom.aval.dtype) if is_plain and isinstance(atom.aval.dtype, np.dtype) else value

    for equation in jaxpr.eqns:
        operands, inner = [read(atom) for atom in equation.invars], callee(equation)
        outputs = layer(equation, operands) if inner is None else evaluate(inner, operands, layer)
        values.update(zip(equation.outvars, outputs))
    return [read(atom) for atom in jaxpr.outvars]
