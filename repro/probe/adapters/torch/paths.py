"""The switches that send an operator down another path: layout, library, attention kernel, threads."""

from __future__ import annotations

import functools
import re
from typing import Any, Iterable

import torch

from ...context import Context
from . import flags
from .kinds import ATTENTION, CUDNN_KERNELS, MKLDNN_KERNELS, names
from .operators import HALF_TYPES, Op, Proceed, is_dense, map_values, run_on_copies

OPTIONS = names("contiguous channels_last no_mkldnn no_cudnn wide_sums math_attention one_thread deterministic qnnpack")
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}
RESTRIDES = "as_strided"  # the one view whose values depend on the layout
READS_IMAGES = re.compile(r"conv|pool|batch_norm|group_norm|instance_norm|interpolate|upsample|grid_sample|shuffle|pad")


def _has_plain_strides(tensor: Any) -> bool:
    """Stricter than `is_contiguous`: the stride of an axis of length 1 decides which memory format a kernel sees."""
    expected = 1
    for size, stride in zip(reversed(tensor.shape), reversed(tensor.stride())):
        if stride != expected:
            return False
        expected *= max(size, 1)
    return True


def _is_strided(tensor: Any) -> bool:
    return is_dense(tensor) and (not _has_plain_strides(tensor) or bool(tensor.storage_offset()))


def _plain(tensor: Any) -> Any:
    return tensor.clone(memory_format=torch.contiguous_format) if _is_strided(tensor) else tensor


def _is_plain_image(tensor: Any) -> bool:
    return tensor.dim() in CHANNELS_LAST and is_dense(tensor) and _has_plain_strides(tensor)


def _channels_last(tensor: Any) -> Any:
    return tensor.clone(memory_format=CHANNELS_LAST[tensor.dim()]) if _is_plain_image(tensor) else tensor


def note_layouts(context: Context, op: Op) -> None:
    if any(map(_is_strided, op.tensors)):
        context.features.add("strided inputs")
    if READS_IMAGES.search(op.name) and any(map(_is_plain_image, op.tensors)):
        context.features.add("plain images")


class Paths:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._options = context.options

    def layer(self, op: Op, proceed: Proceed) -> Any:
        if not (op.computes or op.name == RESTRIDES) or not op.tensors or not self._context.selects(op.name):
            return proceed(op)
        self._hold_settings(op)
        if self._options.get("no_mkldnn") and op.name == "to_mkldnn":
            self._context.acted("no_mkldnn", op.name)
            return op.tensors[0]
        if self._options.get("math_attention") and op.name == ATTENTION:
            self._context.acted("math_attention", op.name)
            with flags.math_attention(only=True):
                return proceed(op)
        if self._options.get("contiguous"):
            return self._on_plain_layout(op, proceed)
        if self._options.get("channels_last") and READS_IMAGES.search(op.name) and _is_plain_image(op.tensors[0]):
            self._context.acted("channels_last", op.name)
            return map_values(run_on_copies(op, _channels_last, proceed), _plain)
        return proceed(op)

    def _on_plain_layout(self, op: Op, proceed: Proceed) -> Any:
        """The gradient that comes back is an input too, of the backward kernel."""
        if any(map(_is_strided, op.tensors)):
            self._context.acted("contiguous", op.name)
            result = run_on_copies(op, _plain, proceed)
        else:
            result = proceed(op)
        if isinstance(result, torch.Tensor) and result.grad_fn is not None:
            result.register_hook(functools.partial(self._plain_gradient, op.name))
        return result

    def _plain_gradient(self, operator: str, gradient: Any) -> Any:
        if gradient is None or not _is_strided(gradient):
            return gradient
        self._context.acted("contiguous", operator)
        return _plain(gradient)

    def _hold_settings(self, op: Op) -> None:
        """Before each call, since the script may have set them itself. They then last into the backward pass."""
        if self._options.get("no_mkldnn") and MKLDNN_KERNELS.search(op.name):
            torch._C._set_mkldnn_enabled(False)
            self._context.acted("no_mkldnn", op.name)
        if self._options.get("qnnpack") and torch.backends.quantized.engine != "qnnpack":
            torch.backends.quantized.engine = "qnnpack"
            self._context.acted("qnnpack", op.name)
        if self._options.get("no_cudnn") and CUDNN_KERNELS.search(op.name):
            torch._C._set_cudnn_enabled(False)
            self._context.acted("no_cudnn", op.name)
        if self._options.get("wide_sums") and (torch.is_autocast_enabled() or op.tensors[0].dtype in HALF_TYPES):
            flags.forbid_narrow_sums()
            self._context.acted("wide_sums", op.name)
        if self._options.get("one_thread"):
            if torch.get_num_threads() > 1:
                torch.set_num_threads(1)
            self._context.acted("one_thread", op.name)
        if self._options.get("deterministic"):
            torch._C._set_deterministic_algorithms(True, warn_only=True)
            torch._C._set_cudnn_benchmark(False)
            # That mode also fills new memory, which would cure another cause.
            getattr(torch._C, "_set_deterministic_fill_uninitialized_memory", bool)(False)
            self._context.acted("deterministic", op.name)


def measure_state(names: Iterable[str]) -> dict[str, str]:
    found = re.search(r"CPU capability usage: (.*)", torch.__config__.show()) if "vector width" in names else None
    return {"vector width": found.group(1)} if found else {}
