"""Switches that belong to the process and not to any framework."""

from __future__ import annotations

import ctypes
import os
import random
from typing import Any, Callable

from .base import Adapter

M_PERTURB = -6
# glibc fills each allocation with the complement of the low byte. In every float format, 0xFF bytes are NaN and
# 0x47 bytes a finite number well above 1.
PERTURB_VALUES = {"nan": 0x100, "zero": 0xFF, "large": 0xB8}
FILL_PROBE_BYTES = 4096


class ProcessAdapter(Adapter):
    def install(self) -> None:
        os.environ.update(self.context.task.get("late_variables", {}))
        _hold_variables(set(self.context.task.get("held_variables", ())))
        self.intercepts_script = "seed_together" in self.context.options
        self._seeds_given: set[tuple[str, int]] = set()
        if "poison" in self.context.options:
            self._poison(self.context.options["poison"])

    def seed(self, seed: int) -> None:
        random.seed(seed)

    def intercept(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if not self.intercepts_script or getattr(function, "__name__", "") not in ("seed", "manual_seed"):
            return function

        def seed_all(*arguments: Any, **keywords: Any) -> Any:
            if arguments and isinstance(arguments[0], int):
                for seed in self.context.seeders:
                    seed(arguments[0] % 2**32)
                # Seeding once only changes the inputs, which is no test.
                given = (getattr(function, "__module__", None) or function.__qualname__, arguments[0])
                if given in self._seeds_given:
                    self.context.acted("seed_together", function.__name__)
                self._seeds_given.add(given)
            return function(*arguments, **keywords)

        return seed_all

    def _poison(self, fill: str) -> None:
        # MALLOC_PERTURB_ is read when the parent starts; mallopt still acts after the fork.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_PERTURB, PERTURB_VALUES[fill])
        libc.malloc.restype = ctypes.c_void_p
        if set(ctypes.string_at(libc.malloc(FILL_PROBE_BYTES), FILL_PROBE_BYTES)) == {~PERTURB_VALUES[fill] & 0xFF}:
            self.context.acted("poison", "malloc")


def _hold_variables(names: set[str]) -> None:
    """A script that sets a switch itself must not undo the cell's value of it."""
    environ: Any = type(os.environ)
    assign = environ.__setitem__

    def assign_unless_held(self: Any, name: str, value: str) -> None:
        if name not in names:
            assign(self, name, value)

    environ.__setitem__ = assign_unless_held


ADAPTER = ProcessAdapter
