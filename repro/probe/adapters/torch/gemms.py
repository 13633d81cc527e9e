"""A GPU's matrix products and convolutions, kernel by kernel: rounded inputs, and sums in a narrow type."""

from __future__ import annotations

from typing import Any, Sequence

import torch

from ...formats import round_to
from .operators import map_values

# The positions of the factors. A bias is added outside the GEMM, unrounded.
FACTORS = {
    **dict.fromkeys(("mm", "bmm", "convolution", "_convolution"), (0, 1)),
    **dict.fromkeys(("addmm", "addmm_", "baddbmm", "baddbmm_", "addbmm", "addbmm_"), (1, 2)),
    "convolution_backward": (0, 1, 2),
}
SUMMED_IN_PARTS = ("mm", "bmm", "addmm", "baddbmm")
# One CPU kernel for what a GPU does with several GEMMs.
FUSED = frozenset(
    """mkldnn_rnn_layer _scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_flash_attention
    _native_multi_head_attention _transformer_encoder_layer_fwd _euclidean_dist _trilinear""".split()  # noqa: SIM905
)
# cuBLAS splits a sum between blocks only where it is long.
SHORTEST_SPLIT_SUM = 256
# Tensor cores add this many products exactly before they round to the accumulator.
PRODUCTS_PER_STEP = 16
MAX_STEPS = 2048


def rounded(tensor: Any, name: str) -> Any:
    return torch.from_numpy(round_to(tensor.detach().resolve_neg().numpy(), name))


def with_rounded_factors(kernel: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any], to: str) -> Any:
    narrow = [rounded(each, to) if index in FACTORS[name] else each for index, each in enumerate(args)]
    result = kernel(*narrow, **kwargs)
    if name == "convolution_backward" and result[2] is not None:
        return (*result[:2], args[0].sum([0, *range(2, args[0].dim())]))
    return result


def is_depthwise(name: str, args: Sequence[Any]) -> bool:
    """Such a convolution has a kernel of its own, which uses no tensor core."""
    if "convolution" not in name:
        return False
    image, groups = (args[1], args[9]) if name == "convolution_backward" else (args[0], args[8])
    return bool(1 < groups == image.shape[1])


def through(dtype: Any, narrow: Any, kernel: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Compute in `dtype`, and round each result once to `narrow`."""
    wide_args, wide_kwargs = map_values(
        (tuple(args), kwargs), lambda each: each.to(dtype) if each.dtype == narrow else each
    )
    result = kernel(*wide_args, **wide_kwargs)
    return map_values(result, lambda each: each.to(narrow) if each.dtype == dtype else each)


def sum_length(name: str, args: Sequence[Any]) -> int:
    return int(args[FACTORS[name][0]].shape[-1])


def summed_narrowly(name: str, args: Sequence[Any], kwargs: dict[str, Any], parts: int | None) -> Any:
    """With `parts`, a split reduction, which stores each partial sum. Without, an accumulator of the inputs' type."""
    left, right = (args[index] for index in FACTORS[name])
    length = sum_length(name, args)
    step = -(-length // parts) if parts else max(PRODUCTS_PER_STEP, -(-length // MAX_STEPS))
    total = left.new_zeros((*left.shape[:-1], right.shape[-1]))
    for start in range(0, length, step):
        part = left[..., start : start + step].float() @ right[..., start : start + step, :].float()
        total = (total.float() + (part.to(left.dtype) if parts else part)).to(left.dtype)
    if name in ("mm", "bmm"):
        return total
    scaled, beta = total.float() * kwargs.get("alpha", 1), kwargs.get("beta", 1)
    return (scaled + args[0].float() * beta if beta else scaled).to(left.dtype)
