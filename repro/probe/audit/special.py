"""Special functions at high precision, through mpmath, which comes with PyTorch. Elsewhere there may be none."""

from __future__ import annotations

import importlib
import math
from typing import Any, Callable

import numpy as np

from ..formats import Array

DIGITS = 30
MAX_ELEMENTS = 64  # a value takes about a millisecond, and a check needs each several times

IN_STANDARD_LIBRARY: dict[str, Callable[[float], float]] = {
    "erf": math.erf,
    "erfc": math.erfc,
    "gamma": math.gamma,
    "lgamma": math.lgamma,
    "gammaln": math.lgamma,
    "ndtr": lambda x: math.erfc(-x / math.sqrt(2)) / 2,
}
IN_MPMATH: dict[str, Callable[..., Any]] = {
    "digamma": lambda m, x: m.digamma(x),
    "psi": lambda m, x: m.digamma(x),
    "polygamma": lambda m, n, x: m.polygamma(int(n), x),
    "zeta": lambda m, s, q: m.zeta(s, q) if s > 1 and q > 0 else math.nan,
    "erfinv": lambda m, x: m.erfinv(x),
    "erfcx": lambda m, x: m.exp(x * x) * m.erfc(x),
    "log_ndtr": lambda m, x: m.log(m.ncdf(x)) if x < 0 else m.log1p(-m.ncdf(-x)),
    "i0": lambda m, x: m.besseli(0, x),
    "i1": lambda m, x: m.besseli(1, x),
    "i0e": lambda m, x: m.besseli(0, x) * m.exp(-abs(x)),
    "i1e": lambda m, x: m.besseli(1, x) * m.exp(-abs(x)),
    "bessel_j0": lambda m, x: m.besselj(0, x),
    "bessel_j1": lambda m, x: m.besselj(1, x),
    "bessel_y0": lambda m, x: m.bessely(0, x),
    "bessel_y1": lambda m, x: m.bessely(1, x),
    "modified_bessel_k0": lambda m, x: m.besselk(0, x),
    "modified_bessel_k1": lambda m, x: m.besselk(1, x),
    "airy_ai": lambda m, x: m.airyai(x),
    "sinc": lambda m, x: m.sincpi(x),
    **dict.fromkeys(("igamma", "gammainc"), lambda m, a, x: m.gammainc(a, 0, x, regularized=True)),
    **dict.fromkeys(("igammac", "gammaincc"), lambda m, a, x: m.gammainc(a, x, m.inf, regularized=True)),
}


def reference_name(operator: str) -> str:
    """The library that an operator's independent reference comes from."""
    name = operator.rpartition(".")[2].rstrip("_")
    return "Python's math" if name in IN_STANDARD_LIBRARY else "mpmath" if name in IN_MPMATH else "numpy"


def special_function(name: str, *arguments: Any) -> Array | None:
    """None for an unknown function, for too many values, and at or past the edge of the domain."""
    if name not in IN_STANDARD_LIBRARY and name not in IN_MPMATH:
        return None
    columns = np.broadcast_arrays(*(np.asarray(each, dtype=np.float64) for each in arguments))
    most = MAX_ELEMENTS * (1000 if name in IN_STANDARD_LIBRARY else 1)
    if columns[0].size > most or not all(np.isfinite(each).all() for each in columns):
        return None
    try:
        function = IN_STANDARD_LIBRARY.get(name) or _through_mpmath(IN_MPMATH[name])
        values = np.array([function(*row) for row in zip(*(each.ravel().tolist() for each in columns))])
    except Exception:  # no mpmath, a pole, a complex result, or a series that does not converge
        return None
    return values.reshape(columns[0].shape) if np.isfinite(values).all() else None


def _through_mpmath(function: Callable[..., Any]) -> Callable[..., float]:
    mpmath = importlib.import_module("mpmath")

    def evaluate(*arguments: float) -> float:
        with mpmath.workdps(DIGITS):
            return float(function(mpmath, *map(mpmath.mpf, arguments)))

    return evaluate
