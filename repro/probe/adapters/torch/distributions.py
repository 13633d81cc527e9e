"""`torch.distributions` is Python over operators that can each be right while the formula is wrong.

So what the script asks of a distribution of one number is set against that distribution's own density, in float64.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import sys
from collections import Counter
from typing import Any, Callable

import torch
from torch import distributions

from ...audit.auditor import Auditor
from ...audit.call import Call
from ...context import script_lines
from .modes import Modes
from .operators import is_dense, map_values, type_name

AGAINST = "its own `log_prob`"
WRONG = 1e-2
CLAMPED = 1e-6
MAX_MEMBERS = 64  # of a batch
MAX_CHECKS = 4  # of one question to one family on one line
STEPS = 20_001
COMPLETE = 1e-4  # how near 1 the density must add up for the grid to be trusted
DIVERGENCE = "kl_divergence"
MOMENTS = ("mean", "variance", "stddev")


class Density:
    """On a grid that covers the support, one column for each member of the batch."""

    def __init__(self, distribution: Any) -> None:
        support, shape = distribution.support, (-1, *[1] * len(distribution.batch_shape))
        if support.is_discrete:
            self.points = torch.arange(STEPS, dtype=torch.float64).reshape(shape).expand(-1, *distribution.batch_shape)
            widths = torch.ones(())
        else:
            # Dense near zero and sparse far out, then mapped into the support.
            free = torch.linspace(-5.5, 5.5, STEPS, dtype=torch.float64).sinh().reshape(shape)
            edges = distributions.biject_to(support)(free.expand(-1, *distribution.batch_shape))
            self.points, widths = (edges[1:] + edges[:-1]) / 2, edges.diff(dim=0).abs()
        inside = support.check(self.points) & (widths > 0)
        self.logs = torch.where(inside, distribution.log_prob(self.points), -torch.inf).nan_to_num(-torch.inf)
        self.masses = torch.where(inside, self.logs.exp() * widths, 0.0)
        self.is_complete = (self.masses.sum(0) - 1).abs() < COMPLETE

    def expected(self, values: Any) -> Any:
        """NaN where the sum has not settled: some mass is off the grid, or the ends still weigh."""
        terms = torch.where(self.masses > 0, self.masses * values, 0.0)
        ends = terms[: STEPS // 100].abs().sum(0) * (self.points[0] != 0) + terms[-STEPS // 100 :].abs().sum(0)
        return torch.where(self.is_complete & (ends <= COMPLETE * terms.abs().sum(0)), terms.sum(0), torch.nan)


def _error_of_mode(distribution: Any, got: Any) -> Any:
    """A NaN is the documented answer where there is no single peak, so it is wrong only beside a clear one."""
    density = Density(distribution)
    peak = density.logs.amax(0)
    support = distribution.support
    # The bulk, since a density may be unbounded at an edge, and is not to be trusted there.
    passed = density.masses.cumsum(0)
    ends = [density.logs.gather(0, (passed > share).int().argmax(0, True))[0] for share in (COMPLETE, 1 - 2 * COMPLETE)]
    bulk_peak = density.logs.masked_fill((passed < COMPLETE) | (passed > 1 - 2 * COMPLETE), -torch.inf).amax(0)
    has_clear_peak = density.is_complete & (bulk_peak > torch.maximum(*ends) + 1) & (not support.is_discrete)
    lower, upper = getattr(support, "lower_bound", -torch.inf), getattr(support, "upper_bound", torch.inf)
    is_outside = (got < lower) | (got > upper)
    shortfall = (peak - distribution.log_prob(got)).nan_to_num(0.0, 0.0, 0.0).clamp(0, 1)
    is_on_edge = (got == lower) | (got == upper)
    return torch.where(got.isnan(), has_clear_peak * 1.0, torch.where(is_outside, 1.0, shortfall * ~is_on_edge))


def _error_of(asked: list[Any], name: str, got: Any) -> Any:
    """Zero where there is no opinion."""
    if name == "mode":
        return _error_of_mode(asked[0], got)
    density = Density(asked[0].expand(got.shape) if name == DIVERGENCE else asked[0])
    mean = density.expected(density.points)
    variance = density.expected((density.points - mean) ** 2)
    ratios = density.logs - asked[-1].log_prob(density.points)
    ratios = ratios.where(asked[-1].support.check(density.points), torch.inf)
    truth, scale = {
        DIVERGENCE: (density.expected(ratios), density.expected(ratios.abs()) + WRONG),
        "mean": (mean, density.expected(density.points.abs())),
        "variance": (variance, variance),
        "stddev": (variance.sqrt(), variance.sqrt()),
        "entropy": (density.expected(-density.logs), density.expected(density.logs.abs()) + 1),
    }[name]
    error = ((got - truth).abs() / scale).nan_to_num(torch.inf, torch.inf)
    # `log_prob` keeps a probability away from 0, and far tails underflow, so it cannot tell a true zero or inf.
    is_judged = truth.isfinite() & (scale > CLAMPED) & ~((got == torch.inf) & (name == DIVERGENCE))
    return torch.where(is_judged, error, 0.0)


def _in_float64(value: Any) -> Any:
    if isinstance(value, (distributions.Distribution, distributions.Transform)):
        value = copy.copy(value)
        vars(value).update({key: _in_float64(each) for key, each in vars(value).items() if key != "_inv"})
        vars(value)["_validate_args"] = False
    if isinstance(value, list):
        return list(map(_in_float64, value))
    return map_values(value, lambda each: each.detach().double() if each.is_floating_point() else each)


class Distributions:
    """Only faults are recorded, since each operator has a check of its own."""

    def __init__(self, auditor: Auditor, modes: Modes) -> None:
        self._auditor, self._modes = auditor, modes
        self._counts: Counter[tuple[str, int]] = Counter()
        put = modes.patches.put
        for family in vars(distributions).values():
            if isinstance(family, type) and issubclass(family, distributions.Distribution):
                own = vars(family)
                members = {name: own[name] for name in (*MOMENTS, "mode") if isinstance(own.get(name), property)}
                put(family, **{name: property(self._checking(name, each.fget)) for name, each in members.items()})
                if "entropy" in own:
                    put(family, entropy=self._checking("entropy", own["entropy"]))
        for owner in (distributions, distributions.kl):
            put(owner, kl_divergence=self._checking(DIVERGENCE, owner.kl_divergence))

    def _checking(self, name: str, answer: Any) -> Callable[..., Any]:
        @functools.wraps(answer)
        def checked(*given: Any, **named: Any) -> Any:
            result, asked = answer(*given, **named), [*given, *named.values()]
            by_script = sys._getframe(1).f_globals.get("__name__") == "__main__"
            if by_script and all(type(each).__module__.startswith("torch.") for each in asked):
                title = name if name == DIVERGENCE else f"{type(asked[0]).__name__}.{name}"
                self._counts[title, script_lines()[0]] += 1
                if self._counts[title, script_lines()[0]] <= MAX_CHECKS:
                    with contextlib.suppress(Exception), self._modes.unhooked(), torch.no_grad():
                        self._check(title, answer, asked, result)
            return result

        return checked

    def _check(self, title: str, answer: Any, asked: list[Any], result: Any) -> None:
        if asked[0].event_shape or not is_dense(result) or result.numel() > MAX_MEMBERS or _is_stale(asked[0]):
            return
        name, wide = title.rpartition(".")[2], _in_float64(asked)
        error, again = _error_of(wide, name, result.double()), answer(*wide).double()
        # A mode may be a power of a negative number, which a last bit turns into NaN.
        error = torch.where(again.isnan() & (name == "mode"), error, error.minimum(_error_of(wide, name, again)))
        if error.max() > WRONG:
            check = {"error": float(error.max()), "allowed": WRONG, "against": AGAINST, "wrong_in_float64": True}
            self._auditor.record(Call(title, [], [type_name(result)]), "forward", dict(check, status="wrong"))


def _is_stale(distribution: Any) -> bool:
    """It keeps `probs` beside `logits`, and an optimiser's step changes only one of them."""
    held = vars(distribution)
    return "probs" in held and "logits" in held and any(held[name]._version for name in ("probs", "logits"))
