"""ONNX Runtime: optimisation levels and single optimisers, threads, and TF32 on the CUDA provider."""

import re

from repro.experiment.cell import Role, Switch
from repro.frameworks.base import (
    EITHER_WAY,
    FLOAT64,
    FLOAT64_INPUTS,
    POISONS,
    Framework,
    Situation,
    other_order,
    rounded_inputs,
)
from repro.intake.report import Report
from repro.verdict import CauseId

NAMES_GPU_PROVIDER = re.compile(r"(?:CUDA|Tensorrt)ExecutionProvider")
FELL_BACK = re.compile(
    r"provider '(\w{1,40})' is not in available provider names|Failed to create (\w{1,40}ExecutionProvider)"
)
OPTIMIZER = re.compile(r"optimizer (\w{1,60})")
MAX_OPTIMIZERS = 12
FIRST_WITH_USE_TF32 = (1, 18)
ONE_THREAD = Switch(
    label="one thread",
    role=Role.THREADS,
    options={"threads": 1},
    counts="threads",
    workaround="Set `SessionOptions.intra_op_num_threads = 1`.",
)
NEW_SESSION = Switch(
    label="a session seeded anew for each run", role=Role.RESEED, options={"reseed": True}, counts="reseed"
)
GPU_PROBE = """\
import numpy as np, onnxruntime as ort
from onnx import helper
x, w = np.zeros((256, 256), "float32"), np.eye(256, dtype="float32")
x[:3, 0] = 1 + 3 / 4096, 1 + 1 / 512, 2 ** 17
a, b, c = (helper.make_tensor_value_info(name, 1, [256, 256]) for name in "abc")
graph = helper.make_graph([helper.make_node("MatMul", ["a", "b"], ["c"])], "probe", [a, b], [c])
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
session = ort.InferenceSession(model.SerializeToString(), providers=["CUDAExecutionProvider"])
print(session.get_providers())
print("repro-probe", "MatMul", *session.run(None, {"a": x, "b": w})[0][:3, 0].tolist())
"""


def _level(label: str, level: str, option: str, value: str | bool) -> Switch:
    advice = f"Set `SessionOptions.graph_optimization_level` to `{level}`."
    return Switch(label=label, role=Role.GRAPH, options={option: value}, counts=option, workaround=advice)


def _without(optimizer: str) -> Switch:
    return Switch(
        label=f"`{optimizer}` off",
        role=Role.GRAPH,
        options={"without_optimizer": optimizer},
        counts="without_optimizer",
        workaround=f'Pass `disabled_optimizers=["{optimizer}"]` to `InferenceSession`.',
    )


def _provider_that_fell_back(report: Report) -> str | None:
    found = FELL_BACK.search(report.text)
    return (found[1] or found[2]) if found else None


class OnnxRuntime(Framework):
    name = "ONNX Runtime"
    adapters = ("onnxruntime", "numpy")
    gpu_probe = GPU_PROBE
    workarounds = {
        CauseId.ROUNDING: "Where more digits are needed, export that part of the model in a wider type.",
        CauseId.UNSEEDED_RNG: "Export the model without its random node, or feed the noise as an input. A session's "
        "generator moves on with each run, whatever the seed.",
        CauseId.OVERFLOW: "Put a `Cast` to a wider type before the node, or rescale its input.",
        CauseId.UNSUPPORTED_DTYPE: "Put a `Cast` around the node, to a type for which the provider has a kernel.",
    }

    def poses_gpu(self, report: Report) -> bool:
        if _provider_that_fell_back(report) == "CUDAExecutionProvider":
            return False
        return report.device == "gpu" or bool(NAMES_GPU_PROVIDER.search(report.script or ""))

    def switches(self, situation: Situation) -> list[Switch]:
        # The first run lists the optimisers that changed the graph, each rule before the group that applies it.
        found = [OPTIMIZER.fullmatch(feature) for feature in situation.trace.features]
        optimizers = sorted((each[1] for each in found if each), key=lambda name: "RuleBased" in name)
        return [
            FLOAT64,
            FLOAT64_INPUTS,
            _level("optimisation off", "ORT_DISABLE_ALL", "eager", True),
            *map(_without, optimizers[:MAX_OPTIMIZERS]),
            *(
                _level(f"{level.lower()} optimisation", f"ORT_ENABLE_{level}", "optimization_level", level)
                for level in ("EXTENDED", "BASIC")
            ),
            *([NEW_SESSION] if situation.uses("random layer") else []),
            ONE_THREAD,
            *POISONS,
            *EITHER_WAY,
            *(self._gpu_modes(situation) if self.poses_gpu(situation.report) else []),
        ]

    def why_no_tf32(self, situation: Situation) -> str | None:
        reason = super().why_no_tf32(situation)
        return reason or (None if situation.uses("use_tf32") else "the script sets `use_tf32` to 0")

    def caveats(self, situation: Situation) -> tuple[str, ...]:
        provider = _provider_that_fell_back(situation.report)
        return (
            (f"The reporter's log shows that `{provider}` did not load, so another ran for them.",) if provider else ()
        )

    def _gpu_modes(self, situation: Situation) -> list[Switch]:
        advice = (
            'Pass `("CUDAExecutionProvider", {"use_tf32": 0})` as the provider, or set `NVIDIA_TF32_OVERRIDE=0`.'
            if situation.reported >= FIRST_WITH_USE_TF32
            else "Set `NVIDIA_TF32_OVERRIDE=0`; the provider's `use_tf32` option came with 1.18."
        )
        return [other_order(situation), *([] if self.why_no_tf32(situation) else [rounded_inputs("tf32", advice)])]
