"""What PyTorch's documentation says that each operator computes, in numpy. `audit.formula` says how it is used.

A formula takes the operator's own arguments. It raises for a form that it does not know, and masks the elements on
which it has no opinion.
"""

from __future__ import annotations

from typing import Any, Callable

from . import algebra, indexing, losses, normalisation, pointwise, reductions, resampling

FORMULAS: dict[str, Callable[..., Any]] = {
    name: formula
    for module in (algebra, indexing, losses, normalisation, pointwise, reductions, resampling)
    for name, formula in module.FORMULAS.items()
}
WHOLE_NUMBER_FORMULAS = frozenset(indexing.FORMULAS)
COMPLEX_FORMULAS = frozenset((*algebra.FORMULAS, *indexing.FORMULAS, *pointwise.ON_COMPLEX))
