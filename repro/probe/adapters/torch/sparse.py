"""A sparse operator is set against the same one on dense tensors, which is another kernel altogether."""

from __future__ import annotations

import contextlib
from typing import Any, Sequence

import numpy as np
import torch

from ...audit.call import Call, widened
from ...audit.formula import formula_fault
from ...formats import Array
from .kinds import names
from .operators import Op, to_numpy, type_name

# For these an element that is not stored means zero. For a softmax or a maximum it means that there is none.
AS_DENSE = names(
    """add sub mul neg abs sqrt sin tanh relu sum mm mv bmm matmul addmm addmv linear index_select cat stack
    hstack vstack narrow_copy"""
)
DENSE_TWINS = {"_sparse_mm": torch.mm, "_sparse_addmm": torch.addmm, "smm": torch.mm, "hspmm": torch.mm}
MAX_DENSE_ELEMENTS = 1_000_000


class SparseCall(Call):
    can_mend = True

    def __init__(self, op: Op, result: Any) -> None:
        super().__init__(op.name, list(map(to_numpy, op.tensors)), list(map(type_name, op.tensors)))
        self._op = op
        self.outputs, self.output_dtypes = [to_numpy(result)], [type_name(result)]

    def compute(self, inputs: Sequence[Array], wide: bool) -> list[Array]:
        return [to_numpy(self._op.mapped(_in_float64).run())]

    def formula(self, inputs: Sequence[Array]) -> Array | None:
        dense = self._op.mapped(lambda tensor: _in_float64(tensor).to_dense())
        return to_numpy(DENSE_TWINS.get(self.operator, dense.function)(*dense.args, **dense.kwargs))


def _in_float64(tensor: Any) -> Any:
    return tensor.detach().double() if tensor.is_floating_point() else tensor


def sparse_fault(op: Op, result: Any) -> tuple[Call, dict[str, Any]] | None:
    """For finite inputs only: a zero that is not stored need not turn inf into NaN."""
    with contextlib.suppress(Exception):
        is_sparse = any("sparse" in str(each.layout) for each in op.tensors)
        is_small = sum(each.numel() for each in (*op.tensors, result)) <= MAX_DENSE_ELEMENTS
        if is_sparse and is_small and not op.destinations and (op.name in AS_DENSE or op.name in DENSE_TWINS):
            call = SparseCall(op, result)
            is_judged = call.float_inputs and all(np.isfinite(each).all() for each in call.inputs)
            fault = formula_fault(call, widened(call)) if is_judged else None
            return (call, dict(fault, against="the same operator on dense tensors")) if fault else None
    return None
