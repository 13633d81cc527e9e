"""NumPy, which every script may use beside its framework."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .base import Adapter

if TYPE_CHECKING:
    from ..formats import Array


class NumPyAdapter(Adapter):
    @staticmethod
    def preload() -> None:
        import numpy.testing  # noqa: F401

        from ..observe import comparison  # noqa: F401

    def seed(self, seed: int) -> None:
        import numpy as np

        np.random.seed(seed)
        entropy = np.random.RandomState(seed)

        def seeded(make: Any) -> Any:
            return lambda seed=None: make(entropy.randint(2**31) if seed is None else seed)

        if hasattr(np.random, "default_rng"):
            np.random.default_rng = seeded(np.random.default_rng)

    def read(self, value: object) -> tuple[Array, str] | None:
        import numpy as np

        if not isinstance(value, (np.ndarray, np.generic, float, int, list, tuple)):
            return None
        values = np.asarray(value)
        return (values, values.dtype.name) if values.dtype.kind in "fiub" else None


ADAPTER = NumPyAdapter
