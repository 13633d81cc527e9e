"""MXNet 1.2 to 1.9: which release has which switch, and which GPU modes it can reach."""

import re

from repro.experiment.cell import GPU_ARITHMETIC, Role, Switch
from repro.frameworks.base import (
    FLOAT64,
    FLOAT64_INPUTS,
    NO_TF32,
    POISONS,
    Framework,
    Situation,
    by_option,
    held_to_avx2,
    narrow_sums,
    other_order,
    release_of,
    rounded_inputs,
    twin_weights,
)
from repro.intake.report import Report
from repro.verdict import CauseId

USES_GPU = re.compile(r"gpu\b|\bgpus\b|_gpus?\b")
MKLDNN_OPERATORS = re.compile(
    r"onvolution|FullyConnected|Pooling|BatchNorm|Activation|LeakyReLU|LRN|Concat|RNN|softmax|add_n|elemwise_add"
    r"|transpose|slice|Reshape|Flatten"
)
RANDOM_LAYERS = re.compile(r"^(Dropout|RNN)$|sample_|random_\w+_like|^_image_random_")
CONVERSION = "MXNET_CUDA_TENSOR_OP_MATH_ALLOW_CONVERSION"
MAX_TERMS_REPLAYED = 16384
GPU_PROBE = """\
import mxnet as mx, numpy as np
x, w = np.zeros((256, 256)), np.eye(256)
x[0, 0], x[1, 0], x[2, 0] = 1 + 3 / 4096, 1 + 1 / 512, 2 ** 17
x, w = mx.nd.array(x, mx.gpu()), mx.nd.array(w, mx.gpu())
fc = mx.nd.FullyConnected(x, w, num_hidden=256, no_bias=True)
conv = mx.nd.Convolution(x.reshape((256, 256, 1, 1)), w.reshape((256, 256, 1, 1)),
                         kernel=(1, 1), num_filter=256, no_bias=True)
for name, y in (("FullyConnected", fc), ("Convolution", conv)):
    print("repro-probe", name, *y.asnumpy().reshape(256, 256)[:3, 0].tolist())
"""


def _variable(label: str, role: Role, measures: str | None, at_load: bool = True, **variables: str) -> Switch:
    setting = " and ".join(f"`{name}={value}`" for name, value in variables.items())
    return Switch(
        label=label, role=role, variables=variables, at_load=at_load, measures=measures, workaround=f"Set {setting}."
    )


class MXNet(Framework):
    name = "MXNet"
    adapters = ("mxnet", "numpy")
    newest_release = "1.9.1"
    gpu_probe = GPU_PROBE
    workarounds = {
        CauseId.UNSEEDED_RNG: "Call `mx.random.seed` as well as `np.random.seed`, and compare outside train mode. "
        "If the script does so already, the kernel ignores MXNet's generator: set its dropout to 0.",
        CauseId.OVERFLOW: "Cast the operator's input with `astype` to a wider type, or rescale it first.",
        CauseId.UNSUPPORTED_DTYPE: "Give the operator inputs of one type that it supports: `astype('float32')`, or "
        "`amp_cast` for bfloat16.",
        CauseId.ROUNDING: "Where more digits are needed, pass a wider `dtype`: `mx.nd.array` defaults to float32.",
    }

    def poses_gpu(self, report: Report) -> bool:
        return report.device == "gpu" or bool(USES_GPU.search(report.script or ""))

    def has_other_kernel(self, operator: str) -> bool:
        return bool(MKLDNN_OPERATORS.search(operator))

    def switches(self, situation: Situation) -> list[Switch]:
        return [
            *_precision(situation),
            *_backends(situation),
            *_scheduling(situation),
            *_graphs(situation),
            *_randomness(situation),
            *twin_weights(situation),
            *(poison.narrowed("run eagerly", eager=True) if _has_graph(situation) else poison for poison in POISONS),
            *_layouts(situation),
            *(self._gpu_modes(situation) if self.poses_gpu(situation.report) else []),
        ]

    def hardware_switches(self, situation: Situation) -> list[Switch]:
        narrow = {CONVERSION: "0", "MXNET_FC_TRUE_FP16": "0"}
        steady = {
            "MXNET_CUDNN_AUTOTUNE_DEFAULT": "0",
            "MXNET_ENFORCE_DETERMINISM": str(int(situation.ran >= (1, 3, 1))),
        }
        return [
            NO_TF32,
            _variable("float16 GEMM modes off", Role.GEMM_OFF, GPU_ARITHMETIC, True, **narrow),
            by_option("cuDNN off", Role.BACKEND, "cudnn_off", workaround="Pass `cudnn_off=True` to the operator."),
            # Nothing shows that these were read, so only a cure counts.
            _variable("no autotuning, deterministic", Role.THREADS, None, True, **steady),
        ]

    def why_no_tf32(self, situation: Situation) -> str | None:
        reason = super().why_no_tf32(situation)
        cuda = release_of(situation.report.environment.cuda)
        if reason is None and cuda and cuda < (11,):
            return f"CUDA {situation.report.environment.cuda} has no TF32"
        # Older releases have no CUDA 11 wheel, but cuDNN 8 gives a build from source TF32 by default.
        if reason is None and situation.reported < (1, 8) and not cuda and not situation.report.environment.from_source:
            return "MXNet's wheels have TF32 only from 1.8"
        return reason

    def _gpu_modes(self, situation: Situation) -> list[Switch]:
        modes = [other_order(situation)]
        types, environment = situation.posed_gemm_types(), situation.report.environment
        if not self.why_no_tf32(situation):
            modes.append(
                rounded_inputs("tf32", "Set `NVIDIA_TF32_OVERRIDE=0`; MXNet has no switch of its own for TF32.")
            )
        allowed = situation.variable(CONVERSION, "0") != "0" or f"{CONVERSION}'] = '1" in (
            situation.report.script or ""
        ).replace('"', "'")
        tensor_cores = (environment.capability or (7, 0)) >= (7, 0) and situation.variable(
            "MXNET_CUDA_ALLOW_TENSOR_CORE"
        ) != "0"
        # A report that does not name its card has not told all of its settings either.
        unnamed = environment.capability is None and CONVERSION not in environment.variables
        if "float32" in types and tensor_cores and (allowed or unnamed):
            modes.append(rounded_inputs("float16", f"Set `{CONVERSION}=0`."))
        if "float32" in types and unnamed and not self.why_no_tf32(situation):
            modes.append(rounded_inputs("bfloat16", "Keep the operator out of AMP's bfloat16 list."))
        if "float16" in types:
            advice = "Leave `MXNET_FC_TRUE_FP16` at 0, or cast this operator's inputs to float32."
            modes.append(sums := narrow_sums("float16", advice))
            # Tensor cores add several products before they round. Older cards round after each, and so does a
            # newer one that was asked for float16 sums in a shape that its tensor cores do not take.
            if (environment.capability or (0, 0)) < (7, 0) or situation.variable("MXNET_FC_TRUE_FP16", "0") != "0":
                modes.append(sums.narrowed("term by term", accumulator_steps=MAX_TERMS_REPLAYED))
        return modes


def _has_graph(situation: Situation) -> bool:
    return situation.uses("graph") or situation.uses("bound graph")


def _precision(situation: Situation) -> list[Switch]:
    types = {dtype for site in situation.trace.sites for dtype in site.dtypes}
    switches = [FLOAT64, FLOAT64_INPUTS]
    if any("int" in dtype for dtype in types):
        switches += [
            by_option(f"integers cast to {name}", Role.INTEGERS, "integers", name) for name in ("int64", "float64")
        ]
    if "float16" in types and situation.ran >= (1, 5) and situation.variable("MXNET_SAFE_ACCUMULATION") != "1":
        switches.append(
            _variable("safe accumulation", Role.ACCUMULATOR, "accumulator", False, MXNET_SAFE_ACCUMULATION="1")
        )
    return switches


def _backends(situation: Situation) -> list[Switch]:
    has_mkldnn = situation.ran >= (1, 7) or "mkl" in (situation.environment.package or "")
    if not has_mkldnn or situation.ran < (1, 3):
        return []
    # From 1.5 the RNN has a switch of its own: the general one either misses it or crashes it.
    has_rnn = "RNN" in situation.trace.operators and situation.ran >= (1, 5)
    on = situation.variable("MXNET_MKLDNN_ENABLED", "1") != "0"
    rnn_on = situation.variable("MXNET_USE_MKLDNN_RNN", "1") != "0"
    variables = {"MXNET_MKLDNN_ENABLED": str(int(not on))} | ({"MXNET_USE_MKLDNN_RNN": "0"} if has_rnn and on else {})
    switches = [_variable(f"MKLDNN {'off' if on else 'on'}", Role.BACKEND, "convolution kernel", True, **variables)]
    if has_rnn:
        label = f"MKLDNN's RNN {'off' if rnn_on else 'on'}"
        switches.insert(
            0, _variable(label, Role.BACKEND, "RNN kernel", False, MXNET_USE_MKLDNN_RNN=str(int(not rnn_on)))
        )
    if on and situation.ran >= (1, 7):
        switches.append(
            _variable("MKLDNN held to SSE4.1", Role.BACKEND, "convolution kernel", False, DNNL_MAX_CPU_ISA="SSE41")
        )
        switches += held_to_avx2(situation, "convolution kernel", False, DNNL_MAX_CPU_ISA="AVX2")
    return switches


def _scheduling(situation: Situation) -> list[Switch]:
    if situation.variable("MXNET_ENGINE_TYPE") == "NaiveEngine":
        engine = _variable("threaded engine", Role.THREADED, "engine", MXNET_ENGINE_TYPE="ThreadedEnginePerDevice")
    else:
        engine = _variable("NaiveEngine", Role.SYNCHRONOUS, "engine", MXNET_ENGINE_TYPE="NaiveEngine")
    return [
        engine,
        _variable("one thread", Role.THREADS, "thread count", OMP_NUM_THREADS="1", MXNET_CPU_WORKER_NTHREADS="1"),
        _variable("four threads", Role.MORE_THREADS, "thread count", OMP_NUM_THREADS="4"),
    ]


def _layouts(situation: Situation) -> list[Switch]:
    # A copy would take over the adding of gradients, and so cure an operator that gets that wrong.
    if situation.uses("backward") and re.search(r"[\"']add[\"']", situation.report.script or ""):
        return []
    advice = "Pass the operator a `.copy()` of its input."
    return [by_option("inputs copied to the plain layout", Role.LAYOUT, "contiguous", workaround=advice)]


def _graphs(situation: Situation) -> list[Switch]:
    if not _has_graph(situation):
        return []
    if not situation.uses("bound graph"):
        traced = "Leave this block unhybridized, or find the line that means something else on a `Symbol`."
        return [
            by_option("hybridize off", Role.GRAPH, "eager", workaround="Leave this block unhybridized."),
            by_option("`hybridize()` never called", Role.UNTRACED, "untraced", workaround=traced),
        ]
    switches = [
        by_option(
            "graph run eagerly", Role.GRAPH, "eager", workaround="Compute this part with `mx.nd`, outside the graph."
        )
    ]
    if situation.ran >= (1, 6) or situation.variable("MXNET_SUBGRAPH_BACKEND", "NONE") != "NONE":
        switches.append(
            _variable("subgraph fusion off", Role.GRAPH, "bound graph", False, MXNET_SUBGRAPH_BACKEND="NONE")
        )
    return switches


def _randomness(situation: Situation) -> list[Switch]:
    if not any(map(RANDOM_LAYERS.search, situation.trace.operators)):
        return []
    return [
        by_option("generators reset before each call", Role.RESEED, "reseed"),
        by_option("dropout off", Role.NO_DROPOUT, "no_dropout"),
    ]
