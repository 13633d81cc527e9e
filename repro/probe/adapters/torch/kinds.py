"""Operators by kind, under the names of `operators.name_of`."""

from __future__ import annotations

import re


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


CASTS = names("to type type_as float half bfloat16 double cfloat cdouble int long short char byte bool cpu cuda xpu")
FROM_DATA = names("tensor as_tensor asarray new_tensor")
# They take only a shape and a type from their argument.
LIKES = names(
    """empty_like zeros_like ones_like full_like rand_like randn_like randint_like new new_empty new_zeros new_ones
    new_full new_empty_strided"""
)
RANDOM_FILLS = names("uniform_ normal_ bernoulli_ exponential_ cauchy_ log_normal_ geometric_ random_")
INITIALISERS = names("kaiming_uniform_")
_VIEWS = names(
    """as_strided as_strided_ broadcast_tensors broadcast_to chunk detach detach_ diagonal expand expand_as flatten
    getitem movedim moveaxis narrow permute ravel reshape reshape_as select split split_with_sizes squeeze squeeze_
    swapaxes swapdims t t_ tensor_split transpose transpose_ unbind unflatten unfold unsqueeze unsqueeze_ view view_as
    view_as_complex view_as_real real imag conj adjoint atleast_1d atleast_2d atleast_3d"""
)
_COPIES = names("clone contiguous copy_ deepcopy fill_ zero_ setitem pin_memory resize_ resize_as_ set_ share_memory_")
_QUESTIONS = names(
    """get set array array_wrap backward contains data_ptr dim dir element_size format get_device grad hash index_of
    item iter len ndimension nelement numel numpy reduce_ex register_hook repr requires_grad_ result_type retain_grad
    setstate size storage storage_offset stride tolist untyped_storage _typed_storage _is_view complex dlpack
    _has_compatible_shallow_copy_type _parse_to device record_stream apply_ _make_subclass _is_zerotensor
    _make_dual _unpack_dual _fw_primal"""
)
MOVES_NO_VALUE = _VIEWS | _COPIES | _QUESTIONS | LIKES | FROM_DATA

# They compute, though from no tensor.
GRIDS = names("linspace logspace arange")
RNNS = names("lstm gru rnn_tanh rnn_relu")
ATTENTION = "scaled_dot_product_attention"
FAST_PATHS = names("_native_multi_head_attention _transformer_encoder_layer_fwd")
MKLDNN_KERNELS = re.compile(r"conv|^lstm$|^gelu$|^prelu$|^(linear|matmul|mm|bmm|addmm|baddbmm|einsum)$")
CUDNN_KERNELS = re.compile(r"conv|^(lstm|gru|rnn_tanh|rnn_relu|batch_norm|instance_norm|ctc_loss|grid_sample)$")

# Their result is not unique, is a step function of a rounded argument, or has a default that depends on the type.
NO_FLOAT64_TWIN = re.compile(
    r"^(linalg\.)?(eig|eigvals|qr|geqrf|lu|lu_factor|ldl_factor|pinv|pinverse|matrix_rank|lstsq|svd_lowrank|lobpcg)$"
    r"|^hist|quantize|^nan_to_num"
)
# Exact by nature, so that there is nothing to check.
COMPARISONS = re.compile(r"^(eq|ne|lt|le|gt|ge|equal|all|any|allclose|isclose|isnan|isinf|isfinite|unique)_?$")
# Their gradient is by design not the slope of their result, or holds only for a special kind of input.
OWN_GRADIENT = re.compile(r"ctc_loss|\beigh\b|eigvalsh|svd|^cdist$|_backward")
# They take a symmetric or a triangular matrix, and have a slope only along changes that keep it so.
STRUCTURED = re.compile(r"cholesky")
