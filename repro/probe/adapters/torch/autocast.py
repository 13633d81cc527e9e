"""CUDA's autocast, for posed tensors. The CPU's own has other lists, and would also cast tensors on the CPU."""

from __future__ import annotations

import functools
from typing import Any

import torch

from .device import Placement
from .kinds import ATTENTION, FAST_PATHS, RNNS, names
from .operators import HALF_TYPES, Op, Proceed

NARROWED = {ATTENTION, *RNNS, *FAST_PATHS} | names(
    """addbmm addmm addmv addr baddbmm bmm chain_matmul linalg.multi_dot linalg.vecdot linalg.matmul conv1d conv2d
    conv3d conv_transpose1d conv_transpose2d conv_transpose3d convolution einsum gru_cell lstm_cell rnn_tanh_cell
    rnn_relu_cell linear matmul mm mv prelu"""
)
IN_FLOAT32 = names(
    """acos asin binary_cross_entropy_with_logits cosh cosine_embedding_loss cdist cosine_similarity cross_entropy
    cumprod cumsum dist erfinv exp expm1 group_norm hinge_embedding_loss huber_loss kl_div l1_loss layer_norm log
    log_softmax log10 log1p log2 logsumexp margin_ranking_loss mse_loss multilabel_margin_loss multi_margin_loss
    nll_loss norm linalg.norm linalg.vector_norm linalg.matrix_norm normalize pdist poisson_nll_loss pow prod
    reciprocal rsqrt sinh smooth_l1_loss soft_margin_loss softmax softmin softplus square sum renorm tan
    triplet_margin_loss interpolate"""
)
PROMOTED = names("addcdiv addcmul atan2 bilinear cross dot vdot grid_sample index_put scatter_add tensordot")


def _narrow_type() -> Any:
    return torch.get_autocast_dtype("cuda") if hasattr(torch, "get_autocast_dtype") else torch.get_autocast_gpu_dtype()


def autocast_layer(placement: Placement, op: Op, proceed: Proceed) -> Any:
    listed = op.name in NARROWED or op.name in IN_FLOAT32 or op.name in PROMOTED
    if not listed or not torch.is_autocast_enabled() or any(op.kwargs.get(key) is not None for key in ("out", "dtype")):
        return proceed(op)

    def eligible(tensor: Any) -> bool:
        return tensor.dtype in (torch.float32, *HALF_TYPES) and placement.tags.get(tensor) is not None

    types = [tensor.dtype for tensor in op.tensors if eligible(tensor)]
    if not types:
        return proceed(op)
    if op.name in PROMOTED:
        dtype = functools.reduce(torch.promote_types, types)
    else:
        dtype = _narrow_type() if op.name in NARROWED else torch.float32
    return proceed(op.mapped(lambda tensor: tensor.to(dtype) if eligible(tensor) else tensor))
