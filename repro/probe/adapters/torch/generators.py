"""The posed GPU's random numbers.

A real GPU draws other numbers than the CPU from the same seed, and leaves the CPU's generator alone. Its numbers
cannot be had here, so they are stand-ins and vary with the cell's `weight_seed`, as stand-in weights do.
"""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import torch

from ...context import Context
from .device import FIRST_GPU, posed_device
from .patches import Patches

Generator: Any = torch.Generator
STREAM_STEP = 0x9E3779B1
SAME_DRAW = "same draw on both devices"


class GpuGenerator:
    def __init__(self, context: Context, patches: Patches) -> None:
        self._context = context
        self._shared = bool(context.options.get("shared_stream"))
        self._offset = 0 if self._shared else STREAM_STEP * (1 + context.task.get("weight_seed", 0))
        self._generator, self._seed = Generator(), 0
        self._first_draws: dict[bool, Any] = {}
        self._draws: dict[bool, set[Any]] = {False: set(), True: set()}
        patches.put(
            torch.cuda,
            manual_seed=self.seed,
            manual_seed_all=self.seed,
            seed=lambda: None,
            seed_all=lambda: None,
            initial_seed=lambda: self._seed,
            get_rng_state=lambda *_, **__: self._generator.get_state(),
            set_rng_state=lambda state, *_, **__: self._generator.set_state(state),
            get_rng_state_all=lambda: [self._generator.get_state()],
            set_rng_state_all=lambda states: self._generator.set_state(next(iter(states))),
        )
        patches.put(torch, Generator=_posed_generator_class(self._offset))

    def seed(self, seed: int) -> None:
        self._seed = int(seed)
        self._generator.manual_seed((self._seed + self._offset) % 2**64)
        self._first_draws.clear()

    def note_draw(self, operator: str, what: Any, posed: bool) -> None:
        """Notices a script that expects one seed to give the same numbers on both devices."""
        if posed not in self._first_draws:
            self._first_draws[posed] = True
            self._draws[posed].add((self._seed, operator, what))
        if (self._seed, operator, what) in self._draws[False] & self._draws[True]:
            self._context.features.add(SAME_DRAW)
            if self._shared:
                self._context.acted("shared_stream", operator)

    @contextlib.contextmanager
    def drawing(self) -> Iterator[None]:
        """Most kernels take no generator, so the default one lends itself."""
        own = torch.default_generator.get_state()
        torch.default_generator.set_state(self._generator.get_state())
        try:
            yield
        finally:
            self._generator.set_state(torch.default_generator.get_state())
            torch.default_generator.set_state(own)


def _posed_generator_class(offset: int) -> type:
    class Posed(Generator):  # type: ignore[misc]
        device = FIRST_GPU

        def manual_seed(self, seed: int) -> Any:
            return super().manual_seed((seed + offset) % 2**64)

    class Factory(type(Generator)):  # type: ignore[misc]
        def __call__(cls, device: Any = "cpu") -> Any:
            return Posed() if posed_device(device) else Generator(device)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, Generator)

    return Factory("Generator", (), {"__module__": "torch"})
