"""Weighs the switches that the reporter tried. A cure that many causes share counts for little."""

from collections.abc import Iterator

from repro.intake.report import Report, Trial
from repro.reading.setting import Setting
from repro.reading.signs import AGAINST, FAIR, STRONG, WEAK, Sign, code
from repro.verdict import CauseId

_KINDS = {
    "NVIDIA_TF32_OVERRIDE=0": "tf32-off",
    "MXNET_ENGINE_TYPE=NaiveEngine": "synchronous",
    "MXNET_MKLDNN_ENABLED=0": "mkldnn-off",
    "MXNET_ONEDNN_ENABLED=0": "mkldnn-off",
    "MXNET_USE_MKLDNN_RNN=0": "mkldnn-off",
    "MXNET_USE_FUSION=0": "hybridize-off",
    "MXNET_SUBGRAPH_BACKEND=NONE": "hybridize-off",
    "MXNET_ELIMINATE_COMMON_EXPR=0": "hybridize-off",
    "JAX_DISABLE_JIT=1": "hybridize-off",
    "MXNET_CUDA_ALLOW_TENSOR_CORE=0": "full-products",
    "MXNET_CUDA_TENSOR_OP_MATH_ALLOW_CONVERSION=0": "full-products",
    "MXNET_FC_TRUE_FP16=0": "full-products",
    "MXNET_SAFE_ACCUMULATION=1": "wide-sums",
    "OMP_NUM_THREADS=1": "fixed-order",
    "MXNET_ENFORCE_DETERMINISM=1": "fixed-order",
    "MXNET_CUDNN_AUTOTUNE_DEFAULT=0": "fixed-order",
    "CUBLAS_WORKSPACE_CONFIG=:4096:8": "fixed-order",
    "ATEN_CPU_CAPABILITY=default": "scalar-kernels",
}
_PHRASES = {
    "tf32-off": "with TF32 off",
    "float64": "in float64",
    "cpu": "on the CPU",
    "cudnn-off": "with cuDNN off",
    "cudnn-on": "with cuDNN on",
    "hybridize-off": "without hybridizing",
    "older-gpu": "on an older card",
}
_CURED = {
    "tf32-off": {CauseId.TF32: STRONG + WEAK},
    "full-products": {CauseId.GEMM_MODE: STRONG},
    "hybridize-off": {CauseId.GRAPH_OPTIMIZATION: FAIR},
    "mkldnn-off": {CauseId.BACKEND: FAIR},
    "cudnn-off": {CauseId.BACKEND: FAIR},
    "cudnn-on": {CauseId.BACKEND: WEAK, CauseId.GEMM_MODE: WEAK},  # without cuDNN, a convolution is a GEMM
    "scalar-kernels": {CauseId.BACKEND: FAIR},
    "wide-sums": {CauseId.ROUNDING: FAIR},
    "float64": {CauseId.ROUNDING: WEAK, CauseId.OVERFLOW: WEAK},
}
_CURED_IF_INTERMITTENT = {
    "synchronous": {CauseId.LAYOUT_RACE: WEAK, CauseId.NONDETERMINISM: WEAK},
    "mkldnn-off": {CauseId.LAYOUT_RACE: WEAK, CauseId.BACKEND: WEAK},
    "fixed-order": {CauseId.NONDETERMINISM: STRONG},
}
_RULED_OUT = {
    "tf32-off": (CauseId.TF32,),
    "float64": (CauseId.TF32, CauseId.GEMM_MODE, CauseId.ROUNDING),
    "cpu": (CauseId.TF32,),
    "synchronous": (CauseId.LAYOUT_RACE,),
    "mkldnn-off": (CauseId.LAYOUT_RACE,),
    "hybridize-off": (CauseId.GRAPH_OPTIMIZATION,),
}


def trial_signs(report: Report, setting: Setting) -> Iterator[Sign]:
    for trial in report.trials:
        kind = _KINDS.get(trial.setting, trial.setting)
        sentence = _sentence(trial)
        if not trial.cured:
            weights = dict.fromkeys(_RULED_OUT.get(kind, ()), AGAINST)
        elif kind in ("older-gpu", "cudnn-off") and setting.tf32:
            weights = {CauseId.TF32: FAIR, **_CURED.get(kind, {})}
        else:
            weights = (_CURED | _CURED_IF_INTERMITTENT if report.intermittent else _CURED).get(kind, {})
        yield from (Sign(sentence, cause, weight) for cause, weight in weights.items())
        if not weights:
            yield Sign(sentence)


def _sentence(trial: Trial) -> str:
    condition = _PHRASES.get(trial.setting) or f"with {code(trial.setting)}"
    return f"The reporter says that the fault {'goes' if trial.cured else 'stays'} {condition}."
