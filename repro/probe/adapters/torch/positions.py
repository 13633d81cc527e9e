"""A pointwise kernel runs whole vectors in one loop and the rest in another. The two may differ on NaN and inf."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Sequence

import numpy as np
import torch

from ...formats import Array
from .operators import is_float, to_numpy

LENGTH = 129  # leaves one element over for any vector width
MAX_VALUES = 3
_differentiate = torch.autograd.grad

Run = Callable[[Sequence[Any]], Any]


def faults_by_position(
    tensors: Sequence[Any], run: Run, requests: Sequence[str | None]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with its phase. The call is made again on a row of copies of one odd element."""
    flat = [each.reshape(-1) for each in torch.broadcast_tensors(*tensors)]
    if not _is_pointwise(flat, run):
        return
    odd = torch.stack([~each.isfinite() for each in flat]).any(0).nonzero().ravel()
    places = {repr([each[at].item() for each in flat]): at for at in odd[:LENGTH].tolist()}
    for at in list(places.values())[:MAX_VALUES]:
        row = [each[at].repeat(LENGTH).requires_grad_(bool(wanted)) for each, wanted in zip(flat, requests)]
        leaves = [each for each in row if each.requires_grad]
        with torch.enable_grad():
            result = run([each.clone() for each in row])
        gradients = _differentiate(result, leaves, torch.ones_like(result)) if leaves else ()
        for phase, values in (("forward", result), *(("backward", each) for each in gradients)):
            first, last = to_numpy(values)[[0, -1]]
            if not np.allclose(first, last, rtol=0.1, atol=0.01, equal_nan=True):
                yield phase, _fault(first, last)


def _is_pointwise(flat: Sequence[Any], run: Run) -> bool:
    def results(*ends: float) -> Array:
        values = torch.cat([torch.tensor(ends[:1]), torch.linspace(0.3, 0.7, 5), torch.tensor(ends[1:])])
        return to_numpy(run([values.to(each.dtype) for each in flat]))

    if not all(map(is_float, flat)):  # an index or a mask may rightly single out a place
        return False
    before, after = results(0.1, 0.9), results(0.8, 0.2)
    return len(before) == 7 and np.array_equal(before[1:-1], after[1:-1], equal_nan=True)


def _fault(first: Array, last: Array) -> dict[str, Any]:
    return {"status": "wrong", "error": float("inf"), "odd_inputs": True, "by_position": f"{first} and {last}"}
