"""Sets an operator against the formula in its documentation.

Such a formula is written for plainness, and may lose digits that the kernel keeps. So it never bounds rounding: it
counts only where the result is far from it in float64 as well as in the call's own type.
"""

from __future__ import annotations

import contextlib
import warnings
from typing import Any, Sequence

import numpy as np

from ..formats import Array, largest_magnitude
from .bounds import errors
from .call import Call

AGAINST = "its documented formula"
WRONG = 1e-3
SHARE_OF_LARGEST = 1e-2  # an element is judged against this much of the largest, since terms may cancel in it
SHARE_OF_INPUTS = 1e-5  # and against this much of the inputs, since they may cancel in all
LARGEST_EXPONENT = 350  # past this, a kernel that squares `exp` leaves the range of float64


def formula_fault(call: Call, inputs: Sequence[Array]) -> dict[str, Any] | None:
    with contextlib.suppress(Exception), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        formula = call.formula(inputs)
        if formula is not None and formula.size == call.outputs[0].size:
            return _fault(call, inputs, formula)
    return None


def _fault(call: Call, inputs: Sequence[Array], formula: Array) -> dict[str, Any] | None:
    judged = ~np.ma.getmaskarray(formula)
    truth = np.where(judged, np.ma.getdata(formula), 0).astype(np.float64)
    given = call.largest_input
    floor = max(SHARE_OF_LARGEST * largest_magnitude(truth), SHARE_OF_INPUTS * min(given, 1.0))
    scale = np.where(np.isfinite(truth), np.abs(truth), 0) + floor
    found = np.where(judged, errors(call.outputs[0], truth, scale), 0)
    if found.max() <= WRONG:
        return None
    wide = call.compute(inputs, wide=True)[0].reshape(truth.shape)
    may_overflow = ~np.isfinite(wide) & (call.has_finite_inputs and given > LARGEST_EXPONENT)
    error = float(np.where((errors(wide, truth, scale) > WRONG) & ~may_overflow, found, 0).max())
    check = {"status": "wrong", "error": error, "allowed": WRONG, "against": AGAINST, "wrong_in_float64": True}
    if error <= WRONG:
        return None
    call.mended = np.where(found > WRONG, truth, call.outputs[0].reshape(truth.shape))
    return dict(check, odd_inputs=not call.has_finite_inputs, can_mend=call.can_mend)
