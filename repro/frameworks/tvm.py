"""TVM: optimising passes, fast-math and threads. A GPU target is compiled for the CPU."""

import re

from repro.experiment.cell import Role, Switch
from repro.experiment.run import Failure
from repro.frameworks.base import FLOAT64, POISONS, Framework, Situation, other_order
from repro.intake.report import Report
from repro.verdict import CauseId

USES_GPU = re.compile(r"""["'](?:cuda|nvidia/|rocm|opencl|vulkan|metal)\b|tvm\.(?:cuda|gpu|rocm)\(|target\.cuda\(""")
USES_RELAY = re.compile(r"\brelay\b|graph_(?:executor|runtime)|create_schedule|autotvm|auto_scheduler")
FIRST_WITHOUT_RELAY = (0, 20)
MISSING_API = ("ImportError", "ModuleNotFoundError", "AttributeError")
CHANGED_BY_PASS = re.compile(r"pass ([\w.]{1,60})")
OPTIMIZATION_OFF = Switch(
    label="optimisation off",
    role=Role.GRAPH,
    options={"eager": True},
    counts="eager",
    workaround="Build under `PassContext(opt_level=0)`, with no optimising pass, for a target with `opt-level` 0.",
)
FAST_MATH_OFF = Switch(
    label="fast-math off",
    role=Role.GRAPH,
    options={"exact_math": True},
    counts="exact_math",
    workaround="Take `fast-math` out of the target: it lets LLVM reorder sums and assume that nothing is NaN or inf.",
)
LLVM_UNOPTIMIZED = Switch(
    label="LLVM at -O0",
    role=Role.GRAPH,
    options={"plain_llvm": True},
    counts="plain_llvm",
    workaround="Give the target `opt-level` 0.",
)
ONE_THREAD = Switch(
    label="one thread",
    role=Role.THREADS,
    variables={"TVM_NUM_THREADS": "1"},
    at_load=False,
    measures="TVM thread count",
    workaround="Set `TVM_NUM_THREADS=1`, and check that no `parallel` loop runs over a reduction axis.",
)


def _without(name: str) -> Switch:
    return Switch(
        label=f"`{name}` off",
        role=Role.GRAPH,
        options={"without_pass": name},
        counts="without_pass",
        workaround=f"Leave the `{name}` pass out.",
    )


class Tvm(Framework):
    name = "TVM"
    adapters = ("tvm", "numpy")
    workarounds = {
        CauseId.ROUNDING: "Where more digits are needed, accumulate in a wider type.",
        CauseId.OVERFLOW: "Cast with `astype` to a wider type inside the computation, or rescale its input.",
    }

    def poses_gpu(self, report: Report) -> bool:
        return report.device == "gpu" or bool(USES_GPU.search(report.script or ""))

    def switches(self, situation: Situation) -> list[Switch]:
        passes = [CHANGED_BY_PASS.fullmatch(feature) for feature in situation.trace.features]
        return [
            FLOAT64,
            OPTIMIZATION_OFF,
            *([FAST_MATH_OFF] if situation.uses("fast-math") else []),
            *(_without(found[1]) for found in passes if found),
            LLVM_UNOPTIMIZED,
            ONE_THREAD,
            *POISONS,
            *([other_order(situation)] if self.poses_gpu(situation.report) else []),
        ]

    def why_no_tf32(self, situation: Situation) -> str | None:
        if re.search("cublas|cudnn|cutlass", situation.report.script or "", re.IGNORECASE):
            return super().why_no_tf32(situation) if not situation.may_have_tf32 else None
        return "the kernels that TVM generates multiply float32 in full"

    def why_unrunnable(self, situation: Situation, failure: Failure) -> str | None:
        old_api = USES_RELAY.search(situation.report.script or "")
        if not old_api or situation.ran < FIRST_WITHOUT_RELAY or failure.type not in MISSING_API:
            return None
        named = situation.reported < FIRST_WITHOUT_RELAY
        release = f"TVM {situation.report.reported_version}" if named else "TVM 0.19 or older"
        return (
            f"A build of {release}: the script uses `{old_api[0]}`, which was removed with Relay in 0.20, and this run "
            f"had {situation.environment.version}. With such a build, use `repro run --python PATH`; or restate the "
            "script in Relax."
        )
