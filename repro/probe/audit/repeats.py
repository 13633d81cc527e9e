"""Checks that an operator gives the same bits each time it is run on the same inputs."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ..formats import Array
from .call import Call

REPEATS = 12


def _compare(run: Callable[[], list[Array]]) -> dict[str, Any]:
    first = [values.tobytes() for values in run()]
    varies = any([values.tobytes() for values in run()] != first for _ in range(REPEATS))
    return {"status": "varies" if varies else "ok", "against": "itself"}


def check_repeatable(call: Call) -> dict[str, Any]:
    return _compare(lambda: call.compute(call.inputs, wide=False)[:1])


def check_gradients_repeatable(call: Call) -> dict[str, Any]:
    head = np.asarray(np.random.RandomState(0).uniform(0.5, 1.5, call.outputs[0].shape))
    zeros = [np.zeros(values.shape) for values in call.inputs]
    return _compare(lambda: call.gradients(head, call.requests, zeros, wide=False))
