"""PyTorch: which switches could matter to a script, and which GPU modes its release and flags allow.

The probe reads the flags at each GEMM, as the script flips them, and notes the modes that they allow as features.
"""

import re

from repro.experiment.cell import Role, Switch
from repro.experiment.respelling import retyping
from repro.frameworks.base import (
    EITHER_WAY,
    FLOAT64,
    FLOAT64_INPUTS,
    MENDED,
    NO_TF32,
    POISONS,
    Framework,
    Situation,
    batch_loop,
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

USES_GPU = re.compile(
    r"""\.(?:cuda|xpu)\(|["'](?:cuda|mps|xpu)(?::[^"']*)?["']|\bcuda\.\w+Tensor|device ?= ?\d|\.to\(\d"""
)
# `device = "cuda" if torch.cuda.is_available() else "cpu"` says nothing of where the reporter ran it.
ASKS_FOR_GPU = re.compile(r"is_available\(")
OTHER_VENDOR = re.compile(r"""["'](?:mps|xpu)\b|\b(?:MPS|ROCm|Radeon|Instinct|Apple|MI\d{2,3}X?)\b""")
# PyTorch imports these on first use. That takes seconds, which each run would pay again.
SLOW_IMPORTS = (
    (
        r"torch\.compile|\.compile\(|_dynamo|_inductor",
        ("torch._inductor.compile_fx", "torch._inductor.codegen.cpp", "torch._inductor.fx_passes.joint_graph"),
    ),
    (r"\boptim\b|checkpoint|use_deterministic|torch\.(?:func|export)\b", ("torch._dynamo",)),
    (r"backward\([^)]|\bgrad(?:check)?\(|Attention|Transformer", ("torch.fx.experimental.symbolic_shapes",)),
    (r"torchvision", ("torchvision.models",)),
)
MKLDNN_OPERATORS = re.compile(r"conv|^(?:lstm|gelu|prelu|to_mkldnn)$")
PLAIN_OPTIMISERS = {f"{name}={value}": f"{name}=False" for name in ("fused", "foreach") for value in ("True", name)}
# The gradient that comes back through these is strided, though no operator was given a strided input.
REORDERS = re.compile(r"\.(?:permute|transpose|movedim|moveaxis|swapaxes|swapdims|t|m?T)\b|rearrange")
MATRIX_PRODUCTS = frozenset(("linear", "matmul", "mm", "bmm", "addmm", "baddbmm", "einsum"))
TF32_FLAGS = {"cublas": re.compile(r"matmul[._](?:allow|fp32|precision)"), "cudnn": re.compile(r"cudnn\.")}
ATTENTION = "scaled_dot_product_attention"
NARROW_INTEGERS = frozenset(("int8", "uint8", "int16", "int32"))
# cuBLAS does not say how it splits a sum. The error grows with the root of the count, so one count stands for many.
REDUCTION_PARTS = 6
FIRST_NARROW_REDUCTION_FLAG = {"float16": (1, 11), "bfloat16": (2, 0)}
STAGE_LEFT_OUT = {"aot_eager": "Inductor", "eager": "AOTAutograd"}
GPU_PROBE = """\
import torch, torch.nn.functional as F
# Set here whichever torch.backends flags your script sets.
x, w = torch.zeros(256, 256, device="cuda"), torch.eye(256, device="cuda")
x[0, 0], x[1, 0], x[2, 0] = 1 + 3 / 4096, 1 + 1 / 512, 2 ** 17
conv = F.conv2d(x.T.reshape(1, 256, 16, 16), w.reshape(256, 256, 1, 1)).reshape(256, 256).T
for name, y in (("matmul", x @ w), ("conv2d", conv)):
    print("repro-probe", name, *y[:3, 0].tolist())
"""


DETERMINISTIC = by_option(
    "deterministic algorithms",
    Role.THREADS,
    "deterministic",
    workaround="Call `torch.use_deterministic_algorithms(True)`.",
)
TRUE_CTC_GRADIENT = by_option(
    "CTC differentiated as it computes",
    Role.TRUE_GRADIENT,
    "true_gradient",
    workaround="Its gradient is right only straight after `log_softmax`. For other scores, take the loss of "
    "`scores.log_softmax(-1)`, and subtract `scores.logsumexp(-1)` summed over each input's frames.",
)
NOT_EXPORTED = by_option(
    "the module in place of its export",
    Role.UNTRACED,
    "untraced",
    workaround="Export with distinct example tensors, and with no Python branch or number that depends on them.",
)
ONE_THREAD = by_option("one thread", Role.THREADS, "one_thread", workaround="Call `torch.set_num_threads(1)`.")


class PyTorch(Framework):
    name = "PyTorch"
    adapters = ("torch", "numpy")
    gpu_probe = GPU_PROBE
    workarounds = {
        CauseId.UNSEEDED_RNG: "Call `torch.manual_seed` before each call, and compare in `eval()` mode. Functions "
        "ignore that mode: pass them `dropout_p=0.0` or `training=self.training`. A GPU and the CPU draw different "
        "numbers from one seed, so draw on the CPU and move the result.",
        CauseId.OVERFLOW: "Cast the operator's input to a wider type with `.to(dtype)`, or rescale it first.",
        CauseId.UNSUPPORTED_DTYPE: "Give the operator inputs of one type that it supports, with `.float()` or "
        "`.to(other.dtype)`.",
        CauseId.ROUNDING: "Where more digits are needed, compute in a wider type with `.float()` or `.double()`.",
        CauseId.UNINITIALIZED_MEMORY: "Use `torch.zeros` where `torch.empty` or `torch.Tensor(sizes)` makes a tensor "
        "that is read before it is filled. If the script has none, the operator leaves its result unwritten.",
    }

    def preload(self, report: Report) -> tuple[str, ...]:
        script = report.script or ""
        return (*self.adapters, *(name for sign, names in SLOW_IMPORTS if re.search(sign, script) for name in names))

    def poses_gpu(self, report: Report) -> bool:
        script = report.script or ""
        optional = report.device == "cpu" and ASKS_FOR_GPU.search(script)
        return report.device == "gpu" or (bool(USES_GPU.search(script)) and not optional)

    def switches(self, situation: Situation) -> list[Switch]:
        eagerly = _has_graph(situation)
        return [
            *(wider.narrowed("run eagerly") if eagerly else wider for wider in (FLOAT64, FLOAT64_INPUTS)),
            *_integers(situation),
            *_backends(situation),
            *held_to_avx2(situation, "vector width", eagerly, ATEN_CPU_CAPABILITY="avx2", ONEDNN_MAX_CPU_ISA="AVX2"),
            *retyping(situation.report.script or "", PLAIN_OPTIMISERS, Role.PLAIN_KERNEL, "Use the plain optimiser."),
            *([TRUE_CTC_GRADIENT] if "ctc_loss" in situation.trace.operators else []),
            *_layouts(situation),
            *_graphs(situation),
            *([NOT_EXPORTED] if situation.uses("exported") else []),
            *_randomness(situation),
            *twin_weights(situation),
            *batch_loop(situation),
            MENDED,
            *EITHER_WAY,
            DETERMINISTIC,
            ONE_THREAD,
            *(poison.narrowed("run eagerly", eager=True) if eagerly else poison for poison in POISONS),
            *(self._gpu_modes(situation) if self.poses_gpu(situation.report) else []),
        ]

    def hardware_switches(self, situation: Situation) -> list[Switch]:
        sums = "Set the `allow_*_reduced_precision_reduction` and `allow_fp16_accumulation` flags to False."
        return [
            NO_TF32,
            by_option("half-precision GEMMs summed in float32", Role.GEMM_OFF, "wide_sums", workaround=sums),
            *_attention_paths(situation),
            by_option("cuDNN off", Role.BACKEND, "no_cudnn", workaround="Set `torch.backends.cudnn.enabled = False`."),
            DETERMINISTIC,
        ]

    def why_no_tf32(self, situation: Situation) -> str | None:
        if reason := super().why_no_tf32(situation):
            return reason
        if not _on_nvidia(situation.report):
            return "the reported device is not NVIDIA's"
        if situation.reported < (1, 7):
            return "PyTorch has TF32 only from 1.7"
        if (release_of(situation.report.environment.cuda) or (11,)) < (11,):
            return f"CUDA {situation.report.environment.cuda} has no TF32"
        if not _tf32_kinds(situation):
            return (
                "PyTorch's flags leave it off for this script's GEMMs: from 1.12, matrix products use it only if asked"
            )
        return None

    def turns_tf32_off(self, situation: Situation, words: str) -> bool:
        named = {library for library, flag in TF32_FLAGS.items() if flag.search(words)}
        needed = {"cublas" if kind == "matmul" else "cudnn" for kind in _tf32_kinds(situation)}
        return not named or needed <= named or "NVIDIA_TF32_OVERRIDE" in words

    def _gpu_modes(self, situation: Situation) -> list[Switch]:
        modes = [other_order(situation)]
        if not self.why_no_tf32(situation):
            modes.append(rounded_inputs("tf32", _tf32_workaround(situation)))
        if not _on_nvidia(situation.report):
            return modes
        for dtype, short in (("float16", "fp16"), ("bfloat16", "bf16")):
            if situation.uses(f"{dtype} reduction"):
                advice = f"Set `torch.backends.cuda.matmul.allow_{short}_reduced_precision_reduction = False`."
                if situation.reported < FIRST_NARROW_REDUCTION_FLAG[dtype]:
                    advice = "Cast this product's inputs to float32: this release has no flag for it."
                modes.append(narrow_sums(dtype, advice, REDUCTION_PARTS))
        if situation.uses("float16 accumulator") and (situation.report.environment.capability or (7, 0)) >= (7, 0):
            modes.append(narrow_sums("float16", "Leave `torch.backends.cuda.matmul.allow_fp16_accumulation` off."))
        return modes


def _on_nvidia(report: Report) -> bool:
    named = f"{report.title} {report.environment.gpu or ''}"
    by_script = OTHER_VENDOR.search(report.script or "") and "cuda" not in (report.script or "")
    return report.environment.capability is not None or not (OTHER_VENDOR.search(named) or by_script)


def _tf32_kinds(situation: Situation) -> list[str]:
    return [kind for kind in ("matmul", "conv", "rnn") if situation.uses(f"tf32 {kind}")]


def _tf32_workaround(situation: Situation) -> str:
    """In the script's own style of flag, since reading one kind after setting the other raises."""
    kinds = _tf32_kinds(situation)
    if "fp32_precision" in (situation.report.script or ""):
        flags = [f'{"cuda" if kind == "matmul" else "cudnn"}.{kind}.fp32_precision = "ieee"' for kind in kinds]
    else:
        flags = [f"{'cuda.matmul' if kind == 'matmul' else 'cudnn'}.allow_tf32 = False" for kind in kinds]
    return "Set " + " and ".join(f"`torch.backends.{flag}`" for flag in dict.fromkeys(flags)) + "."


def _has_graph(situation: Situation) -> bool:
    return situation.uses("graph") or situation.uses("TorchScript")


def _types(situation: Situation) -> set[str]:
    return {dtype for site in situation.trace.sites for dtype in site.dtypes}


def _integers(situation: Situation) -> list[Switch]:
    # A cast cannot reach into compiled code, and running it eagerly would cure the compiler's faults too.
    if _has_graph(situation) or not NARROW_INTEGERS & _types(situation):
        return []
    return [by_option("integers cast to int64", Role.INTEGERS, "integers", "int64")]


def _attention_paths(situation: Situation) -> list[Switch]:
    switches = []
    if situation.uses("fast path"):
        advice = "Call `torch.backends.mha.set_fastpath_enabled(False)` (from 2.2), or run with gradients enabled."
        switches.append(by_option("attention's fast path off", Role.BACKEND, "no_fast_path", workaround=advice))
    if ATTENTION in situation.trace.operators:
        advice = "Run it under `torch.nn.attention.sdpa_kernel(SDPBackend.MATH)`."
        if situation.reported < (2, 3):
            advice = "Call `torch.backends.cuda.enable_flash_sdp(False)`."
        math = by_option("attention's math backend", Role.BACKEND, "math_attention", workaround=advice)
        switches.append(math.model_copy(update={"evens_sides": "MATH" in (situation.report.script or "")}))
    return switches


def _backends(situation: Situation) -> list[Switch]:
    operators = {site.operator for site in situation.trace.sites if not site.posed}
    switches = _attention_paths(situation)
    half_products = operators & MATRIX_PRODUCTS and {"float16", "bfloat16"} & _types(situation)
    if half_products or any(map(MKLDNN_OPERATORS.search, operators)):
        advice = "Set `torch.backends.mkldnn.enabled = False`."
        switches.append(by_option("mkldnn off", Role.BACKEND, "no_mkldnn", workaround=advice))
    if any(name.endswith("_prepack") for name in operators):
        advice = 'Quantise activations with `reduce_range=True`, or set `torch.backends.quantized.engine = "qnnpack"`.'
        switches.append(by_option("the QNNPACK engine", Role.BACKEND, "qnnpack", workaround=advice))
    if situation.variable("ATEN_CPU_CAPABILITY") != "default":
        scalar = Switch(
            label="vector instructions off",
            role=Role.BACKEND,
            variables={"ATEN_CPU_CAPABILITY": "default"},
            at_load=_has_graph(situation),  # importing the compiler reads it
            measures="vector width",
            workaround="Set `ATEN_CPU_CAPABILITY=default`.",
        )
        switches.append(scalar)
    return switches


def _layouts(situation: Situation) -> list[Switch]:
    switches = []
    if situation.uses("strided inputs") or (
        situation.uses("backward") and REORDERS.search(situation.report.script or "")
    ):
        advice = "Pass the operator `.contiguous()` copies of its inputs, or a `.clone()` of any that share memory."
        if not situation.uses("strided inputs"):
            advice = "Make the gradient that reaches the operator contiguous, with `register_hook` on its result."
        switches.append(by_option("inputs made contiguous", Role.LAYOUT, "contiguous", workaround=advice))
    if situation.uses("plain images"):
        advice = "Pass the operator its input with `memory_format=torch.channels_last`."
        switches.append(by_option("channels-last", Role.LAYOUT, "channels_last", workaround=advice))
    formats = {f"torch.{name}": "torch.contiguous_format" for name in ("channels_last_3d", "channels_last")}
    advice = "Keep this tensor in the default format: in another, `reshape` copies it and `view` refuses it."
    return switches + retyping(situation.report.script or "", formats, Role.LAYOUT, advice)


def _graphs(situation: Situation) -> list[Switch]:
    if not situation.uses("graph"):
        advice = "Call this part without `torch.jit`."
        return [by_option("TorchScript off", Role.GRAPH, "eager", workaround=advice)] if _has_graph(situation) else []
    steps = ["eager"] if situation.uses("backend aot_eager") else []
    steps = ["aot_eager", "eager"] if situation.uses("backend inductor") else steps
    return [
        by_option("torch.compile off", Role.GRAPH, "eager", workaround="Mark this part with `torch.compiler.disable`."),
        *(
            by_option(
                f"compiled with the {step} backend",
                Role.GRAPH,
                "compile_backend",
                step,
                f'Compile with `backend="{step}"`: the fault lies in {STAGE_LEFT_OUT[step]}.',
            )
            for step in steps
        ),
    ]


def _randomness(situation: Situation) -> list[Switch]:
    offered = {
        "random layer": by_option("generators reset before each call", Role.RESEED, "reseed"),
        "same draw on both devices": by_option("the CPU's random numbers on the GPU", Role.RESEED, "shared_stream"),
        "repeated draw": by_option("each line's draw the same in every pass", Role.REDRAW, "redraw"),
        "dropout": by_option("dropout off", Role.NO_DROPOUT, "no_dropout"),
    }
    return [switch for feature, switch in offered.items() if situation.uses(feature)]
