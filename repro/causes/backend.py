"""Deterministic; one library path is wrong and another right."""

from repro.causes.base import Case, Judgement
from repro.causes.paths import judge_path
from repro.experiment.cell import Role
from repro.verdict import CauseId

ID = CauseId.BACKEND
EXPLANATION = (
    "The framework has more than one implementation of this operator, and the one in use here is wrong. "
    "Another gives the right result on the same inputs."
)
WORKAROUND = "Switch to the other implementation."


def judge(case: Case) -> Judgement:
    return judge_path(case, Role.BACKEND)
