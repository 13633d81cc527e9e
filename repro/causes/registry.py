"""The causes, in the order in which they are judged.

A cure is not a cause: float64 also changes the kernel, and a synchronous engine also changes what memory holds.
So a cause comes before those whose cure would cure it too, and the first that is shown stands.
"""

from collections.abc import Callable
from typing import Protocol

from repro.causes import (
    backend,
    batching_rule,
    chosen_kernel,
    gemm_mode,
    graph_optimization,
    integer_kernel,
    kernel_bug,
    layout,
    layout_race,
    nondeterminism,
    overflow,
    refused_values,
    rounding,
    separate_weights,
    tf32,
    truncation,
    unfit_cast,
    uninitialized_memory,
    unseeded_rng,
    unsupported_dtype,
    untrue_gradient,
)
from repro.causes.base import Case, Judgement
from repro.verdict import CauseId


class CauseModule(Protocol):
    ID: CauseId
    EXPLANATION: str
    WORKAROUND: str

    @property
    def judge(self) -> Callable[[Case], Judgement]: ...


IN_ORDER: tuple[CauseModule, ...] = (
    unsupported_dtype,
    tf32,
    gemm_mode,
    unseeded_rng,
    uninitialized_memory,
    layout_race,
    nondeterminism,
    overflow,
    rounding,
    graph_optimization,
    backend,
    layout,
    kernel_bug,
    # Second rules for causes above. Their cures change what the script computes, so all else is tried first.
    refused_values,
    truncation,
    unfit_cast,
    chosen_kernel,
    batching_rule,
    integer_kernel,
    untrue_gradient,
    separate_weights,
)
CAUSES = {cause.ID: cause for cause in reversed(IN_ORDER)}
