"""The arithmetic of the posed GPU: narrowed GEMMs, another summation order, and kernels that a CPU lacks."""

from __future__ import annotations

from typing import Any, Callable

import mxnet as mx
import numpy as np

from ...context import Context
from ...formats import Array, other_neighbour, round_to
from .kinds import CASTS, COPIES, GPU_HALF_KERNELS, ROUNDED_GEMMS, SUMS, contraction_axes, is_gemm, is_random
from .operators import GradientTap, Op, call, cast, is_float, overwrite, plain_copy, to_numpy, type_name
from .widening import Widener

USUAL_STEPS, MAX_STEPS = 256, 2048
WITH_BIAS = ("Convolution", "Deconvolution", "FullyConnected")


def rounded(array: Any, name: str) -> Any:
    copy = plain_copy(array)
    overwrite(copy, round_to(to_numpy(array), name))
    return copy


def narrowed(array: Any, dtype: str) -> Any:
    """Cast, rounding to nearest: older releases truncate to float16."""
    return cast(rounded(array, dtype), dtype) if is_float(array) and type_name(array) != dtype else array


class GpuArithmetic:
    def __init__(self, context: Context, widener: Widener) -> None:
        self._context = context
        self._widener = widener
        self._gemm: dict[str, Any] = context.options.get("gemm", {})

    def layer(self, op: Op, proceed: Callable[[Op], list[Any]]) -> list[Any]:
        if not op.posed or not op.dense or not any(map(is_float, op.inputs)):
            return proceed(op)
        outputs = self._emulate(op)
        if outputs is None:
            return proceed(op)
        return outputs if op.out is None else Op("_copyto", outputs[:1], {}, op.out).run()

    def _emulate(self, op: Op) -> list[Any] | None:
        types = {type_name(array) for array in op.inputs if is_float(array)}
        dtype = next(type_name(array) for array in op.inputs if is_float(array))
        if self._gemm and is_gemm(op.name) and types == {self._gemm["data"]} and self._context.selects(op.name):
            result = self._narrow_gemm(op) if op.name in ROUNDED_GEMMS else None
            if result is not None:
                self._context.acted("gemm", op.name)
                return [narrowed(result, dtype)]
            self._context.missed(op.name)
        if len(types) > 1 or dtype == "float64":
            return None
        outputs = None
        rounds = op.out is None and op.name not in CASTS | COPIES and "dtype" not in op.attributes and not is_random(op)
        if self._context.options.get("exact_gpu") and rounds and self._context.selects(op.name):
            outputs = self._widener.run(op, "float64")
            if outputs is None:
                self._context.missed(op.name)
            else:
                self._context.acted("exact_gpu", op.name)
                if self._context.options.get("other_way") and dtype == "float32" and SUMS.search(op.name):
                    overwrite(outputs[0], other_neighbour(to_numpy(outputs[0]), dtype).astype(np.float64))
                    self._context.acted("other_way", op.name)
        if outputs is None and dtype in ("float16", "bfloat16") and op.name in GPU_HALF_KERNELS:
            outputs = self._widener.run(op, "float32")
        return outputs and [narrowed(array, dtype) for array in outputs]

    def _narrow_gemm(self, op: Op) -> Any:
        # MKLDNN's backward kernels fail on some shapes that a GPU takes, and float64 keeps clear of them.
        inputs = [cast(array, "float64" if mx.autograd.is_recording() else "float32") for array in op.inputs]
        if op.name not in WITH_BIAS or len(inputs) < 3:
            return self._product(op.changed(inputs))
        # The bias is added, and its gradient summed, outside the GEMM.
        product = self._product(op.changed(inputs[:2], no_bias=True))
        if product is None:
            return None
        channels_first = op.name != "FullyConnected" and str(op.attribute("layout", "NC")).startswith("NC")
        shape = [1] * len(product.shape)
        shape[1 if channels_first else -1] = inputs[2].size
        return call("broadcast_add", product, call("Reshape", inputs[2], shape=tuple(shape)))

    def _product(self, op: Op) -> Any:
        if "accumulate" in self._gemm:
            return self._sum_in_parts(op)
        name, passes = self._gemm["inputs"], self._gemm.get("passes", "both")
        narrow = op.changed([rounded(array, name) for array in op.inputs[:2]] + op.inputs[2:])
        forward, backward = (op if passes == "backward" else narrow), (op if passes == "forward" else narrow)
        if not mx.autograd.is_recording():
            return forward.run()[0]
        # Autograd keeps the inputs of the recorded call, and no GEMM's backward pass reads its output.
        result = backward.run()[0]
        if forward is not backward:
            result = plain_copy(result)
            overwrite(result, _unrecorded(forward))
        return result if passes == "forward" else GradientTap(lambda gradient: round_to(gradient, name))(result)

    def _sum_in_parts(self, op: Op) -> Any:
        """Split the inner sum, and add the parts in the accumulator's format."""
        axes = contraction_axes(op)
        if axes is None:
            return None
        name, length = self._gemm["accumulate"], op.inputs[0].shape[axes[0]]
        count = self._gemm.get("parts") or self._context.options.get("accumulator_steps", _usual_steps(length))
        edges = np.linspace(0, length, min(length, count) + 1).astype(int).tolist()
        result = plain_copy(op.run()[0])
        total = np.zeros(result.shape, np.float32)
        for begin, end in zip(edges, edges[1:]):
            with mx.autograd.pause():
                parts = [
                    call("slice_axis", each, axis=axis, begin=begin, end=end) for each, axis in zip(op.inputs, axes)
                ]
            part = _unrecorded(op.changed(parts))
            # A split reduction stores each part; an accumulator takes its products unrounded.
            total = round_to(total + (round_to(part, name) if "parts" in self._gemm else part), name)
        overwrite(result, total)
        return result


def _usual_steps(length: int) -> int:
    """Tensor cores add up to 16 products before they round."""
    return min(max(USUAL_STEPS, length // 16), MAX_STEPS)


def _unrecorded(op: Op) -> Array:
    with mx.autograd.pause(train_mode=mx.autograd.is_training()):
        return to_numpy(op.run()[0])
