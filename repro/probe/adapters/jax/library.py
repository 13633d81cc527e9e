"""JAX's library functions are made of primitives that can each be right while the formula is wrong.

So a function that the script calls is set against its namesake in SciPy or NumPy, which JAX documents it to follow.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from typing import Any, Callable

import jax
import numpy as np

from ...audit.bounds import error_scale, errors
from ...audit.call import Call
from ...formats import FORMATS, Array
from .programs import is_concrete, to_numpy, type_name, x64

# Elsewhere JAX departs from NumPy on purpose: in indices out of bounds, in cut-offs, and in the signs of factors.
NUMPY_FUNCTIONS = """average convolve corrcoef correlate cov cumprod cumsum gradient i0 interp mean median nanmean
    nanmedian nanpercentile nanquantile nanstd nansum nanvar percentile polyval prod quantile sinc std sum trapezoid
    var""".split()  # noqa: SIM905
LINALG_FUNCTIONS = ("det", "norm")
MAX_ELEMENTS = 100_000
# Far above what two sound float64 algorithms differ by.
WRONG = 1e-5

Function = Callable[..., Any]


@functools.lru_cache(maxsize=None)
def _namesakes(module: str) -> dict[int, tuple[str, str, str]]:
    """By the function's id: the other library's module, the path within it, and the name to show."""
    members, other = vars(sys.modules[module]), module.replace("jax.", "", 1)
    if module == "jax.numpy":
        names = [name for name in members if name in NUMPY_FUNCTIONS or isinstance(vars(np).get(name), np.ufunc)]
    else:
        names = [name for name in members if module != "jax.numpy.linalg" or name in LINALG_FUNCTIONS]
    found = {}
    for name in (name for name in names if not name.startswith("_")):
        if callable(members[name]):
            found[id(members[name])] = (other, name, getattr(members[name], "__name__", name))
        elif module == "jax.scipy.stats":
            methods = {key: value for key, value in vars(members[name]).items() if callable(value)}
            found.update({id(value): (other, f"{name}.{key}", f"{name}.{key}") for key, value in methods.items()})
    return found


class LibraryFunction:
    def __init__(self, function: Function, module: str, path: str, name: str) -> None:
        self.name = name
        self._function, self._module, self._path = function, module, path

    @classmethod
    def of(cls, function: Function) -> LibraryFunction | None:
        for module in ("jax.numpy", "jax.numpy.linalg", "jax.scipy.special", "jax.scipy.stats"):
            found = _namesakes(module).get(id(function)) if module in sys.modules else None
            if found:
                return cls(function, *found)
        return None

    def fault(self, arguments: tuple[Any, ...], keywords: dict[str, Any], result: Any) -> tuple[Call, Any] | None:
        """Only a result that is wrong in float64 too. Lost digits and range are for the primitives' checks."""
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            return self._fault(arguments, keywords, result)
        return None

    def _fault(self, arguments: tuple[Any, ...], keywords: dict[str, Any], result: Any) -> tuple[Call, Any] | None:
        leaves, tree = jax.tree_util.tree_flatten((arguments, keywords))
        places = [at for at, each in enumerate(leaves) if isinstance(each, (jax.Array, np.ndarray, np.generic, float))]
        if "dtype" in keywords or not is_concrete(result) or type_name(result) not in FORMATS:
            return None
        arrays = [to_numpy(leaves[at]) for at in places]
        if sum(each.size for each in arrays) > MAX_ELEMENTS or any(each.dtype.kind == "c" for each in arrays):
            return None
        floats = [at for at, each in enumerate(arrays) if each.dtype.kind == "f"]
        wide = [each.astype(np.float64) if at in floats else each for at, each in enumerate(arrays)]

        def through(function: Function, values: Any) -> Array:
            given = dict(zip(places, values))
            positional, named = tree.unflatten([given.get(at, leaf) for at, leaf in enumerate(leaves)])
            return np.asarray(function(*positional, **named), dtype=np.float64)

        namesake: Any = functools.reduce(getattr, self._path.split("."), importlib.import_module(self._module))
        exact = functools.partial(through, namesake)
        truth = exact(wide)
        # The libraries may differ on what to give outside a function's domain.
        if truth.shape != result.shape or not np.isfinite(truth).any():
            return None
        scale = error_scale(exact, wide, floats, truth) + FORMATS[type_name(result)].smallest_normal
        with x64(True):
            in_float64 = errors(through(self._function, wide), truth, scale)
        found = np.where(np.isfinite(truth) & (in_float64 > WRONG), errors(to_numpy(result), truth, scale), 0)
        if found.max() <= WRONG:
            return None
        call = Call(self.name, arrays, [type_name(result)] * len(arrays))
        against = "SciPy" if self._module.startswith("scipy") else "numpy"
        check = {"error": float(found.max()), "allowed": WRONG, "against": against, "wrong_in_float64": True}
        return call, dict(check, status="wrong")
