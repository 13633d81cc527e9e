"""Keeps the library calls that the script differentiates, to check their rules against finite differences."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

import jax
import numpy as np

from ...audit.call import Call
from ...audit.derivatives import FORWARD, REVERSE, Calculus, check_derivatives
from ...formats import FORMATS
from .programs import is_concrete, to_numpy, type_name, x64

MODES = {
    **dict.fromkeys(("grad", "value_and_grad", "jacrev", "jacobian", "vjp"), (REVERSE,)),
    **dict.fromkeys(("jacfwd", "jvp", "linearize"), (FORWARD,)),
    "hessian": (FORWARD, REVERSE),
}
LIBRARIES = ("jax.numpy", "jax.scipy", "jax.nn", "jax.lax", "jax.image", "jax.ops")
# By design their derivative is not their slope, or holds only for a special kind of matrix.
OWN_DERIVATIVE = (
    *("stop_gradient", "round", "around", "reduce_precision"),
    *("eig", "svd", "qr", "lu", "schur", "pinv", "lstsq", "polar", "sqrtm", "solve"),
)
MAX_ELEMENTS = 100_000
CALCULUS = Calculus(
    tensor=jax.numpy.asarray,
    tangent=lambda function, inputs, direction: jax.jvp(function, tuple(inputs), tuple(direction))[1],
    gradients=lambda function, inputs: jax.grad(function, tuple(range(len(inputs))))(*inputs),
)

Function = Callable[..., Any]


def modes_of(function: Function) -> tuple[str, ...]:
    """How a transform differentiates, outermost first; empty for any other function."""
    name = getattr(function, "__name__", "")
    return MODES[name] if name in MODES and function is getattr(jax, name) else ()


def has_a_slope(function: Function) -> bool:
    if isinstance(getattr(function, "__self__", None), jax.Array):  # its array is no argument, and cannot be moved
        return False
    module, name = (str(getattr(function, key, "")) for key in ("__module__", "__name__"))
    return (
        module.replace("._src", "").startswith(LIBRARIES)
        and not isinstance(function, type)
        and not name.startswith(OWN_DERIVATIVE)
    )


def _unwrapped(value: Any) -> tuple[Any, int]:
    """The plain array inside the transforms, and how many differentiate it. Of a batch, its first member."""
    if not isinstance(value, jax.core.Tracer):
        return value, 0
    if hasattr(value, "primal"):
        inner, depth = _unwrapped(value.primal)
        return inner, depth + 1
    inner, depth = _unwrapped(value.val)  # a program that is being compiled has no values, and raises
    return (inner if value.batch_dim is None else np.take(to_numpy(inner), 0, value.batch_dim)), depth


class DifferentiatedCall(Call):
    def __init__(self, function: Function, tree: Any, leaves: list[Any], moving: list[int]) -> None:
        inputs = [to_numpy(leaves[at]) for at in moving]
        types = [type_name(leaves[at]) if hasattr(leaves[at], "dtype") else "float32" for at in moving]
        super().__init__(function.__name__, inputs, types)
        self._function, self._tree, self._leaves, self._moving = function, tree, leaves, moving
        self.is_structured = self.operator.startswith("cho")

    @classmethod
    def of(cls, function: Function, arguments: Any, keywords: Any, order: int) -> DifferentiatedCall | None:
        leaves, tree = jax.tree_util.tree_flatten((arguments, keywords))
        with contextlib.suppress(AttributeError, TypeError, ValueError):
            plain, depths = zip(*map(_unwrapped, leaves))
            moving = [at for at, depth in enumerate(depths) if depth]
            is_small = sum(np.size(plain[at]) for at in moving) <= MAX_ELEMENTS
            if max(depths) == order and is_small and not any(map(callable, plain)):
                call = cls(function, tree, list(plain), moving)
                return call if set(call.dtypes) <= set(FORMATS) else None
        return None

    def check(self, modes: tuple[str, ...]) -> dict[str, Any]:
        def function(*moved: Any) -> Any:
            given = dict(zip(self._moving, moved))
            positional, named = self._tree.unflatten([given.get(at, each) for at, each in enumerate(leaves)])
            result = jax.tree_util.tree_leaves(self._function(*positional, **named))[-1]
            if type_name(result) != "float64":  # a difference quotient would be all noise
                raise TypeError(type_name(result))
            return result

        with x64(True):
            leaves = list(map(_widened, self._leaves))
            point = [jax.numpy.asarray(each, "float64") for each in self.inputs]
            return check_derivatives(CALCULUS, function, point, modes, self.along)


def _widened(value: Any) -> Any:
    is_array = is_concrete(value) or isinstance(value, np.ndarray)
    return jax.numpy.asarray(to_numpy(value), "float64") if is_array and type_name(value) in FORMATS else value
