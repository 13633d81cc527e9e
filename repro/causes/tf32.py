"""Appears with TF32 and not with true float32, at the reported size, on a card and release that use it."""

from repro.causes.base import Case, Excluded, Judgement
from repro.causes.narrow_modes import judge_mode
from repro.experiment.cell import Role
from repro.verdict import CauseId

ID = CauseId.TF32
EXPLANATION = (
    "From Ampere on, NVIDIA cards round the inputs of float32 convolutions and matrix products to 10 fraction bits. "
    "This is intended, and moves results by about 1e-4 to 1e-3 of their size."
)
WORKAROUND = "Set `NVIDIA_TF32_OVERRIDE=0`."


def judge(case: Case) -> Judgement:
    evidence = case.evidence
    if evidence.framework.poses_gpu(evidence.report) and (reason := evidence.framework.why_no_tf32(evidence.situation)):
        return Excluded(reason)
    return judge_mode(case, Role.TF32)
