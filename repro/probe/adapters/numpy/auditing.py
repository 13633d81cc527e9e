"""Hands NumPy's operators to the auditor. A wider type takes another kernel, and so serves as the reference."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from ...audit.auditor import Auditor
from ...audit.bounds import allowed_error
from ...audit.call import Call
from ...context import Context, script_lines
from ...formats import FORMATS, Array
from ..sums import SummingCall
from .calls import Operation, arrays_in, is_stepped_quantile, name_of, through, type_name
from .complex_parts import joined, within_modulus
from .long_sums import REDUCTIONS, check_long_sum
from .widening import in_type

# The auditor holds about eight float64 copies of a call's inputs.
MAX_AUDITED_ELEMENTS = 8_000_000
# A last bit, or a cut-off that follows the type, can decide these, so a wider run can only acquit them.
UNSTABLE = frozenset(["round", "around", "eig", "eigvals", "svd", "qr", "matrix_rank", "polyfit", "unwrap"])
MAX_CALLS_PER_LINE = 200


def _as_floats(values: Any) -> tuple[Array, str]:
    """A complex array is checked as its real and imaginary parts."""
    values = np.array(values)
    if values.dtype.kind == "c":
        values = np.stack([values.real, values.imag], -1)
    return values, type_name(values)


def _with_typed_scalars(operation: Operation, output: Any) -> Operation:
    """NumPy rounds a Python number to the array's type first, which is no error of the operator's."""
    floats = [each.dtype for each in operation.arrays if each.dtype.kind == "f"]
    is_outer = operation.name.endswith(".outer") and output.dtype in floats
    if not (operation.is_elementwise or is_outer) or not floats:
        return operation
    dtype = max(floats, key=lambda each: each.itemsize)
    largest = float(np.finfo(dtype).max)

    def is_rounded(value: Any) -> bool:
        if type(value) not in (float, int) or not abs(value) <= largest:
            return False
        return type(value) is float or (output.dtype == dtype and float(dtype.type(value)) != value)

    arguments = tuple(dtype.type(each) if is_rounded(each) else each for each in operation.arguments)
    return Operation(operation.name, operation.function, arguments, operation.keywords)


def _may_differ(operation: Operation, output: Any) -> bool:
    if operation.name == "sinc":  # it rounds pi * x, so its zeros are not at the whole numbers
        return bool(np.isfinite(output).all())
    options = (*operation.arguments, *operation.keywords.values())
    return operation.name in UNSTABLE or is_stepped_quantile(operation.name, options)


class NumPyCall(SummingCall):
    def __init__(self, operation: Operation, output: Any) -> None:
        self._operation = _with_typed_scalars(operation, output)
        held = [_as_floats(array) for array in self._operation.arrays]
        super().__init__(operation.name, [values for values, _ in held], [name for _, name in held])
        values, name = _as_floats(output)
        self.outputs, self.output_dtypes = [values], [name]
        self.may_differ = _may_differ(operation, output)
        self._is_complex_product = operation.name in ("multiply", "divide") and output.dtype.kind == "c"
        self.terms = max(values.shape, default=0) if operation.name == "unwrap" else 0  # it adds up its corrections

    def compute(self, inputs: Sequence[Array], wide: bool) -> list[Array]:
        given = iter(inputs)

        def replaced(array: Any) -> Any:
            values = np.asarray(next(given))
            if array.dtype.kind == "c":
                values = joined(values)
            if isinstance(array, np.matrix):  # whose `*` and `**` are those of matrices
                values = values.view(np.matrix)
            return values if wide else values.astype(array.dtype)

        operation = self._operation.changed(replaced)
        if not wide:
            return [_as_floats(arrays_in(operation.run())[0])[0]]
        result = in_type(operation, np.longdouble if self.working_type == "float64" else np.float64).run()
        truth = _as_floats(arrays_in(result)[0])[0]
        return [within_modulus(truth, self.outputs[0], self.working_type) if self._is_complex_product else truth]


class Audit:
    def __init__(self, context: Context) -> None:
        self._auditor = Auditor(context)
        self._calls: dict[tuple[str, int], int] = {}

    def note(self, operator: str, arrays: list[Any], check: dict[str, Any]) -> None:
        self._auditor.record(Call(operator, arrays, [type_name(each) for each in arrays]), "forward", check)

    def watching_sums(self, function: Any) -> Callable[..., Any]:
        """Beside another framework, NumPy matters only where a long sum of the script's own loses digits."""
        return (name_of(function) in REDUCTIONS and through(self._watch_sum, function)) or function

    def _watch_sum(self, operation: Operation) -> Any:
        result = operation.run()
        check = check_long_sum(operation, result) if operation.arguments else None
        if check and check["error"] > allowed_error(type_name(operation.arguments[0]), 1):
            self.note(f"numpy.{operation.name}", operation.arrays, check)
        return result

    def check(self, operation: Operation, result: Any) -> None:
        outputs = arrays_in(result)
        if not outputs or outputs[0].dtype.kind not in "fc" or not operation.arrays:
            return
        key = (operation.name, script_lines()[0])
        self._calls[key] = self._calls.get(key, 0) + 1
        if self._calls[key] > MAX_CALLS_PER_LINE and np.isfinite(outputs[0]).all():
            return
        check = check_long_sum(operation, result) if type_name(outputs[0]) in FORMATS else None
        if check is not None:
            self.note(operation.name, operation.arrays, check)
        elif _cannot_replay(operation, outputs[0]):
            self.note(operation.name, operation.arrays, {"status": "unchecked"})
        else:
            self._auditor.check(NumPyCall(operation, outputs[0]))


def _cannot_replay(operation: Operation, output: Any) -> bool:
    too_large = sum(array.size for array in operation.arrays) > MAX_AUDITED_ELEMENTS
    masked = any(isinstance(array, np.ma.MaskedArray) for array in operation.arrays)
    partial = operation.is_elementwise and "where" in operation.keywords
    overwritten = any(array is output for array in operation.arrays)  # `out`, given by position
    return too_large or masked or partial or overwritten or operation.writes_in_place
