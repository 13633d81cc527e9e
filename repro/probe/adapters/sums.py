"""Finds which input elements an operator adds up, where the framework has no autograd to ask."""

from __future__ import annotations

import itertools
from typing import Iterator, Sequence

import numpy as np

from ..audit.call import Call, widened
from ..formats import Array

MAX_RANK = 6


class SummingCall(Call):
    """Its gradients are those of the sum, mean, running sum or matrix product that gives its result."""

    def gradients(self, head: Array, requests: Sequence[str | None], start: Sequence[Array], wide: bool) -> list[Array]:
        inputs = widened(self)
        exact = self.reference(inputs)  # the framework may have no float64 kernel
        exact = self.compute(inputs, wide=True)[0] if exact is None else exact
        wanted = float((exact.reshape(head.shape) * head).sum())
        index = list(requests).index("write")
        others = [inputs[each] for each in self.float_inputs if each != index]
        for weights in _candidates(inputs[index].shape, others, head):
            if np.isclose((weights * inputs[index]).sum(), wanted, rtol=1e-6, atol=0):
                return [weights if each == index else buffer for each, buffer in enumerate(start)]
        raise ValueError(f"{self.operator} is not a sum")


def _candidates(shape: tuple[int, ...], others: list[Array], head: Array) -> Iterator[Array]:
    if len(shape) > MAX_RANK:
        return
    for count in range(len(shape), 0, -1):
        for axes in itertools.combinations(range(len(shape)), count):
            kept = [1 if axis in axes else length for axis, length in enumerate(shape)]
            if np.prod(kept) == head.size:
                weights = np.broadcast_to(head.reshape(kept), shape)
                yield weights
                yield weights * (head.size / weights.size)
                yield from (weights * other for other in others if other.shape == shape)
    if head.size == np.prod(shape):
        for axis in range(len(shape)):
            yield np.flip(np.cumsum(np.flip(head.reshape(shape), axis), axis), axis)
    for other in others:
        yield from _product_weights(shape, other, head)


def _product_weights(shape: tuple[int, ...], other: Array, head: Array) -> Iterator[Array]:
    if not shape or other.ndim not in (1, 2):
        return
    matrix = other.reshape(len(other), -1)
    for right in (matrix, matrix.T):
        if right.shape[0] == shape[-1] and np.prod(shape[:-1]) * right.shape[1] == head.size:
            yield (head.reshape(-1, right.shape[1]) @ right.T).reshape(shape)
