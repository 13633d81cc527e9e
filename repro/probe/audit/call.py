"""One call of an operator, detached from its framework so that it can be replayed."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ..context import script_lines
from ..formats import FORMATS, Array, largest_magnitude


class Call:
    """An adapter subclasses this. Arrays are copies; a type that numpy lacks is held in float32."""

    is_program = False  # the script's own formula, in which terms may cancel
    has_own_gradient = False  # which is by design not the slope of its result
    constants: Sequence[float] = ()  # its scalar arguments, such as an epsilon
    degree = 2.0  # the highest power of its inputs that it may form
    is_count = False  # its results are sums of ones
    is_structured = False  # it takes symmetric or triangular matrices
    may_differ = False  # float64 may rightly give another result, so agreement counts and disagreement does not
    can_mend = False  # its adapter can go on with `mended` in place of the result
    exact_in_float64 = False  # its float64 kernels take their scalar arguments at full precision

    def __init__(self, operator: str, inputs: list[Array], dtypes: list[str], terms: int = 0) -> None:
        self.operator = operator
        self.line = script_lines()[0]
        self.inputs = inputs
        self.dtypes = dtypes
        self.terms = terms  # the length of the operator's inner sums, where the shapes do not tell
        self.outputs: list[Array] = []
        self.output_dtypes: list[str] = []
        self.requests: list[str | None] = [None] * len(inputs)  # per input: "write", "add" or no gradient
        self.mended: Array | None = None  # the first output as a reference has it, where that found a fault
        self.head: Array | None = None  # the gradient that reached the first output, if it was seen

    @property
    def float_inputs(self) -> list[int]:
        return [index for index, dtype in enumerate(self.dtypes) if dtype in FORMATS]

    @property
    def has_finite_inputs(self) -> bool:
        return all(np.isfinite(self.inputs[index]).all() for index in self.float_inputs)

    @property
    def largest_input(self) -> float:
        return max((largest_magnitude(self.inputs[index]) for index in self.float_inputs), default=0.0)

    @property
    def working_type(self) -> str:
        """The narrowest float type that the call reads or writes."""
        names = [name for name in self.dtypes + self.output_dtypes[:1] if name in FORMATS]
        return max(names, key=lambda name: FORMATS[name].roundoff, default="float64")

    def along(self, index: int, direction: Array) -> Array:
        """The part of a change to an input that keeps it a valid input."""
        values = self.inputs[index]
        if not self.is_structured or values.ndim < 2 or values.shape[-1] != values.shape[-2]:
            return direction
        if np.allclose(values, values.swapaxes(-1, -2)) and np.triu(values, 1).any():
            return np.asarray((direction + direction.swapaxes(-1, -2)) / 2)
        return np.asarray(direction * (values != 0))

    def compute(self, inputs: Sequence[Array], wide: bool) -> list[Array]:
        """Run the framework's operator again: in float64 if `wide`, else in the call's own types. May raise."""
        raise NotImplementedError

    def compute_in_bfloat16(self) -> Array | None:
        """The first output with bfloat16 in place of float16; None where the framework has no such type. May raise."""
        return None

    def reference(self, inputs: Sequence[Array]) -> Array | None:
        """The first output from float64 inputs, by code that is not the framework's; None if there is none."""
        return None

    def formula(self, inputs: Sequence[Array]) -> Array | None:
        """As `reference`, but good only to a few digits, and masked where it has no opinion. May raise."""
        return None

    def gradients(self, head: Array, requests: Sequence[str | None], start: Sequence[Array], wide: bool) -> list[Array]:
        """Run the backward pass into buffers that hold `start`, and return the buffers. May raise."""
        raise NotImplementedError


def widened(call: Call) -> list[Array]:
    return [
        values.astype(np.float64) if index in call.float_inputs else values for index, values in enumerate(call.inputs)
    ]
