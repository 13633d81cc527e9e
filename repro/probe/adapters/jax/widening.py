"""Turns x64 on, and widens every array as it reaches the script. Inputs are still made in the script's own types."""

from __future__ import annotations

import contextlib
import functools
import inspect
from typing import Any, Callable

import jax
import numpy as np

from ...context import Context
from ..numpy.calls import name_of, package_of
from .programs import to_numpy, type_name, x64

NARROW_FLOATS = ("bfloat16", "float16", "float32")
# uint32 is left alone: keys and hashes rely on its wrapping.
NARROW_INTEGERS = ("int8", "uint8", "int16", "uint16", "int32")
CONVERSIONS = frozenset(["array", "asarray", "astype", "convert_element_type", "device_put", *NARROW_FLOATS])
MAKERS = CONVERSIONS | {"arange", "linspace", "logspace", "geomspace", "full"}
READS_BITS = frozenset(["view", "bitcast_convert_type", "nextafter", "spacing", "tobytes"])
TYPE_KEYWORDS = ("dtype", "preferred_element_type")
ARRAYS = (jax.Array, np.ndarray, np.generic)


def around_draws(run: Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]) -> None:
    def wrapped(draw: Callable[..., Any]) -> Callable[..., Any]:
        return functools.wraps(draw)(lambda *arguments, **keywords: run(draw, arguments, keywords))

    for name, function in list(vars(jax.random).items()):
        if inspect.isfunction(function) and not name.startswith("_"):
            setattr(jax.random, name, wrapped(function))


def _converted(tree: Any, types: dict[str, str], kinds: tuple[type, ...] = ARRAYS) -> Any:
    def changes(leaf: Any) -> bool:
        return isinstance(leaf, kinds) and type_name(leaf) in types

    with contextlib.suppress(TypeError, ValueError):  # not every argument is a pytree
        if any(map(changes, jax.tree_util.tree_leaves(tree))):
            return jax.tree_util.tree_map(lambda x: x.astype(types[type_name(x)]) if changes(x) else x, tree)
    return tree


def _in_32_bits(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    arguments, keywords = _converted((arguments, keywords), {"float64": "float32", "int64": "int32"}, (jax.Array,))
    with x64(False):
        return function(*arguments, **keywords)


def _names_narrow_float(value: object) -> bool:
    if isinstance(value, (type, np.dtype)):
        with contextlib.suppress(TypeError):
            return np.dtype(value).name in NARROW_FLOATS
    return isinstance(value, str) and value in NARROW_FLOATS


class Widener:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._floats = "widen" in context.options
        self._types = (
            dict.fromkeys(NARROW_FLOATS, "float64") if self._floats else dict.fromkeys(NARROW_INTEGERS, "int64")
        )
        self._keeps_inputs = not context.options.get("widen_inputs")
        self._narrowest_integer: Any = np.iinfo("int32")
        self._script_has_x64 = bool(jax.config.jax_enable_x64)
        self._update = jax.config.update
        self._update("jax_enable_x64", True)
        jax.config.update = self._configure
        around_draws(self._as_written)

    def _configure(self, name: str, value: Any) -> None:
        if name == "jax_enable_x64":
            self._script_has_x64 = bool(value)
        else:
            self._update(name, value)

    def _as_written(self, function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return function(*arguments, **keywords) if self._script_has_x64 else _in_32_bits(function, arguments, keywords)

    def intercept(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if not {"jax", "jaxlib"} & {package_of(function), package_of(type(function))}:
            return function
        name = name_of(function).lstrip("_")  # an array's methods are private functions
        if name in READS_BITS:
            return self._reading_bits(name, function)

        def call(*arguments: Any, **keywords: Any) -> Any:
            return self._widened(self._call(name, function, arguments, keywords), (jax.Array,))

        call.__name__ = name  # NumPy's adapter knows a constructor by its name
        return call

    def _call(self, name: str, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if "random" in str(getattr(function, "__module__", "")):
            return function(*arguments, **keywords)
        if self._floats and name in MAKERS and not self._keeps_inputs:
            function = jax.numpy.float64 if name in NARROW_FLOATS else function
            arguments = tuple("float64" if _names_narrow_float(each) else each for each in arguments)
        elif self._floats and name in MAKERS:
            operands = jax.tree_util.tree_leaves((getattr(function, "__self__", None), arguments[:1]))
            is_new = not any(isinstance(each, jax.Array) for each in operands)
            return self._as_written(function, arguments, keywords) if is_new else function(*arguments, **keywords)
        if self._floats:
            keywords.update({key: "float64" for key in TYPE_KEYWORDS if _names_narrow_float(keywords.get(key))})
        arguments, keywords = self._widened((arguments, keywords), ARRAYS)
        return function(*arguments, **keywords)

    def _reading_bits(self, name: str, function: Any) -> Callable[..., Any]:
        owner = getattr(function, "__self__", None)

        def call(*arguments: Any, **keywords: Any) -> Any:
            if isinstance(owner, jax.Array):
                return self._as_written(getattr(type(owner), name), (owner, *arguments), keywords)
            return self._as_written(function, arguments, keywords)

        return call

    def _widened(self, tree: Any, kinds: tuple[type, ...]) -> Any:
        wide = _converted(tree, self._types, kinds)
        if wide is not tree and self._floats:
            self._context.acted("widen", "array")
        elif wide is not tree:
            names = [type_name(each) for each in jax.tree_util.tree_leaves(tree) if isinstance(each, kinds)]
            ranges = [self._narrowest_integer, *(np.iinfo(name) for name in names if name in self._types)]
            self._narrowest_integer = min(ranges, key=lambda each: each.bits)
        return wide

    def ran(self, operators: list[str], outputs: list[Any]) -> None:
        """Floats prove that x64 acted; integers only with a value that their own type could not have held."""
        if self._floats:
            for operator in () if self._script_has_x64 else operators:
                self._context.acted("widen", operator)
            return
        limits = self._narrowest_integer
        results = [to_numpy(each) for each in outputs if type_name(each) == "int64" and each.size]
        if operators and any(values.min() < limits.min or values.max() > limits.max for values in results):
            self._context.acted("integers", operators[-1])
