"""Checks an operator's result against float64, or against numpy where the framework's float64 may be wrong too."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Callable, Sequence

import numpy as np

from ..formats import FORMATS, Array, largest_magnitude
from .bounds import allowed_error, error_scale, errors, is_residue, lost_beside_one, replay_gives, sequential_sums
from .call import Call, widened
from .conditioning import loses_alike_in_float64, spread_over_last_bits
from .formula import formula_fault
from .ranges import fits_when_scaled, left_range
from .special import reference_name

# float64 kernels take their scalar arguments as float32.
WIDE_KERNEL_SLACK = 1e-6
TIGHT_FLOAT64_BOUND = 5e-12
MAX_INPUTS_MOVED_ALONE = 4
MAX_DIRECTIONS = 6
EDGE_ROUNDOFFS = 16
FILL_VALUE = 1e8
MATRIX_FUNCTIONS = re.compile(r"(?:^|\.)(?:cond|inv|inverse|solve|logdet|slogdet)$")


def check_forward(call: Call) -> dict[str, Any]:
    inputs = widened(call)
    independent = call.reference(inputs)
    return (formula_fault(call, inputs) if independent is None else None) or _check_bounds(call, inputs, independent)


def _check_bounds(call: Call, inputs: list[Array], independent: Array | None) -> dict[str, Any]:
    wide = None
    with contextlib.suppress(Exception):
        wide = call.compute(inputs, wide=True)[0].astype(np.float64)
    got = call.outputs[0]
    if independent is not None and independent.size != got.size:
        independent = None
    truth = wide if independent is None else independent.astype(np.float64).reshape(got.shape)
    if truth is None or truth.size != got.size:
        return {"status": "range", "result_fits": True} if fits_when_scaled(call) else {"status": "unchecked"}

    def exact(values: Sequence[Array]) -> Array:
        result = None if independent is None else call.reference(values)  # moved values may leave its domain
        result = call.compute(values, wide=True)[0] if result is None else result
        return np.asarray(result, dtype=np.float64).reshape(got.shape)

    dtype = call.working_type
    scale = error_scale(exact, inputs, call.float_inputs, truth) + FORMATS[dtype].smallest_normal
    terms = call.terms or (1 if np.ndim(scale) else _longest_sum(call))
    allowed = allowed_error(dtype, terms)
    if dtype == "float64":
        tight = independent is not None and call.exact_in_float64
        allowed = TIGHT_FLOAT64_BOUND + terms * FORMATS[dtype].roundoff if tight else max(allowed, WIDE_KERNEL_SLACK)
    scale = _widest_scale(call, inputs, exact, truth, scale, allowed)
    found = errors(got, truth, scale)
    against = "float64" if independent is None else reference_name(call.operator)
    check = {"error": float(found.max()), "allowed": allowed, "against": against}
    if found.max() <= allowed:
        status = _benign_status(call, truth)
        check["lost_share"] = float(_lost_to_zero(call, truth).mean()) if status == "underflow" else 0.0
        return dict(check, status=status, past_edge=status == "not-finite" and _is_just_past_edge(call, exact))
    if call.may_differ:
        return {"status": "unchecked"}
    check["odd_inputs"] = not call.has_finite_inputs
    check["overall"] = float(errors(got, truth, float(np.max(scale))).max())
    if independent is not None and wide is not None and errors(wide, truth, scale).max() > allowed:
        call.mended = np.where(found > allowed, truth, got)
        return dict(check, status="wrong", wrong_in_float64=True, can_mend=call.can_mend)
    return dict(check, **_narrow_fault(call, truth, exact, int(found.argmax()), independent is None))


def _widest_scale(
    call: Call, inputs: list[Array], exact: Any, truth: Array, scale: Array | float, allowed: float
) -> Array | float:
    """Before a result is called wrong, other ways are tried in which it may be sensitive to its inputs."""
    got = call.outputs[0]
    found = errors(got, truth, scale)
    if found.max() > allowed and 1 < len(call.float_inputs) <= MAX_INPUTS_MOVED_ALONE and np.ndim(scale):
        # Moved together, two inputs can cancel in one element, and so hide how sensitive it is.
        for index in call.float_inputs:
            scale = np.maximum(scale, _scale_by_element(exact, inputs, index, truth))
        found = errors(got, truth, scale)
    # So can the few large terms of a short sum, in any one direction.
    for seed in range(1, MAX_DIRECTIONS) if not np.ndim(scale) else ():
        if allowed < found.max() < np.inf:
            scale = max(scale, error_scale(exact, inputs, call.float_inputs, truth, seed))
            found = errors(got, truth, scale)
    if found.max() > allowed and MATRIX_FUNCTIONS.search(call.operator) and call.working_type != "float64":
        scale = np.maximum(scale, spread_over_last_bits(call, inputs, exact, truth) / allowed)
    return scale


def _narrow_fault(call: Call, truth: Array, exact: Any, worst: int, is_own_truth: bool) -> dict[str, Any]:
    """Why a result is out of bounds in its own type only."""
    got, dtype = call.outputs[0], call.working_type
    if left_range(call, truth, exact):
        return {"status": "range", "result_fits": largest_magnitude(truth) <= FORMATS[dtype].largest}
    program = (call.is_program and is_own_truth) or lost_beside_one(got, truth, dtype, call.largest_input)
    program = program or loses_alike_in_float64(call, widened(call), truth)
    residue = is_residue(got, truth, dtype, call.largest_input)
    stalled = any(rule(call, truth, worst) for rule in (_stalled, _divisor_stalled, _count_stalled))
    return {"status": "stalled" if stalled else "wrong", "program": program or residue, "residue": residue}


def _scale_by_element(exact: Any, inputs: Sequence[Array], index: int, truth: Array) -> Array | float:
    scale = error_scale(exact, inputs, [index], truth)
    return scale if np.ndim(scale) else 0.0


def _longest_sum(call: Call) -> int:
    return max(max(values.size // call.outputs[0].size, *values.shape, 1) for values in call.inputs or call.outputs)


def _benign_status(call: Call, truth: Array) -> str:
    """Right by the rules of floating point, and still worth naming: the first NaN, or a value lost to zero."""
    got = call.outputs[0]
    if not np.isfinite(got).all() and call.has_finite_inputs:
        return "not-finite"
    return "underflow" if call.output_dtypes[0] in FORMATS and _lost_to_zero(call, truth).any() else "ok"


def _lost_to_zero(call: Call, truth: Array) -> Array:
    is_tiny = (truth != 0) & (np.abs(truth) < FORMATS[call.working_type].smallest_normal)
    return np.asarray((call.outputs[0] == 0) & is_tiny)


def _is_just_past_edge(call: Call, exact: Callable[[Sequence[Array]], Array]) -> bool:
    """Each NaN comes from an input that is a few roundoffs outside the domain, as a cosine of 1.0000001 is.

    At an edge of zero, the roundoffs are those of the largest element, unless that is as large as a fill value.
    """
    if len(call.inputs) != 1 or not np.isnan(call.outputs[0]).any():
        return False
    step = EDGE_ROUNDOFFS * FORMATS[call.working_type].roundoff
    values = widened(call)[0]
    moved = (values * (1 - step), values * (1 + step), values + step * min(largest_magnitude(values), FILL_VALUE))
    return any(not np.isnan(exact([each])).any() for each in moved)


def _stalled(call: Call, truth: Array, worst: int) -> bool:
    """The gradient of one output names the terms of its sum, whatever the operator is."""
    head = np.zeros(truth.shape)
    head.flat[worst] = 1
    got, wanted = float(call.outputs[0].flat[worst]), float(truth.flat[worst])
    parts = []
    for index in call.float_inputs:
        requests = ["write" if each == index else None for each in range(len(call.inputs))]
        with contextlib.suppress(Exception):
            weights = call.gradients(head, requests, [np.zeros(each.shape) for each in call.inputs], wide=True)[index]
            parts.append((weights.ravel(), call.inputs[index].astype(np.float64).ravel()))
    # A scatter adds one input's terms to what another holds.
    together = [tuple(map(np.concatenate, zip(*parts)))] if len(parts) > 1 else []
    return any(replay_gives(got, wanted, weights, values, call.working_type) for weights, values in parts + together)


def _count_stalled(call: Call, truth: Array, worst: int) -> bool:
    """Adding 1 stops at a power of two, once in each thread. A count has no gradient that would name its terms."""
    ceiling = 2.0 ** (FORMATS[call.working_type].fraction_bits + 1)
    got, wanted = float(call.outputs[0].flat[worst]), float(truth.flat[worst])
    return call.is_count and wanted > got >= ceiling and got % ceiling == 0


def _divisor_stalled(call: Call, truth: Array, worst: int) -> bool:
    """Results that add up to 1, as a softmax's do, are terms over their sum. The largest term is 1."""
    place: tuple[Any, ...] = np.unravel_index(worst, truth.shape)
    got, wanted = float(call.outputs[0].flat[worst]), float(truth.flat[worst])
    for axis in range(truth.ndim if np.isfinite(got) else 0):
        shares = truth[(*place[:axis], slice(None), *place[axis + 1 :])]
        if shares.min() >= 0 and np.isclose(shares.sum(), 1):
            totals = sequential_sums(shares / shares.max(), call.working_type)
            if any(abs(wanted / shares.max() / total - got) <= 0.05 * abs(got - wanted) for total in totals):
                return True
    return False
