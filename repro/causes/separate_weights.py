"""Two models that were meant to agree each drew their own weights."""

from repro.causes import unseeded_rng
from repro.causes.base import Case, Judgement, Shown
from repro.experiment.cell import Role
from repro.verdict import Confidence

ID, EXPLANATION = unseeded_rng.ID, unseeded_rng.EXPLANATION
WORKAROUND = "Copy one model's parameters into the other, or seed the generator again before building each."


def judge(case: Case) -> Judgement:
    switches = case.evidence.switches(Role.TWIN_WEIGHTS)
    if not switches or case.evidence.symptom.is_error or not case.anchor.steady or case.is_noise or case.audit().fault:
        return None
    # Any change of weights may hide a fault by luck, so other weights that stay apart must not cure it.
    alike, apart = case.evidence.test(case.anchor, switches)
    if not alike.cured or not apart.persists:
        return None
    # Equal weights would also hide an optimisation that takes one for another.
    if case.first_cure(Role.GRAPH, Role.UNTRACED, Role.BACKEND)[0]:
        return None
    sentences = ("Each model draws its own initial weights.", case.cure(alike))
    return Shown(sentences, Confidence.LIKELY, workaround=WORKAROUND)
