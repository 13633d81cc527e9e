"""Deterministic; depends on strides or memory format, beyond rounding."""

from repro.causes.base import Case, Judgement
from repro.causes.paths import judge_path
from repro.experiment.cell import Role
from repro.verdict import CauseId

ID = CauseId.LAYOUT
EXPLANATION = (
    "The operator misreads an input that is a view, or is stored in another memory format. "
    "The same values in the plain layout give the right result."
)
WORKAROUND = "Pass the operator a plain, contiguous copy of its input."


def judge(case: Case) -> Judgement:
    return judge_path(case, Role.LAYOUT)
