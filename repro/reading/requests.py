"""What to ask the reporter for, each with the command or line that produces it."""

import re
import shlex
from collections.abc import Iterator, Sequence

from repro.intake.report import Report
from repro.reading.setting import Setting
from repro.verdict import Cause, CauseId

MAX_FILES = 8
PATH_CHARACTERS = 200

_DUMPS = {
    "torch": "python -m torch.utils.collect_env",
    "jax": 'python -c "import jax; jax.print_environment_info()"',
    "mxnet": 'python -m pip list | grep -iE "mxnet|numpy"',
    "onnxruntime": 'python -m pip list | grep -iE "onnx|numpy"',
    "tvm": 'python -c "import tvm; print(tvm.__version__, tvm.support.libinfo())"',
    "numpy": 'python -c "import numpy; print(numpy.__version__); numpy.show_config()"',
}
_CARD = "nvidia-smi --query-gpu=name,compute_cap,driver_version --format=csv"
_TO_NUMPY = {"mxnet": "x.asnumpy()", "torch": "x.detach().cpu().numpy()", "tvm": "x.numpy()"}

# The one run that would best confirm or overturn a suspect. The key None stands for any framework.
_EXPERIMENTS: dict[CauseId, dict[str | None, str]] = {
    CauseId.TF32: {None: "TF32 off: `NVIDIA_TF32_OVERRIDE=0 python repro.py`"},
    CauseId.GEMM_MODE: {
        "mxnet": "tensor cores off: `MXNET_CUDA_ALLOW_TENSOR_CORE=0 NVIDIA_TF32_OVERRIDE=0 python repro.py`",
        "torch": "full-precision reductions: `torch.backends.cuda.matmul."
        "allow_fp16_reduced_precision_reduction = False`, and the same for `bf16`",
        "jax": "full-precision products: `JAX_DEFAULT_MATMUL_PRECISION=highest python repro.py`",
    },
    CauseId.LAYOUT_RACE: {"mxnet": "a synchronous engine: `MXNET_ENGINE_TYPE=NaiveEngine python repro.py`"},
    CauseId.NONDETERMINISM: {
        "torch": "a fixed order of operations: `torch.use_deterministic_algorithms(True)`",
        None: "one thread: `OMP_NUM_THREADS=1 python repro.py`",
    },
    CauseId.GRAPH_OPTIMIZATION: {
        "mxnet": "no graph: `net.hybridize(False)`",
        "torch": "no compilation: `TORCHDYNAMO_DISABLE=1 python repro.py`",
        "jax": "no compilation: `JAX_DISABLE_JIT=1 python repro.py`",
        "onnxruntime": "no optimisation: `options.graph_optimization_level = "
        "onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL`",
        "tvm": "no optimisation: `tvm.transform.PassContext(opt_level=0)`",
    },
    CauseId.LAYOUT: {"torch": "a contiguous input: `x = x.contiguous()`"},
    CauseId.ROUNDING: {"torch": "float64: `x = x.double()`", None: 'float64: `x = x.astype("float64")`'},
    CauseId.OVERFLOW: {"torch": "float64: `x = x.double()`", None: 'float64: `x = x.astype("float64")`'},
}


def requests_for(report: Report, setting: Setting, causes: Sequence[Cause]) -> Iterator[str]:
    as_numpy = _TO_NUMPY.get(report.framework or "", "numpy.asarray(x)")
    # A name that a shell or a code span would need escaping for is left to `missing`, which lists every file.
    files = [path for path in report.needed_files if re.fullmatch(rf"[\w./][\w./ +=-]{{0,{PATH_CHARACTERS}}}", path)]
    if files:
        command = shlex.join(["python", "-m", "zipfile", "-c", "inputs.zip", *files[:MAX_FILES]])
        yield f"The files that the script reads, attached here as one zip: `{command}`"
    if files or not report.script:
        lead = "If those are private, only the input" if files else "The input"
        yield f'{lead} of the first operator that goes wrong, zipped and attached: `numpy.save("x.npy", {as_numpy})`'
    if not report.claims:
        yield f"The wrong and the right output as text, at full precision: `print({as_numpy}.ravel()[:20].tolist())`"
    if not report.reported_version:
        yield f"The exact version: `{_DUMPS.get(report.framework or '', 'python -m pip list')}`"
    if (
        report.device == "gpu" or (setting.multiplies and "cublas" in report.text.lower())
    ) and not report.environment.gpu:
        yield f"The card: `{_CARD}`"
    if causes and (experiment := _experiment(report, causes[0].id, as_numpy)):
        yield experiment


def _experiment(report: Report, cause: CauseId, as_numpy: str) -> str | None:
    if cause is CauseId.UNINITIALIZED_MEMORY:
        return f"Whether the wrong values change between two fresh processes: `print({as_numpy}.tolist())` in each"
    if cause is CauseId.UNSUPPORTED_DTYPE:
        return "The type of each operand on the failing line: `print(a.dtype, b.dtype)`"
    options = _EXPERIMENTS.get(cause, {})
    experiment = options.get(report.framework) or options.get(None)
    tried = {trial.setting.replace("tf32-off", "NVIDIA_TF32_OVERRIDE=0") for trial in report.trials}
    if not experiment or any(setting in experiment for setting in tried if setting != "cpu"):
        return None
    return f"The result with {experiment}"
