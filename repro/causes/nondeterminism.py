"""Varies under fixed seeds; gone on one thread, in deterministic mode or without autotuning."""

from repro.causes.base import Case, Excluded, Judgement, Shown, blame, describe, still_wrong
from repro.experiment.cell import Role
from repro.verdict import CauseId, Confidence, State

ID = CauseId.NONDETERMINISM
EXPLANATION = (
    "Threads add to or write the same place in an order that changes from run to run. "
    "The seeds are not involved, so fixing them does not help."
)
WORKAROUND = "Run the operator on one thread."


def judge(case: Case) -> Judgement:
    if case.anchor.steady:
        return None if case.anchor.cell.emulated else Excluded("every run gives the same result")
    cure, tried = case.first_cure(Role.THREADS)
    if cure is None:
        if engine := case.first_cure(Role.SYNCHRONOUS)[0]:
            workaround = engine.cell.switches[-1].workaround
            # A synchronous engine also cures a layout race, which needs the backend.
            other_path = case.evidence.test(case.anchor, case.evidence.switches(Role.BACKEND)[:1])
            at_most = (
                Confidence.LIKELY if any(each.state is State.SHOWS for each in other_path) else Confidence.SUSPECTED
            )
            return Shown((case.cure(engine), "So operators race with each other."), at_most, workaround=workaround)
        return still_wrong(tried)
    check = case.evidence.audit(case.anchor.cell, "repeats").first_check("varies")
    sentences = [f"{describe(check)} gives different results on the same inputs."] if check else []
    return blame(check, case.cure(cure), *sentences, workaround=cure.cell.switches[-1].workaround)
