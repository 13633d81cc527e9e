"""NumPy, which every script may use beside its framework. `numpy_subject` serves the reports that are about it.

NumPy has no dispatcher to hook, so its switches act on the calls that the script itself makes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

from ..base import Adapter

if TYPE_CHECKING:
    from ...formats import Array


class NumPyAdapter(Adapter):
    @staticmethod
    def preload() -> None:
        import numpy.testing  # noqa: F401

        from ...observe import comparison  # noqa: F401
        from .. import retrying, unfit_casts, whole_numbers  # noqa: F401
        from . import auditing, widening  # noqa: F401

    def install(self) -> None:
        from ..retrying import retrying
        from ..unfit_casts import with_room
        from ..whole_numbers import snapping
        from .auditing import Audit
        from .widening import Widener

        self._widener = Widener(self.context) if "widen" in self.context.options else None
        self._audit = Audit(self.context) if self.context.options.get("audit") else None
        wrappers = {"snap": snapping, "retry_cast": retrying, "unfit_casts": with_room}
        self._wrap = next((wrappers[name] for name in wrappers if name in self.context.options), None)
        self.intercepts_script = bool(self._widener or self._audit or self._wrap)

    def intercept(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if self._wrap:
            return self._wrap(self.context, function)
        if self._widener:
            return self._widener.intercept(function)
        return self._audit.watching_sums(function) if self._audit else function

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

        from .calls import type_name

        if not isinstance(value, (np.ndarray, np.generic, float, int, list, tuple)):
            return None
        values = np.asarray(value)
        if values.dtype.name == "bfloat16":
            return values.astype(np.float32), "bfloat16"
        return (values, type_name(values)) if values.dtype.kind in "fiub" else None


ADAPTER = NumPyAdapter
