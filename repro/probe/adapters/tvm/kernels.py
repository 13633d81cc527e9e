"""A script's source module, with the other builds of it that a cell may need."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np
import tvm

from ...formats import Array
from .rewriting import in_float64, operator_name
from .tensors import NARROW, from_numpy, is_array, values_of

ENTRY_NAMES = ("main", "__tvm_ffi_main__", "__tvm_main__")


class Source:
    """`build` takes a module, and whether to build it with no optimisation; it gives functions by name."""

    def __init__(self, module: Any, build: Callable[[Any, bool], Any], posed: bool) -> None:
        self.module = module
        self.posed = posed
        self._build = build
        self._builds: dict[tuple[bool, bool], Any] = {}

    def of(self, module: Any) -> Source:
        """Another module, built in the same way."""
        return Source(module, self._build, self.posed)

    def built(self, *, wide: bool, plain: bool) -> Any:
        """None if it cannot be built so."""
        if (wide, plain) not in self._builds:
            try:
                module = in_float64(self.module) if wide else self.module
                self._builds[wide, plain] = None if module is None else self._build(module, plain)
            except Exception:
                self._builds[wide, plain] = None
        return self._builds[wide, plain]


class Kernels(Source):
    """A module of TensorIR functions."""

    def __init__(self, module: Any, build: Callable[[Any, bool], Any], posed: bool) -> None:
        super().__init__(module if isinstance(module, tvm.IRModule) else tvm.IRModule.from_expr(module), build, posed)
        self.functions = {
            str((function.attrs or {}).get("global_symbol", name.name_hint)): function
            for name, function in self.module.functions.items()
        }

    def resolve(self, name: str) -> str | None:
        if name in self.functions:
            return name
        return next(iter(self.functions)) if name in ENTRY_NAMES and len(self.functions) == 1 else None

    def operator(self, name: str) -> str:
        return operator_name(name, self.functions[name])

    def run(self, name: str, arguments: Sequence[Any], *, wide: bool, plain: bool) -> list[Any]:
        """On copies. Gives the arguments as they are afterwards."""
        copies = [from_numpy(widened(each) if wide else each) if is_array(each) else each for each in arguments]
        self.built(wide=wide, plain=plain)[name](*copies)
        return [values_of(each) if is_array(each) else each for each in copies]


def widened(values: Array) -> Array:
    return values.astype(np.float64) if values.dtype.name in NARROW else values
