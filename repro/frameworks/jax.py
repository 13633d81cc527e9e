"""JAX: x64, jit, and the precision in which a GPU or a TPU multiplies float32 matrices."""

import re

from repro.experiment.cell import Role, Switch
from repro.frameworks.base import (
    EITHER_WAY,
    FLOAT64,
    FLOAT64_INPUTS,
    MENDED,
    NO_TF32,
    Framework,
    Situation,
    batch_loop,
    other_order,
    rounded_inputs,
)
from repro.intake.report import Report
from repro.verdict import CauseId

USES_ACCELERATOR = re.compile(r"""(?:devices\(|backend ?= ?|platforms?(?:_name)?["'], ?)["'](?:gpu|cuda|tpu)""")
FULL_PRECISION = (
    'Pass `precision="highest"` to the product, or set `jax.config.update("jax_default_matmul_precision", "highest")`.'
)
WIDE_INTEGERS = Switch(label="int64", role=Role.INTEGERS, options={"integers": "int64"}, counts="integers")
JIT_OFF = Switch(
    label="jit off",
    role=Role.GRAPH,
    options={"eager": True},
    counts="eager",
    workaround="Leave this function out of `jit`, or put `jax.lax.optimization_barrier` between its steps.",
)
NO_SIMPLIFIER = "--xla_disable_hlo_passes=algsimp"
STEADY_KERNELS = "--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0"
GPU_PROBE = """\
import jax, jax.numpy as jnp
x = jnp.zeros((256, 256), "float32").at[:3, 0].set(jnp.array([1 + 3 / 4096, 1 + 1 / 512, 2 ** 17], "float32"))
print("repro-probe", "matmul", *(x @ jnp.eye(256, dtype="float32"))[:3, 0].tolist())
"""


class Jax(Framework):
    name = "JAX"
    adapters = ("jax", "numpy")
    gpu_probe = GPU_PROBE
    workarounds = {
        CauseId.ROUNDING: 'Where more digits are needed, set `jax.config.update("jax_enable_x64", True)`: without it, '
        "JAX computes in 32 bits whatever type its input has.",
        CauseId.OVERFLOW: "Use a wider type, which for 64 bits needs `jax_enable_x64`, or rescale the input. "
        "XLA also flushes subnormal numbers to zero.",
    }

    def poses_gpu(self, report: Report) -> bool:
        return report.device in ("gpu", "tpu") or bool(USES_ACCELERATOR.search(report.script or ""))

    def switches(self, situation: Situation) -> list[Switch]:
        return [
            FLOAT64,
            FLOAT64_INPUTS,
            *([WIDE_INTEGERS] if situation.uses("integer arithmetic") else []),
            *([JIT_OFF, _without_simplifier(situation)] if situation.uses("compiled") else []),
            *batch_loop(situation),
            MENDED,
            *EITHER_WAY,
            *(self._accelerator_modes(situation) if self.poses_gpu(situation.report) else []),
        ]

    def hardware_switches(self, situation: Situation) -> list[Switch]:
        # Nothing shows that these flags were read, so only a cure counts.
        steady = Switch(
            label="no autotuning, deterministic",
            role=Role.THREADS,
            variables={"XLA_FLAGS": f"{situation.variable('XLA_FLAGS')} {STEADY_KERNELS}".strip()},
            workaround=f'Set `XLA_FLAGS="{STEADY_KERNELS}"`.',
        )
        return [NO_TF32, steady]

    def why_no_tf32(self, situation: Situation) -> str | None:
        if situation.report.device == "tpu":
            return "a TPU has no TF32"
        reason = super().why_no_tf32(situation)
        if reason is None and not situation.uses("default precision"):
            return "every float32 product asks for the highest precision"
        return reason

    def _accelerator_modes(self, situation: Situation) -> list[Switch]:
        modes = [other_order(situation)]
        if situation.report.device != "tpu":
            return modes + ([] if self.why_no_tf32(situation) else [rounded_inputs("tf32", FULL_PRECISION)])
        if not situation.uses("default precision"):
            return modes
        modes.append(rounded_inputs("bfloat16", FULL_PRECISION))
        if situation.uses("vector products"):  # a TPU takes some of these through its matrix unit
            modes.append(modes[-1].narrowed("for vectors too", vector_products=True))
        return modes


def _without_simplifier(situation: Situation) -> Switch:
    return Switch(
        label="XLA's algebraic simplifier off",
        role=Role.GRAPH,
        variables={"XLA_FLAGS": f"{situation.variable('XLA_FLAGS')} {NO_SIMPLIFIER}".strip()},
        at_load=False,
        measures="algebraic simplifier",
        workaround=f"Set `XLA_FLAGS={NO_SIMPLIFIER}`.",
    )
