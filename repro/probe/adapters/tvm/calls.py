"""What happens when the script calls a function that it built."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from ...context import Context
from .auditing import Audit
from .kernels import Kernels, Source, widened
from .tensors import NARROW, WideValues, from_numpy, is_array, is_tensor, leaves, store, values_of


class Calls:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._wide_values = WideValues() if "widen" in context.options else None
        self.audit = Audit(context) if context.options.get("audit") else None

    def _option_for(self, source: Source, operator: str) -> str | None:
        """The GPU is posed as the exact result, rounded once: another rounding order that narrows nothing."""
        option = "widen" if self._wide_values else "exact_gpu" if source.posed else ""
        if option not in self._context.options or not self._context.selects(operator):
            return None
        if source.built(wide=True, plain=False) is None:
            self._context.missed(operator)
            return None
        return option

    def _read(self, argument: Any) -> Any:
        if self._wide_values and is_tensor(argument):
            return self._wide_values.read(argument)
        return values_of(argument) if is_array(argument) else argument

    def _keep(self, destination: Any, values: Any) -> None:
        (self._wide_values.keep if self._wide_values else store)(destination, values)

    def saw(self, kernels: Kernels, name: str, arguments: Sequence[Any]) -> None:
        dtypes = [str(each.dtype) for each in arguments if is_array(each)]
        operator = kernels.operator(name)
        self._context.saw(operator, dtypes, gemm="matmul" in operator or "conv" in operator, posed=kernels.posed)

    def kernel(self, kernels: Kernels, name: str, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        if self._context.traces:
            self.saw(kernels, name, arguments)
        option = self._option_for(kernels, kernels.operator(name))
        before = list(map(self._read, arguments)) if option or self.audit else []
        result = function(*arguments)
        is_replaced = option and any(is_array(each) and str(each.dtype) in NARROW for each in arguments)
        if self.audit and not is_replaced:  # or it would blame a result that the script never gets
            self.audit.check_kernel(kernels, name, before, list(map(self._read, arguments)))
        if option and is_replaced:
            self._replace(option, kernels, name, before, arguments)
        return result

    def graph(self, source: Source, name: str, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        """A Relax function, which returns its results."""
        option = None if self.widens_kernels_of(source) else self._option_for(source, name)
        before = list(map(self._read, arguments)) if option else []
        result = function(*arguments)
        if option and any(str(each.dtype) in NARROW for each in (*arguments, *leaves(result)) if is_array(each)):
            wide = source.built(wide=True, plain=False)[name]
            exact = wide(*(from_numpy(widened(each)) if is_array(each) else each for each in before))
            for tensor, values in zip(leaves(result), leaves(exact)):
                self._keep(tensor, values_of(values))
            self._context.acted(option, name)
        return result

    def widens_kernels_of(self, graph: Source) -> bool:
        """Relax refuses float64 for some operators, whose kernels can be widened all the same."""
        return bool(self._wide_values) and graph.built(wide=True, plain=False) is None

    def _replace(self, option: str, kernels: Kernels, name: str, before: list[Any], arguments: Sequence[Any]) -> None:
        for argument, values in zip(arguments, kernels.run(name, before, wide=True, plain=False)):
            if is_array(argument) and str(argument.dtype) in NARROW:
                self._keep(argument, values)
        self._context.acted(option, kernels.operator(name))

    def instrument(self, kernels: Kernels, widens: bool) -> Callable[..., int]:
        """For a virtual machine, which calls it before and after each kernel."""
        before: list[Any] = []

        def watch(function: Any, name: str, is_before: bool, result: Any, *arguments: Any) -> int:
            if name in kernels.functions and is_before:
                self.saw(kernels, name, arguments)
                before[:] = map(self._read, arguments) if self.audit or widens else ()
            elif name in kernels.functions and widens and self._option_for(kernels, kernels.operator(name)):
                self._replace("widen", kernels, name, before, arguments)
            elif name in kernels.functions and self.audit:
                self.audit.check_kernel(kernels, name, before, list(map(self._read, arguments)))
            return 0

        return watch


class WatchedLibrary:
    """Stands in for a built module. All but the calls of its functions goes to the module itself."""

    def __init__(self, library: Any, kernels: Kernels, calls: Calls) -> None:
        self._library, self._kernels, self._calls = library, kernels, calls

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._library)

    def __getattr__(self, name: str) -> Any:
        return self[name] if name != "entry_name" and self._kernels.resolve(name) else getattr(self._library, name)

    def __getitem__(self, name: str) -> Any:
        return self.get_function(name)

    def __call__(self, *arguments: Any) -> Any:
        return self["main"](*arguments) if self._kernels.resolve("main") else self._library(*arguments)

    def __tvm_ffi_object__(self) -> Any:
        return self._library

    def get_function(self, name: str, query_imports: bool = False) -> Any:
        own = self._kernels.resolve(name)
        function = self._library.get_function(own or name, query_imports)
        return (
            function if own is None else lambda *arguments: self._calls.kernel(self._kernels, own, function, arguments)
        )
