"""Wrong in float64 and under every switch, against an independent reference."""

import math

from repro.causes.base import Case, Judgement, Shown, blame, describe_fault
from repro.experiment.cell import Role
from repro.experiment.run import ROUNDOFF, Check
from repro.experiment.tally import Tally
from repro.frameworks.base import release_of
from repro.verdict import CauseId, Confidence, State

ID = CauseId.KERNEL_BUG
EXPLANATION = (
    "The operator computes the wrong thing, whatever the precision or the setting. It needs a fix in the framework."
)
WORKAROUND = "Compute the same thing from other operators until the kernel is fixed."
SAME_SIZE = 0.1
BY_FORMULA = "its documented formula"


def judge(case: Case) -> Judgement:
    if case.evidence.symptom.is_error or case.anchor.cell.emulated:
        return None
    fault = case.audit().fault
    if (case.within_rounding and not fault) or (fault and (fault.status == "range" or fault.phase == "graph")):
        return None
    wide = case.evidence.test(case.anchor, case.evidence.switches(Role.WIDER)[:1])
    # A cast or a copy in front of an operator can hide its fault from the script, but not from the audit.
    proven = bool(fault and fault.wrong_in_float64)
    unproven = () if proven else (Role.LAYOUT, Role.PLAIN_KERNEL)
    cure, tried = case.first_cure(Role.GRAPH, Role.BACKEND, *unproven, Role.SYNCHRONOUS, Role.THREADED, Role.THREADS)
    if cure:
        return None
    newer = _on_newest_release(case, may_ask=not proven)
    if not newer and not proven and (not fault or any(tally.cured for tally in wide)):
        return None
    still = [tally.label for tally in wide + tried if tally.persists]
    sentences = [describe_fault(fault)] if fault else []
    hidden = proven and any(tally.cured for tally in wide)
    sentences += ["By itself it is wrong in float64 too; in the float64 row, a cast hides that."] if hidden else []
    sentences += [f"It is still wrong with {', '.join(still)}."] if still else []
    sentences += [f"Release {newer.cell.release} is right: {case.result(newer)}."] if newer else []
    workaround = f"Upgrade to {newer.cell.release}." if newer else ""
    shows_wide = is_wrong_in_float64(case, wide)
    if unjudged := [tally.label for tally in tried if _changed_unjudged(case, tally)]:
        doubt = f"With {unjudged[0]} the output changes, and could not be checked, so that path may be right."
        return blame(fault, *sentences, doubt, at_most=Confidence.SUSPECTED, workaround=workaround)
    if fault and fault.can_mend and (doubt := _doubt_of_reference(case, fault)):
        return blame(fault, *sentences, doubt, at_most=Confidence.SUSPECTED, workaround=workaround)
    if not case.anchor.steady:
        return blame(
            fault, *sentences, "The result varies between runs.", at_most=Confidence.SUSPECTED, workaround=workaround
        )
    if fault and not proven and shows_wide and (newer or fault.against != "float64") and not fault.is_marginal:
        # The operator could not be replayed in float64 by itself, but the whole script was.
        return blame(fault, *sentences, at_most=Confidence.LIKELY, workaround=workaround)
    if not (proven if fault else shows_wide):
        doubt = "It could not be shown wrong in float64, so the algorithm may only be a poor one for this type."
        return blame(fault, *sentences, doubt, at_most=Confidence.SUSPECTED, workaround=workaround)
    if not fault:
        # A release can look fixed because its defaults changed.
        return Shown(tuple(sentences), Confidence.LIKELY, workaround=workaround)
    return blame(fault, *sentences, workaround=workaround)


def is_wrong_in_float64(case: Case, wide: list[Tally]) -> bool:
    return any(_is_as_wrong(case, tally) for tally in wide) or _is_all_float64(case) or case.is_whole


def _doubt_of_reference(case: Case, fault: Check) -> str:
    if fault.against == BY_FORMULA and case.evidence.switches(Role.GRAPH):
        return "The compiled code computes this operator in its own way, and either may be the one that is meant."
    is_elsewhere = _is_beside_the_point(case)
    return (
        "The symptom stays when that operator's result is put right, so it has another cause." if is_elsewhere else ""
    )


def _is_beside_the_point(case: Case) -> bool:
    symptom, plain = case.evidence.symptom, case.anchor.tally.runs[0]
    for tally in case.evidence.test(case.anchor, case.evidence.switches(Role.MEND)) if case.anchor.steady else ():
        run = tally.runs[0]
        is_unmoved = (run.outputs, run.comparisons) == (plain.outputs, plain.comparisons) and bool(plain.outputs)
        is_still_wrong = tally.persists and symptom.knows_right and not (symptom.needs_audit or symptom.is_guess)
        return tally.proof is not None and (is_unmoved or is_still_wrong)
    return False


def _changed_unjudged(case: Case, tally: Tally) -> bool:
    run, plain = tally.runs[0], case.anchor.tally.runs[0]
    return tally.state is State.FAILED and not run.trouble and run.outputs != plain.outputs


def _is_as_wrong(case: Case, wide: Tally) -> bool:
    """The last digits differ in float64, but not the size of the error."""
    audited = wide.runs[0].fault
    if case.evidence.symptom.needs_audit and not (audited and audited.dtype == "float64"):
        return False  # the audit met the same narrow kernel again
    before, after = (tally.readings[0].size for tally in (case.anchor.tally, wide))
    same_size = wide.persists and before and after and math.isclose(before, after, rel_tol=SAME_SIZE)
    return bool(wide.state is State.SHOWS or same_size) and not wide.runs[0].trace.missed


def _is_all_float64(case: Case) -> bool:
    types = {dtype for site in case.evidence.baseline.trace.sites for dtype in site.dtypes}
    return types & set(ROUNDOFF) == {"float64"}


def _on_newest_release(case: Case, may_ask: bool) -> Tally | None:
    if case.evidence.options.python:
        return None
    newest = case.evidence.framework.newest_release or (case.evidence.find_newest() if may_ask else None)
    if not newest or (release_of(newest) or ()) <= case.evidence.situation.ran:
        return None
    tally = case.evidence.tally([case.anchor.cell.but(release=newest)])
    # Releases draw different random numbers, so only a result known to be right counts.
    always = case.anchor.tally.hits == len(case.anchor.tally.runs)
    return tally if tally.cured and always else None
