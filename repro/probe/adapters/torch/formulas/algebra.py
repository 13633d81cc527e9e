"""Products, linear algebra and Fourier transforms, for finite inputs."""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np

from ....audit.references import log_softmax
from ....formats import Array
from .arguments import only_finite, only_if, unless

# Past this, two sound float64 algorithms may differ visibly.
MAX_CONDITION = 1e8
MAX_TERMS = 200_000_000
LARGEST_SCORE = 1e9
TRANSFORMS = [kind + axes for kind in ("fft", "ifft", "rfft", "irfft") for axes in ("", "2", "n")] + ["hfft", "ihfft"]


def _sound(matrix: Array) -> Array:
    only_if(np.all(np.linalg.cond(matrix) < MAX_CONDITION))
    return matrix


def _hermitian(matrix: Array) -> Array:
    only_if(np.allclose(matrix, _adjoint(matrix), rtol=1e-6, atol=0))
    return matrix


def _adjoint(matrix: Array) -> Array:
    return np.conj(matrix.swapaxes(-1, -2))


def _added(product: Callable[..., Any]) -> Callable[..., Any]:
    return lambda input, first, second, *, beta=1, alpha=1: beta * input + alpha * product(first, second)


def _solve(matrix: Array, sides: Array, left: bool = True) -> Any:
    if not left:
        return _adjoint(_solve(_adjoint(matrix), _adjoint(sides)))
    are_vectors = sides.ndim == 1 or sides.shape == matrix.shape[:-1]
    return np.linalg.inv(_sound(matrix)) @ (sides[..., None] if are_vectors else sides)


def _solve_triangular(matrix: Array, sides: Array, upper: bool, left: bool = True, unitriangular: bool = False) -> Any:
    triangle = np.triu(matrix, int(unitriangular)) if upper else np.tril(matrix, -int(unitriangular))
    inverse = np.linalg.inv(_sound(triangle + unitriangular * np.eye(matrix.shape[-1])))
    return inverse @ sides if left else sides @ inverse


def _cholesky(input: Array, upper: bool = False) -> Any:
    lower = np.linalg.cholesky(_sound(_hermitian(input)))
    return _adjoint(lower) if upper else lower


def _transform(name: str, input: Array, *args: Any, dim: Any = None, **kwargs: Any) -> Any:
    if dim is not None:
        kwargs["axis" if name.endswith("fft") else "axes"] = dim
    return getattr(np.fft, name)(input, *args, **kwargs)


def _einsum(equation: str, *operands: Any) -> Any:
    return np.einsum(equation, *(operands[0] if isinstance(operands[0], (list, tuple)) else operands), optimize=True)


def _attention(
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: Any = None,
    enable_gqa: bool = False,
) -> Any:
    """Releases differ on a row that is masked whole, and a mask far larger than the scores rounds them away."""
    only_finite(query, key, value)
    only_if(not dropout_p and not (is_causal and attn_mask is not None) and query.size * key.shape[-2] < MAX_TERMS)
    if enable_gqa:
        key, value = (np.repeat(each, query.shape[-3] // each.shape[-3], -3) for each in (key, value))
    scores = query @ _adjoint(key) * (query.shape[-1] ** -0.5 if scale is None else scale)
    mask = np.tri(*scores.shape[-2:]) > 0 if is_causal else np.zeros(1) if attn_mask is None else attn_mask
    scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    is_blind = ~(np.abs(scores.max(-1, keepdims=True)) < LARGEST_SCORE)
    return unless(is_blind, np.exp(log_softmax(scores, -1)) @ value)


def _on_finite(formula: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*args: Any, **kwargs: Any) -> Any:
        result = formula(*args, **kwargs)
        only_finite(result, *(each for each in (*args, *kwargs.values()) if isinstance(each, np.ndarray)))
        return result

    return checked


ON_ANY_INPUT: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("addmm", "addmv", "baddbmm"), _added(np.matmul)),
    "addbmm": _added(lambda first, second: (first @ second).sum(0)),
    "addr": _added(np.outer),
    **dict.fromkeys(("matmul", "mm", "bmm", "mv", "dot"), np.matmul),
    "vdot": lambda input, other: np.vdot(input, other),
    "kron": lambda input, other: np.kron(input, other),
    "einsum": _einsum,
    "trace": lambda input: np.trace(input),
    "linalg.solve": _solve,
    "linalg.solve_triangular": _solve_triangular,
    **dict.fromkeys(("cholesky", "linalg.cholesky"), _cholesky),
    **dict.fromkeys(("pinverse", "linalg.pinv"), lambda input: np.linalg.pinv(_sound(input))),
    **dict.fromkeys(("matrix_power", "linalg.matrix_power"), lambda input, n: np.linalg.matrix_power(_sound(input), n)),
    **dict.fromkeys(("slogdet", "linalg.slogdet"), lambda input: np.linalg.slogdet(_sound(input))[1]),
    **dict.fromkeys(("linalg.eigvalsh", "linalg.eigh"), np.linalg.eigvalsh),
    **dict.fromkeys(
        ("linalg.svdvals", "linalg.svd"), lambda matrix, full_matrices=True: np.linalg.svd(matrix, compute_uv=False)
    ),
    "linalg.norm": lambda matrix, ord=None, dim=None, keepdim=False: np.linalg.norm(matrix, ord, dim),
    "linalg.matrix_norm": lambda matrix, ord="fro", dim=(-2, -1), keepdim=False: np.linalg.norm(matrix, ord, dim),
    **{f"fft.{name}": functools.partial(_transform, name) for name in TRANSFORMS},
}
FORMULAS = {name: _on_finite(formula) for name, formula in ON_ANY_INPUT.items()}
FORMULAS["scaled_dot_product_attention"] = _attention
