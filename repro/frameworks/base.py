"""What the engine must know of a framework. The base class serves any script, with the generic switches."""

from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from repro.environments.environment import Environment
from repro.experiment.cell import GPU_ARITHMETIC, Role, Switch
from repro.experiment.run import Failure, Trace
from repro.intake.report import Report
from repro.verdict import CauseId

FIRST_TF32_CAPABILITY = (8, 0)
FLOAT64 = Switch(label="float64", role=Role.WIDER, options={"widen": "float64"}, counts="widen")
FLOAT64_INPUTS = FLOAT64.narrowed("inputs too", widen_inputs=True)
POISONS = [
    Switch(label=f"new memory filled with {words}", role=Role.POISON, options={"poison": fill}, counts="poison")
    for fill, words in (("zero", "zeros"), ("large", "large numbers"), ("nan", "NaN"))
]
MENDED = Switch(
    label="the operator put right",
    role=Role.MEND,
    options={"mend": True, "audit": "values"},
    counts="mend",
)
NO_TF32 = Switch(
    label="TF32 off",
    role=Role.TF32_OFF,
    variables={"NVIDIA_TF32_OVERRIDE": "0"},
    measures=GPU_ARITHMETIC,
    workaround="Set `NVIDIA_TF32_OVERRIDE=0`.",
)
SAME_SEED = Switch(label="every generator seeded", role=Role.RESEED, options={"same_seed": True})
SEEDED_TOGETHER = Switch(
    label="all generators seeded where the script seeds one",
    role=Role.RESEED,
    options={"seed_together": True},
    counts="seed_together",
)


@dataclass(frozen=True)
class Situation:
    """All that decides which switches are worth trying."""

    report: Report
    environment: Environment
    trace: Trace

    @property
    def ran(self) -> tuple[int, ...]:
        return release_of(self.environment.version) or (0,)

    @property
    def reported(self) -> tuple[int, ...]:
        """The release whose defaults apply: the reporter's, even where another stands in for it."""
        return release_of(self.report.reported_version) or self.ran

    @property
    def may_have_tf32(self) -> bool:
        return (self.report.environment.capability or FIRST_TF32_CAPABILITY) >= FIRST_TF32_CAPABILITY

    def uses(self, feature: str) -> bool:
        return feature in self.trace.features

    def variable(self, name: str, default: str = "") -> str:
        return self.report.environment.variables.get(name, default)

    def posed_gemm_types(self) -> set[str]:
        return {dtype for site in self.trace.posed_gemms for dtype in site.dtypes}


def release_of(version: str | None) -> tuple[int, ...] | None:
    try:
        return Version(version).release if version else None
    except InvalidVersion:
        return None


def by_option(label: str, role: Role, option: str, value: str | int = True, workaround: str = "") -> Switch:
    """A switch that the adapter applies, and proves by counting the calls that it changed."""
    return Switch(label=label, role=role, options={option: value}, counts=option, workaround=workaround)


EITHER_WAY = [
    by_option(f"results rounded up or down by chance{nth}", Role.EITHER_WAY, "either_way", toss)
    for toss, nth in enumerate(("", ", again"))
]


def batch_loop(situation: Situation) -> list[Switch]:
    return [by_option("a loop in place of `vmap`", Role.LOOP, "batch_loop")] if situation.uses("vmap") else []


def twin_weights(situation: Situation) -> list[Switch]:
    labels = {"alike": "weights of one shape drawn alike", "apart": "weights of one shape drawn anew"}
    switches = [by_option(label, Role.TWIN_WEIGHTS, "twin_weights", mode) for mode, label in labels.items()]
    return switches if situation.uses("weights of one shape") else []


def rounded_inputs(name: str, workaround: str) -> Switch:
    """A GPU mode in which float32 GEMMs round their inputs to a narrower format."""
    return Switch(
        label="TF32" if name == "tf32" else f"{name} GEMM inputs",
        role=Role.TF32 if name == "tf32" else Role.GEMM,
        options={"gemm": {"data": "float32", "inputs": name}},
        counts="gemm",
        workaround=workaround,
        input_format=name,
    )


def narrow_sums(dtype: str, workaround: str, parts: int | None = None) -> Switch:
    """A GPU mode in which half-precision GEMMs add in their own type: every product, or a few partial sums."""
    return Switch(
        label=f"{dtype} GEMM accumulator" if parts is None else f"GEMM reduced in {dtype}, in {parts} parts",
        role=Role.GEMM,
        options={"gemm": {"data": dtype, "accumulate": dtype, **({"parts": parts} if parts else {})}},
        counts="gemm",
        workaround=workaround,
    )


def held_to_avx2(situation: Situation, measures: str, at_load: bool, **variables: str) -> list[Switch]:
    """None where the reporter chose the instruction set."""
    switch = Switch(label="AVX2 at most", role=Role.OLDER_CPU, variables=variables, at_load=at_load, measures=measures)
    return [] if any(map(situation.variable, variables)) else [switch]


def other_order(situation: Situation) -> Switch:
    types = {dtype for site in situation.trace.sites for dtype in site.dtypes}
    half = {"float16", "bfloat16"} & types
    label = "another rounding order" if half or types == {"float64"} else "true float32, another rounding order"
    # The posed GPU rounds once, and a real one at every step.
    return Switch(label=label, role=Role.REORDER, options={"exact_gpu": True}, counts="exact_gpu", rough=not half)


class Framework:
    name = "Python"
    adapters: tuple[str, ...] = ("numpy",)  # in the probe
    newest_release: str | None = None  # where it is known without asking an index
    workarounds: dict[CauseId, str] = {}
    gpu_probe: str | None = None  # prints "repro-probe NAME a b c" for each GEMM; see causes/gpu_probe.py

    on_gpu = False  # runs get the host's real GPU

    def preload(self, report: Report) -> tuple[str, ...]:
        """Adapters, and any plain modules that each run would otherwise import again."""
        return self.adapters

    def poses_gpu(self, report: Report) -> bool:
        return False

    def switches(self, situation: Situation) -> list[Switch]:
        """Those that this release has and that could matter to this script, most telling first within a role."""
        return [FLOAT64, FLOAT64_INPUTS, *POISONS]

    def hardware_switches(self, situation: Situation) -> list[Switch]:
        """What only a real GPU has: TF32_OFF, GEMM_OFF, BACKEND (cuDNN) and THREADS (determinism, autotuning)."""
        return [NO_TF32]

    def why_no_tf32(self, situation: Situation) -> str | None:
        """Why TF32 cannot have acted for the reporter; None if it can."""
        if not situation.may_have_tf32:
            return f"the reported card, `{situation.report.environment.gpu}`, has no TF32"
        if situation.variable("NVIDIA_TF32_OVERRIDE") == "0":
            return "`NVIDIA_TF32_OVERRIDE=0` was set"
        if "float32" not in situation.posed_gemm_types():
            return "the script runs no float32 GEMM on the GPU"
        return None

    def turns_tf32_off(self, situation: Situation, words: str) -> bool:
        """Whether the switch that the reporter's words name reaches all of this script's GEMMs."""
        return True

    def caveats(self, situation: Situation) -> tuple[str, ...]:
        return ()

    def why_unrunnable(self, situation: Situation, failure: Failure) -> str | None:
        """What the reporter must supply, where the framework knows better than the error's text."""
        return None

    def has_other_kernel(self, operator: str) -> bool:
        """Whether a backend switch gives this operator another kernel."""
        return True
