"""What kind of work each MXNet operator does."""

from __future__ import annotations

import re

import mxnet as mx

from .operators import Op

ROUNDED_GEMMS = frozenset(
    [
        *["Convolution", "Deconvolution", "FullyConnected", "dot", "batch_dot", "_linalg_gemm", "_linalg_gemm2"],
        *["_np_dot", "_npi_dot", "_npi_matmul", "_npi_tensordot", "_npi_tensordot_int_axes"],
    ]
)
# These form products inside one kernel, where rounding the inputs does not reach them all.
FUSED_GEMMS = re.compile(r"RNN|einsum|interleaved_matmul|_linalg_(syrk|trmm)|Deformable|_v1$|_sg_mkldnn")
# A GPU has float16 kernels for these, and a CPU lacks them in some release or build.
GPU_HALF_KERNELS = ROUNDED_GEMMS | {"RNN", "Pooling", "LRN"}
CUDNN_OPTIONAL = frozenset(["Convolution", "Deconvolution", "Pooling", "BatchNorm", "BilinearSampler"])
SUMS = re.compile(r"^(_npi?_)?(sum|nansum|mean|prod|norm|dot)$")
CASTS = frozenset(["Cast", "amp_cast", "amp_multicast"])
COPIES = frozenset(["_copyto", "_copy", "_npi_copyto"])
BATCH_NORMS = re.compile(r"BatchNorm")
# Of one weight, whose inputs are the weight, its gradient and then the state.
OPTIMISERS = re.compile(r"^(?!.*(mp|multi)_).*_update$")
RANDOM = re.compile(r"random|sample|shuffle|_npi_(uniform|normal|choice|multinomial|bernoulli)")
# Their backward pass is by design not the derivative of their forward pass.
OWN_GRADIENT = re.compile(r"Output$|BlockGrad|[Mm]ake_?[Ll]oss|_ste$|gradientmultiplier|KLSparse|Custom|Dropout")


def is_gemm(name: str) -> bool:
    return name in ROUNDED_GEMMS or bool(FUSED_GEMMS.search(name))


def drops_out(op: Op) -> bool:
    if op.name == "Dropout":
        return bool(op.attribute("p", 0.5) and (mx.autograd.is_training() or op.attribute("mode") == "always"))
    return op.name == "RNN" and bool(op.attribute("p", 0)) and mx.autograd.is_training()


def is_random(op: Op) -> bool:
    return drops_out(op) or bool(RANDOM.search(op.name)) or op.attribute("act_type") == "rrelu"


def contraction_axes(op: Op) -> tuple[int, int] | None:
    """The axes of the first two inputs that a GEMM sums over; None where there is no such single pair."""
    left, right = (len(array.shape) for array in op.inputs[:2])
    if op.name in ("Convolution", "Deconvolution"):
        plain = op.attribute("num_group", 1) == 1 and str(op.attribute("layout", "NC")).startswith("NC")
        return (1, int(op.name == "Convolution")) if plain else None
    if op.name == "FullyConnected":
        return (left - 1, 1) if left == 2 or not op.attribute("flatten", True) else None
    if op.name == "dot":
        return (0 if op.attribute("transpose_a") else left - 1, right - 1 if op.attribute("transpose_b") else 0)
    if op.name in ("batch_dot", "_linalg_gemm2", "_np_dot", "_npi_dot", "_npi_matmul"):
        return (left - 1 - bool(op.attribute("transpose_a")), max(0, right - 2 + bool(op.attribute("transpose_b"))))
    return None


def sum_length(op: Op) -> int:
    """How many products a GEMM adds into one output; 0 for other operators."""
    if op.name in ("Convolution", "FullyConnected", "Deconvolution"):
        weight = op.inputs[1]
        return int(weight.size // weight.shape[op.name == "Deconvolution"])
    if op.name == "RNN":  # each step's error feeds the next
        return int((op.inputs[0].shape[2] + op.attribute("state_size")) * op.inputs[0].shape[0])
    axes = contraction_axes(op) if op.name in ROUNDED_GEMMS else None
    return int(op.inputs[0].shape[axes[0]]) if axes else 0
