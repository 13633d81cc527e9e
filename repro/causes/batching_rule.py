"""`vmap` gives another result than the loop that it stands for, in float64 too."""

import re

from repro.causes import kernel_bug
from repro.causes.base import Case, Judgement, Shown
from repro.experiment.cell import Role
from repro.verdict import Confidence

ID, EXPLANATION = kernel_bug.ID, kernel_bug.EXPLANATION
WORKAROUND = "Loop over the batch in place of `vmap`, until the batching rule is fixed."
OWN_RULE = re.compile(r"def vmap\b|register_vmap|def_vmap|custom_vmap|primitive_batchers|callback\(")
DRAWS_BY_BATCH = re.compile(r"rbg|prng_impl|\bimpl ?=")  # such generators are not meant to match a loop


def judge(case: Case) -> Judgement:
    if not case.evidence.switches(Role.LOOP) or case.evidence.symptom.is_error or not case.anchor.steady:
        return None
    if case.is_noise or case.anchor.cell.switches or case.audit().fault:
        return None
    loop = case.first_cure(Role.LOOP)[0]
    if not loop or case.first_cure(Role.WIDER, Role.GRAPH, Role.BACKEND)[0]:
        return None
    script, wide = case.evidence.report.script or "", case.first_cure(Role.WIDER)[1]
    doubts = []
    if OWN_RULE.search(script):
        doubts.append("The script has a batching rule of its own, which may be the one at fault.")
    if DRAWS_BY_BATCH.search(script):
        doubts.append("The script's random generator may draw other numbers for a batch by design.")
    if "state under vmap" in loop.runs[0].trace.features:
        doubts.append("The function may change state, which `vmap` does once and a loop does for each member.")
    if not kernel_bug.is_wrong_in_float64(case, wide[:1]):
        doubts.append("It could not be shown wrong in float64.")
    first = "The function is right on each member of the batch, so the fault is in an operator's batching rule."
    return Shown(
        (first, case.cure(loop), *doubts),
        Confidence.SUSPECTED if doubts else Confidence.LIKELY,
        "vmap",
        None,
        WORKAROUND,
    )
