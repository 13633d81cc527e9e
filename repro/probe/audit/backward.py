"""Checks an operator's gradients against finite differences, and that it honours "write" and "add"."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from ..formats import FORMATS, Array, largest_magnitude
from .bounds import RESIDUE_SLACK, allowed_error, errors, lost_beside_one, replay_gives
from .call import Call, widened

STEP = 1e-6
# Finite differences and a right gradient agree far better than this; a wrong gradient seldom does.
SLOPE_TOLERANCE = 1e-3
# Only a buffer that is ignored, scaled or kept whole counts: what it holds also changes the rounding.
BUFFER_ERROR = 0.25
BUFFER_RULE = "the sum of the old and the new gradient"
STALLS_FROM = 256  # terms


def check_backward(call: Call) -> dict[str, Any]:
    random = np.random.RandomState(0)
    head = np.asarray(random.uniform(0.5, 1.5, call.outputs[0].shape)) if call.head is None else call.head
    if not all(np.isfinite(values).all() for values in [head, call.outputs[0]]):
        return {"status": "ok"}
    zeros = [np.zeros(values.shape) for values in call.inputs]
    writes = [request and "write" for request in call.requests]
    got = call.gradients(head, writes, zeros, wide=False)
    # Every gradient is asked for here, since leaving one out is what sets some faults off.
    every = ["write" if index in call.float_inputs else None for index in range(len(call.inputs))]
    wide = None
    for requests in (every, writes):
        with contextlib.suppress(Exception):
            wide = wide or call.gradients(head, requests, zeros, wide=True)
    wanted = [index for index, request in enumerate(call.requests) if request]
    if wide is None or call.has_own_gradient:
        nothing_found = {"status": "ok" if call.has_own_gradient else "unchecked", "against": BUFFER_RULE}
        return next(iter(_check_buffers(call, head, got, wide, wanted)), nothing_found)

    # A gradient that cancels is only as exact as its terms, whose size a head with scrambled signs shows.
    floor = largest_magnitude(head) * min(1.0, max(largest_magnitude(wide[index]) for index in wanted) or 1.0)
    floors = dict.fromkeys(wanted, floor)
    with contextlib.suppress(Exception):
        scrambled = call.gradients(np.asarray(head * random.choice([-1, 1], head.shape)), writes, zeros, wide=True)
        floors = {index: max(floor, largest_magnitude(scrambled[index])) for index in wanted}
    checks = [_check_gradient(call, index, head, got[index], wide[index], floors[index]) for index in wanted]
    checks += _check_buffers(call, head, got, wide, wanted)
    return max(
        checks, key=lambda check: (check["status"] not in ("ok", "underflow"), check["status"] != "ok", check["error"])
    )


def _check_gradient(call: Call, index: int, head: Array, got: Array, wide: Array, floor: float) -> dict[str, Any]:
    # Twice, since a gradient carries the rounding of the forward pass as well as its own.
    allowed = max(2 * allowed_error(call.working_type, max(call.terms, head.size)), 1e-6)
    direction = call.along(index, np.asarray(np.random.RandomState(1).uniform(-1, 1, wide.shape)))
    slope = _slope(call, index, head, direction)
    if not np.isfinite(wide).all():
        status = "not-finite" if slope is None else "wrong"
        about = {"against": "finite differences", "wrong_in_float64": True}
        return dict(about, status=status, error=float("inf") if slope is not None else 0.0, allowed=allowed)
    if slope is not None:
        spread = max(float(np.linalg.norm(wide.ravel())), abs(slope), floor * SLOPE_TOLERANCE, 1e-300)
        if abs((wide * direction).sum() - slope) > SLOPE_TOLERANCE * spread:
            error = float(abs((got * direction).sum() - slope) / spread)
            limit = max(allowed, SLOPE_TOLERANCE)
            if _shrinks_with_the_type(call, error * spread, abs((wide * direction).sum() - slope)):
                about = {"against": "finite differences", "program": True, "residue": True}
                return dict(about, status="wrong", error=error, allowed=limit)
            status = "ok" if error <= limit else "wrong"
            return {
                "status": status,
                "error": error,
                "allowed": limit,
                "against": "finite differences",
                "wrong_in_float64": True,
            }
    found = errors(got, wide, max(largest_magnitude(wide), floor) + FORMATS[call.working_type].smallest_normal)
    against = "float64" if slope is None else "finite differences"
    check = {"error": float(found.max()), "allowed": allowed, "against": against}
    if found.max() <= allowed:
        return dict(check, status="underflow" if wide.any() and not got.any() else "ok")
    if largest_magnitude(wide) > FORMATS[call.working_type].largest or _lost_a_square(call, index, got):
        return dict(check, status="range")
    check["program"] = lost_beside_one(got, wide, call.working_type, largest_magnitude(head))
    return dict(check, status="stalled" if _stalled(call, index, head, got, wide, int(found.argmax())) else "wrong")


def _shrinks_with_the_type(call: Call, narrow_error: float, wide_error: float) -> bool:
    """Terms that should cancel leave their own rounding. In float64 that is smaller by as much as the roundoff is."""
    expected = narrow_error * FORMATS["float64"].roundoff / FORMATS[call.working_type].roundoff
    return call.working_type != "float64" and expected / RESIDUE_SLACK < wide_error < expected * RESIDUE_SLACK


def _lost_a_square(call: Call, index: int, got: Array) -> bool:
    """The gradient is NaN or inf only at elements whose squares do not fit the type."""
    limits, sizes = FORMATS[call.working_type], np.abs(call.inputs[index].astype(np.float64)).reshape(got.shape)
    is_extreme = ((sizes < limits.smallest_normal**0.5) | (sizes > limits.largest**0.5))[~np.isfinite(got)]
    return bool(is_extreme.size and is_extreme.all() and sizes[~np.isfinite(got)].any())


def _moved(call: Call, index: int, change: Array) -> Array:
    inputs = widened(call)
    inputs[index] = inputs[index] + change
    return call.compute(inputs, wide=True)[0].astype(np.float64)


def _slope(call: Call, index: int, head: Array, direction: Array) -> float | None:
    """Along one direction; None at a kink or a step, where the two sides disagree and any answer is allowed."""
    step = STEP * (largest_magnitude(call.inputs[index]) or 1.0)
    here, ahead, behind = (_moved(call, index, direction * step * sign) for sign in (0, 1, -1))
    forward, backward = (ahead - here) * head / step, (here - behind) * head / step
    disagreement = np.abs(forward - backward).sum()
    if not np.isfinite(disagreement) or disagreement > 0.1 * SLOPE_TOLERANCE * np.abs(forward + backward).sum():
        return None
    # A step with its middle value here, as `sign` has at zero, looks the same from both sides.
    nearer = (_moved(call, index, direction * step / 4) - here) * head / (step / 4)
    return None if np.abs(nearer - forward).sum() > np.abs(forward).sum() else float((forward + backward).sum() / 2)


def _stalled(call: Call, index: int, head: Array, got: Array, wide: Array, worst: int) -> bool:
    """Moving one input element shows which incoming gradients are summed into its own."""
    change = np.zeros(wide.shape)
    change.flat[worst] = STEP
    weights = (_moved(call, index, change) - _moved(call, index, change * 0)) / STEP
    return replay_gives(
        float(got.flat[worst]), float(wide.flat[worst]), weights, head.astype(np.float64), call.working_type
    )


def _buffer_errors(call: Call, head: Array, clean: list[Array], wanted: list[int], wide: bool) -> dict[int, float]:
    """Run again into dirty buffers: "write" must ignore what they hold, and "add" must add to it."""
    sizes = [largest_magnitude(values) or 1.0 for values in clean]
    start = [np.full(values.shape, size) for values, size in zip(clean, sizes)]
    again = call.gradients(head, call.requests, start, wide)
    added = {index: start[index] * (call.requests[index] == "add") for index in wanted}
    return {index: float(errors(again[index], clean[index] + added[index], sizes[index]).max()) for index in wanted}


def _check_buffers(
    call: Call, head: Array, got: list[Array], wide: list[Array] | None, wanted: list[int]
) -> list[dict[str, Any]]:
    checks = []
    for index, error in _buffer_errors(call, head, got, wanted, wide=False).items():
        adds = call.requests[index] == "add"
        may_stall = adds and call.working_type in ("float16", "bfloat16") and head.size > STALLS_FROM
        if error > BUFFER_ERROR and not may_stall:
            check = {
                "status": "wrong" if adds else "unwritten",
                "against": BUFFER_RULE,
                # The rule holds in any type, so an operator with no float64 kernel has no excuse.
                "wrong_in_float64": wide is None
                or _buffer_errors(call, head, wide, wanted, wide=True)[index] > BUFFER_ERROR,
            }
            checks.append(dict(check, error=error, allowed=allowed_error(call.working_type, head.size)))
    return checks
