"""Appears only when a GEMM multiplies, accumulates or reduces in a narrower type, other than TF32."""

from repro.causes.base import Case, Judgement
from repro.causes.narrow_modes import judge_mode
from repro.experiment.cell import Role
from repro.verdict import CauseId

ID = CauseId.GEMM_MODE
EXPLANATION = (
    "The accelerator's matrix product multiplies or adds in a narrower type than the CPU's does. "
    "The arrays keep their type, so nothing in the script shows the loss."
)
WORKAROUND = "Turn the reduced-precision GEMM mode off, or run this operator in a wider type."


def judge(case: Case) -> Judgement:
    return judge_mode(case, Role.GEMM)
