"""NumPy as the subject of a report: its operators are traced and audited, and take every switch."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from .numpy import NumPyAdapter
from .numpy.calls import GEMMS, Operation, arrays_in, name_of, package_of, through, type_name
from .numpy.integers import unwrapped
from .numpy.state import measure_state
from .process import PERTURB_VALUES

# A loop over scalars shows all that it has to show early, and tracing it costs several times its own work.
MAX_TRACED_CALLS = 20000
OWN_PACKAGES = frozenset(["numpy", "builtins", "__main__", "_operator", "math", "time", "json", "copy", "unittest"])


class NumPySubject(NumPyAdapter):
    def install(self) -> None:
        super().install()
        options = self.context.options
        self._watches = bool({"audit", "integers", "poison", "contiguous"} & set(options))
        self._calls_to_trace = MAX_TRACED_CALLS if self.context.traces else 0
        self.intercepts_script = self.intercepts_script or bool(self._watches or self._calls_to_trace)

    def intercept(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if self._widener or self._wrap:
            return super().intercept(function)
        if not (self._watches or self._calls_to_trace):
            return function
        if "poison" in self.context.options and function in (np.empty, np.empty_like):
            return lambda *arguments, **keywords: self._poisoned(function(*arguments, **keywords), name_of(function))
        return through(self._layer, function) or self._beyond_numpy(function)

    def _layer(self, operation: Operation) -> Any:
        options = self.context.options
        if self._calls_to_trace:
            self._calls_to_trace -= 1
            self.context.saw(operation.name, map(type_name, operation.arrays), gemm=operation.name in GEMMS)
            if not all(map(_is_plain, operation.arrays)):
                self.context.features.add("strided arrays")
        if options.get("contiguous") and not operation.writes_in_place and self.context.selects(operation.name):
            operation = operation.changed(lambda array: self._in_plain_layout(array, operation.name))
        held = operation.arrays  # NumPy writes over a large temporary that nothing else refers to
        result = operation.run()
        del held
        if "poison" in options and _leaves_gaps(operation, result):
            return self._with_poisoned_gaps(operation, result)
        if self._audit:
            self._audit.check(operation, result)
        return self._checked_for_wrap(operation, result) if self._calls_to_trace or "integers" in options else result

    def _checked_for_wrap(self, operation: Operation, result: Any) -> Any:
        true_result = unwrapped(operation, result)
        if true_result is None:
            return result
        self.context.features.add("wrapped integers")
        if "integers" not in self.context.options or not self.context.selects(operation.name):
            return result
        self.context.acted("integers", operation.name)
        return true_result

    def _in_plain_layout(self, array: Any, operator: str) -> Any:
        if _is_plain(array):
            return array
        self.context.acted("contiguous", operator)
        return array.astype(array.dtype.newbyteorder("="), order="C")

    def _poisoned(self, array: Any, operator: str) -> Any:
        """NumPy keeps small buffers in a cache of its own, which malloc's fill does not reach."""
        if not array.dtype.hasobject and array.dtype.itemsize:
            byte = ~PERTURB_VALUES[self.context.options["poison"]] & 0xFF
            array[...] = np.frombuffer(bytes([byte]) * array.dtype.itemsize, array.dtype)[0]
            self.context.acted("poison", operator)
        return array

    def _with_poisoned_gaps(self, operation: Operation, result: Any) -> Any:
        if self._audit:
            self._audit.note(operation.name, operation.arrays, {"status": "unwritten"})
        return operation.changed(lambda array: array, out=self._poisoned(result, operation.name)).run()

    def _beyond_numpy(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Another library's arithmetic cannot be audited, so the audit must not vouch for the whole script."""
        audit = self._audit
        if audit is None or isinstance(function, type) or package_of(function) in OWN_PACKAGES:
            return function

        def call(*arguments: Any, **keywords: Any) -> Any:
            result = function(*arguments, **keywords)
            if hasattr(result, "dtype") or arrays_in(result):
                arrays = [array for each in arguments for array in arrays_in(each)]
                audit.note(f"{package_of(function)}.{name_of(function)}", arrays, {"status": "unchecked"})
            return result

        return call

    def finish(self) -> dict[str, str]:
        return measure_state(self.context.task.get("measure", ()))


def _is_plain(array: Any) -> bool:
    return not array.ndim or bool(array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative)


def _leaves_gaps(operation: Operation, result: Any) -> bool:
    masked = operation.is_elementwise and not np.all(operation.keywords.get("where", True))
    return masked and not operation.writes_in_place and isinstance(result, np.ndarray)


ADAPTER = NumPySubject
