"""Checks forward-mode and higher derivatives of one operator against finite differences, in float64."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from ..formats import Array, largest_magnitude

FORWARD, REVERSE = "forward", "reverse"
ORDINALS = ("derivative", "second derivative", "third derivative")
DIRECTIONS = 3
STEP = 1e-6
TOLERANCE = 1e-3
NOISE = 1e-13  # of a sum's terms, which a difference quotient divides by the step
Scalar = Callable[..., Any]
Along = Callable[[int, Any], Any]  # keeps the part of a direction in which an input may move


class Calculus(NamedTuple):
    """A framework's own differentiation."""

    tensor: Callable[[Array], Any]
    tangent: Callable[[Scalar, Sequence[Any], Sequence[Any]], Any]
    gradients: Callable[[Scalar, Sequence[Any]], Sequence[Any]]

    def along(self, function: Scalar, direction: Sequence[Any], mode: str) -> Scalar:
        def reverse(*inputs: Any) -> Any:
            return sum((gradient * each).sum() for gradient, each in zip(self.gradients(function, inputs), direction))

        return reverse if mode == REVERSE else lambda *inputs: self.tangent(function, inputs, direction)


def check_derivatives(
    calculus: Calculus, function: Callable[..., Any], point: Sequence[Any], modes: Sequence[str], along: Along
) -> dict[str, Any]:
    """An error can cancel along one direction, so the worst of a few stands."""
    first, again = (np.nan_to_num(np.asarray(function(*point))) for _ in range(2))
    if not np.array_equal(first, again):  # it draws random numbers
        return {"status": "ok"}
    checks = [_check_orders(calculus, function, point, modes, along, seed) for seed in range(DIRECTIONS)]
    return max(checks, key=lambda check: (check["status"] != "ok", check.get("error", 0)))


def _check_orders(
    calculus: Calculus,
    function: Callable[..., Any],
    point: Sequence[Any],
    modes: Sequence[str],
    along: Along,
    seed: int,
) -> dict[str, Any]:
    """Each order is set against the slope of the order below it."""
    random = np.random.RandomState(seed)

    def drawn(like: Any, low: float) -> Any:
        return np.asarray(random.uniform(low, 1, tuple(like.shape)))

    result = function(*point)
    head = calculus.tensor(drawn(result, 0.5))
    terms = float(abs(result * head).sum())
    size = max(largest_magnitude(np.asarray(each)) for each in point) or 1.0
    step = STEP * max(min(size, 1.0), size * 1e-3)
    check: dict[str, Any] = {"status": "ok"}

    def weighted(*inputs: Any) -> Any:
        return (function(*inputs) * head).sum()

    lower: Scalar = weighted
    for order, mode in enumerate(modes[: len(ORDINALS)]):
        direction = [calculus.tensor(along(nth, drawn(each, -1))) for nth, each in enumerate(point)]
        higher = calculus.along(lower, direction, mode)
        got = float(higher(*point))
        slope, doubt = _slope(lower, point, direction, step)
        spread = max(abs(slope), abs(got) if np.isfinite(got) else 0, 1e-300)
        noise = NOISE * terms / step
        if not np.isfinite(got) and not _is_smooth(lower, point, direction, step, doubt, noise):
            return check
        doubt += noise
        if not doubt < 0.1 * spread:  # a kink, a step or a flat: any answer is allowed
            if not abs(got) <= 10 * doubt:
                return check
            lower = higher  # at the top of a hill, the next order still has a right answer
            continue
        error = abs(got - slope) / spread if np.isfinite(got) else float("inf")
        allowed = TOLERANCE + 10 * doubt / spread
        name = f"{'-over-'.join(reversed(modes[: order + 1]))}-mode {ORDINALS[order]}"
        check = {"error": error, "allowed": allowed, "against": "finite differences", "derivative": name}
        if error > allowed:
            return dict(check, status="wrong", wrong_in_float64=True)
        check["status"], lower, terms = "ok", higher, terms + abs(got)
    return check


def _is_smooth(
    function: Scalar, point: Sequence[Any], direction: Sequence[Any], step: float, doubt: float, noise: float
) -> bool:
    """One kink among many elements is a small doubt, yet makes the whole sum NaN. Over a shorter step that doubt
    stays about the same, where a curve's shrinks and noise grows.
    """
    return doubt <= noise or not doubt / 2 < _slope(function, point, direction, step / 8)[1] < 4 * doubt


def _slope(function: Scalar, point: Sequence[Any], direction: Sequence[Any], step: float) -> tuple[float, float]:
    """The central difference, and how far those to either side and over a shorter step are from it."""
    behind, near_behind, here, near_ahead, ahead = (
        float(function(*(each + by * step * way for each, way in zip(point, direction))))
        for by in (-1, -0.25, 0, 0.25, 1)
    )
    slope = (ahead - behind) / (2 * step)
    return slope, abs((ahead - here) / step - slope) + abs((near_ahead - near_behind) / (0.5 * step) - slope)
