"""Does the script's own NumPy arithmetic in a wider type.

Arrays keep their types and are widened, as copies, where they are used. So draws, views and in-place calls are as
the script wrote them.
"""

from __future__ import annotations

import weakref
from typing import Any, Callable

import numpy as np

from ...context import Context, script_lines
from .calls import PLAIN_ARRAYS, Operation, arrays_in, map_arrays, name_of, package_of, through

# These make another framework's tensor, whose type follows the array's.
CONSTRUCTORS = frozenset(
    """array asarray as_tensor const constant convert_to_tensor copyfrom device_put from_array from_dlpack from_numpy
    make_tensor ortvalue_from_numpy tensor Tensor FloatTensor HalfTensor""".split()  # noqa: SIM905
)
READS_BITS = frozenset(["view", "tobytes", "tofile", "nextafter", "spacing"])
MAKERS = frozenset(
    """arange array asarray ascontiguousarray astype empty empty_like eye full full_like identity ones ones_like zeros
    zeros_like""".split()  # noqa: SIM905
)


def wider(dtype: Any, wide: Any) -> Any:
    """The type that stands in for `dtype`; None if it is no float, or wide enough."""
    if dtype.kind not in "fc":
        return None
    promoted = np.promote_types(dtype, wide)
    return promoted if promoted.itemsize > dtype.itemsize else None


def named_type(value: object) -> Any:
    """The dtype that an argument names, if it names one."""
    if (
        isinstance(value, (np.dtype, str))
        or value is float
        or (isinstance(value, type) and package_of(value) == "numpy")
    ):
        try:
            return np.dtype(value)
        except (TypeError, ValueError, SyntaxError):
            return None
    return None


def in_type(operation: Operation, wide: Any) -> Operation:
    named = named_type(operation.keywords.get("dtype"))
    keywords = {"dtype": wider(named, wide)} if named is not None and wider(named, wide) is not None else {}
    return operation.changed(lambda each: _cast(each, wider(each.dtype, wide)), **keywords)


def _cast(array: Any, dtype: Any) -> Any:
    return array if dtype is None else array.astype(dtype)


class Widener:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._wide = np.dtype(context.options["widen"])
        self._widens_inputs = bool(context.options.get("widen_inputs"))
        self._drawing_lines: set[int] = set()
        self._own_types: dict[int, tuple[Any, Any]] = {}  # of widened results, by id

    def intercept(self, function: Any) -> Callable[..., Any]:
        arithmetic = through(self._layer, function)
        if arithmetic:
            return arithmetic
        name, package = name_of(function), package_of(function)
        if package != "numpy":
            hands_over = name in CONSTRUCTORS and package != "__main__" and not self._widens_inputs
            return self._with_own_types(function) if hands_over else function
        if "random" in str(getattr(function, "__module__", None) or type(getattr(function, "__self__", 0)).__module__):
            self._drawing_lines.add(script_lines()[0])
        elif name in READS_BITS:
            return self._with_own_types(function)
        elif self._widens_inputs and (name in MAKERS or named_type(function) is not None):
            return self._making_wide(function)
        elif self._own_types and not isinstance(function, type) and name != "astype":
            return self._following(function)
        return function  # type: ignore[no-any-return]

    def _layer(self, operation: Operation) -> Any:
        # Arithmetic in the statement of a draw, such as `rand(3).astype(...) * 2 - 1`, is still making an input.
        makes_input = not self._widens_inputs and script_lines()[0] in self._drawing_lines and operation.is_elementwise
        if operation.writes_in_place or makes_input or not self._context.selects(operation.name):
            return operation.run()
        narrow = self._context.kept_narrow(operation.name)
        if narrow:
            return self._as_written(operation, narrow)
        wide = in_type(operation, self._wide)
        retyped = wide.keywords.get("dtype") is not operation.keywords.get("dtype")
        if not retyped and all(before is after for before, after in zip(operation.arrays, wide.arrays)):
            return self._note(operation.run(), operation.arrays)
        try:
            result = wide.run()
        except TypeError:  # LAPACK, for one, has no long double
            self._context.missed(operation.name)
            return operation.run()
        self._context.acted("widen", operation.name)
        self._note(result, operation.arrays)
        # Where one operator is widened, the rest of the script keeps its types.
        return map_arrays(self._narrowed, result) if "operator" in self._context.options else result

    def _as_written(self, operation: Operation, narrow: str) -> Any:
        def narrowed(array: Any) -> Any:
            return array.astype(narrow if self._widens_inputs and array.dtype == self._wide else self._own_type(array))

        result = operation.changed(narrowed).run()
        return self._note(map_arrays(lambda each: _cast(each, wider(each.dtype, self._wide)), result), operation.arrays)

    def _own_type(self, array: Any) -> Any:
        base = getattr(array, "base", None)
        known = self._own_types.get(id(array)) or self._own_types.get(id(base))
        return known[0] if known and array.dtype == self._wide else array.dtype

    def _note(self, result: Any, sources: list[Any]) -> Any:
        """Remember the type that the result would have had."""
        types = [self._own_type(each) for each in sources if each.ndim and each.dtype.kind == "f"]
        own = max(types, key=lambda dtype: dtype.itemsize, default=self._wide)
        for array in arrays_in(result) if own != self._wide else ():
            if isinstance(array, np.ndarray) and array.dtype == self._wide:
                for each in (array, array.base) if isinstance(array.base, np.ndarray) else (array,):
                    self._own_types[id(each)] = (own, weakref.ref(each, self._forgetter(id(each))))
        return result

    def _forgetter(self, key: int) -> Callable[[Any], Any]:
        return lambda _: self._own_types.pop(key, None)

    def _narrowed(self, array: Any) -> Any:
        own = self._own_type(array)
        if own == array.dtype:
            return array
        narrow = array.astype(own)
        if array.flags.writeable:
            array[...] = narrow  # so that the script's reference goes on from the values that the framework got
        return narrow

    def _with_own_types(self, function: Any) -> Callable[..., Any]:
        owner = getattr(function, "__self__", None)

        def call(*arguments: Any, **keywords: Any) -> Any:
            callee = getattr(self._narrowed(owner), function.__name__) if isinstance(owner, np.ndarray) else function
            named = {name: map_arrays(self._narrowed, value) for name, value in keywords.items()}
            return callee(*(map_arrays(self._narrowed, each) for each in arguments), **named)

        return call

    def _following(self, function: Any) -> Callable[..., Any]:
        """Copying, joining and selecting keep a widened array a widened one."""

        def call(*arguments: Any, **keywords: Any) -> Any:
            result = function(*arguments, **keywords)
            if "dtype" in keywords or any(named_type(each) is not None for each in arguments):
                return result
            operands = (getattr(function, "__self__", None), *arguments)
            return self._note(result, [array for each in operands for array in arrays_in(each)])

        return call

    def _making_wide(self, function: Any) -> Callable[..., Any]:
        def retyped(value: Any) -> Any:
            named = named_type(value)
            if named is None or wider(named, self._wide) is None:
                return value
            self._context.acted("widen", name_of(function))
            return wider(named, self._wide).type

        def call(*arguments: Any, **keywords: Any) -> Any:
            named = {name: retyped(value) if name == "dtype" else value for name, value in keywords.items()}
            result = retyped(function)(*map(retyped, arguments), **named)
            return _cast(result, wider(result.dtype, self._wide)) if isinstance(result, PLAIN_ARRAYS) else result

        return call
