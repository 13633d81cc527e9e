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
from ...formats import FORMATS, Array, largest_magnitude, round_to
from ..numpy.calls import is_stepped_quantile
from .programs import as_reals, real_type_name, to_numpy, x64

# Elsewhere JAX departs from NumPy on purpose: in indices out of bounds, in cut-offs, and in the signs of factors.
FOLLOWED = {
    "jax.numpy": """angle average convolve corrcoef correlate cov cross cumprod cumsum diff ediff1d geomspace gradient
        i0 interp kron linspace logspace max mean median min nancumprod nancumsum nanmax nanmean nanmedian nanmin
        nanpercentile nanprod nanquantile nanstd nansum nanvar pad percentile polyadd polyder polyint polysub polyval
        prod ptp quantile sinc std sum trace trapezoid unwrap vander var""",
    "jax.numpy.linalg": "det matrix_norm matrix_power norm svdvals vector_norm",
    "jax.scipy.fft": "dct dctn idct idctn",
    "jax.scipy.integrate": "trapezoid",
    "jax.scipy.linalg": "block_diag expm",
    "jax.scipy.signal": "convolve convolve2d correlate correlate2d csd detrend fftconvolve istft stft welch",
    "jax.scipy.special": None,  # every function
    "jax.scipy.stats": None,
}
TUNING = ("max_squarings", "n_max", "precision")  # JAX's own keywords, which should not change the result
DEFAULT_LIMITS = {"max_squarings": 16, "n_iter": 50}  # a script that lowers one asks for less
SIGNALS = "scipy.signal"
WIDEST = {"f": np.float64, "c": np.complex128}
MAX_ELEMENTS = 100_000
# Far above what two sound float64 algorithms differ by.
WRONG = 1e-5

Function = Callable[..., Any]


@functools.lru_cache(maxsize=None)
def _namesakes(module: str) -> dict[int, tuple[str, str, str]]:
    """By the function's id: the other library's module, the path within it, and the name to show."""
    members, other = vars(sys.modules[module]), module.replace("jax.", "", 1)
    members = {**{name: each[-1] for name, each in members.get("_deprecations", {}).items() if each[-1]}, **members}
    listed = FOLLOWED[module]
    names = [name for name in members if listed is None or name in listed.split()]
    if module == "jax.numpy":
        names += [name for name in members if isinstance(vars(np).get(name), np.ufunc)]
    found = {}
    for name in (name for name in names if not name.startswith("_")):
        if callable(members[name]):
            found[id(members[name])] = (other, name, getattr(members[name], "__name__", name))
        elif module == "jax.scipy.stats":
            methods = {key: value for key, value in vars(members[name]).items() if callable(value)}
            found.update({id(value): (other, f"{name}.{key}", f"{name}.{key}") for key, value in methods.items()})
    return found


def _on_floats(function: Function, dtype: str) -> Function:
    """`function`, with its arrays of integers rounded to `dtype` and held in float64."""

    def promoted(value: Any) -> Any:
        is_whole = isinstance(value, np.ndarray) and value.dtype.kind in "iub"
        return round_to(value.astype(np.float64), dtype).astype(np.float64) if is_whole else value

    def call(*arguments: Any, **keywords: Any) -> Any:
        named = {name: value if name == "where" else promoted(value) for name, value in keywords.items()}
        return function(*map(promoted, arguments), **named)

    return call


def _is_asymmetric(values: Array) -> bool:
    return values.ndim == 2 and values.shape[0] == values.shape[1] and not np.allclose(values, values.T)


class LibraryFunction:
    def __init__(self, function: Function, module: str, path: str, name: str) -> None:
        self.name = name
        self._function, self._module, self._path = function, module, path

    @classmethod
    def of(cls, function: Function) -> LibraryFunction | None:
        for module in FOLLOWED:
            found = _namesakes(module).get(id(function)) if module in sys.modules else None
            if found:
                return cls(function, *found)
        return None

    def fault(self, arguments: tuple[Any, ...], keywords: dict[str, Any], result: Any) -> tuple[Call, Any] | None:
        """Only a result that is wrong in float64 too. Lost digits and range are for the primitives' checks."""
        fault = None
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            namesake = self._namesake()
            fault = self._fault(namesake, arguments, keywords, result)
            # JAX mostly makes floats of integers first, where NumPy wraps them or computes in float16. Either is right.
            if fault and any(each.dtype.kind in "iub" for each in fault[0].inputs):
                fault = self._fault(_on_floats(namesake, fault[0].working_type), arguments, keywords, result)
        return fault

    def _namesake(self) -> Any:
        module: Any = importlib.import_module(self._module)
        if self._path == "bessel_jn":  # every order up to v
            return lambda z, *, v, **_: np.stack([module.jv(order, z) for order in range(v + 1)])
        # A NaN is no opinion.
        if self._path == "hyp1f1":  # JAX documents another convention at the poles of the series
            return lambda a, b, x: np.where((b <= 0) & (b == np.rint(b)), np.nan, module.hyp1f1(a, b, x))
        if self._path == "bernoulli.ppf":  # at 0, SciPy gives the number before the support
            return lambda q, p: np.where(q == 0, np.nan, module.bernoulli.ppf(q, p))
        namesake = functools.reduce(getattr, self._path.split("."), module)
        return lambda *given, **named: namesake(*given, **{key: named[key] for key in named if key not in TUNING})

    def _main_part(self, result: Any) -> Any:
        """A spectrum comes after its times and frequencies."""
        return result[-1] if self._module == SIGNALS and isinstance(result, tuple) else result

    def _has_no_one_answer(self, keywords: dict[str, Any], leaves: list[Any]) -> bool:
        words = [each for each in leaves if isinstance(each, str)]
        names_a_type = any(isinstance(each, (type, np.dtype)) for each in leaves) or not FORMATS.keys().isdisjoint(
            words
        )
        asks_for_less = "dtype" in keywords or any(
            keywords.get(name, least) < least for name, least in DEFAULT_LIMITS.items()
        )
        is_unwritten = self._path == "pad" and "empty" in words
        if self._path.startswith("multivariate_normal") and any(_is_asymmetric(np.asarray(each)) for each in leaves):
            return True  # each library reads its own part of such a covariance
        return names_a_type or asks_for_less or is_unwritten or is_stepped_quantile(self._path, words)

    def _fault(
        self, namesake: Function, arguments: tuple[Any, ...], keywords: dict[str, Any], result: Any
    ) -> tuple[Call, Any] | None:
        leaves, tree = jax.tree_util.tree_flatten((arguments, keywords))
        places = [at for at, each in enumerate(leaves) if isinstance(each, (jax.Array, np.ndarray, np.generic, float))]
        result = self._main_part(result)
        if self._has_no_one_answer(keywords, leaves):
            return None
        if isinstance(result, jax.core.Tracer) or real_type_name(result) not in FORMATS:
            return None
        arrays = [to_numpy(leaves[at]) for at in places]
        is_complex = any(each.dtype.kind == "c" for each in arrays)
        # On a branch cut or at inf, libraries give what they please.
        if sum(each.size for each in arrays) > MAX_ELEMENTS or (is_complex and self._module != SIGNALS):
            return None
        floats = [at for at, each in enumerate(arrays) if each.dtype.kind == "f"]
        wide = [each.astype(WIDEST.get(each.dtype.kind, each.dtype)) for each in arrays]

        def through(function: Function, values: Any) -> Array:
            given = dict(zip(places, values))
            positional, named = tree.unflatten([given.get(at, leaf) for at, leaf in enumerate(leaves)])
            return as_reals(np.asarray(self._main_part(function(*positional, **named)))).astype(np.float64)

        exact = functools.partial(through, namesake)
        truth, got = exact(wide), as_reals(result)
        # The libraries may differ on what to give outside a function's domain.
        if not np.isfinite(truth).any() or (truth.shape != got.shape and self._module != SIGNALS):
            return None
        found = np.ones(1)
        if truth.shape == got.shape:
            scale = error_scale(exact, wide, floats, truth) + FORMATS[real_type_name(result)].smallest_normal
            scale = scale + (largest_magnitude(truth) if self._module == SIGNALS else 0)
            with x64(True):
                in_float64 = errors(through(self._function, wide), truth, scale)
            found = np.where(np.isfinite(truth) & (in_float64 > WRONG), errors(got, truth, scale), 0)
        if found.max() <= WRONG:
            return None
        call = Call(self.name, arrays, [real_type_name(result)] * len(arrays))
        against = "SciPy" if self._module.startswith("scipy") else "numpy"
        check = {"error": float(found.max()), "allowed": WRONG, "against": against, "wrong_in_float64": True}
        if truth.shape == got.shape == np.shape(result) and self._module != SIGNALS:
            call.mended = np.where(found > WRONG, truth, got)
        return call, dict(check, status="wrong", can_mend=call.mended is not None)
