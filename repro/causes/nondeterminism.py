"""Varies under fixed seeds; gone on one thread, in deterministic mode or without autotuning."""

import re

from repro.causes.base import Case, Excluded, Judgement, Shown, blame, describe, still_wrong
from repro.experiment.cell import Role
from repro.verdict import CauseId, Confidence, State

ID = CauseId.NONDETERMINISM
EXPLANATION = (
    "Threads add to or write the same place in an order that changes from run to run. "
    "The seeds are not involved, so fixing them does not help."
)
WORKAROUND = "Run the operator on one thread."
COUNTS_RESULTS = re.compile(r"distinct|unique|\b(?:runs|calls|repeats)\b", re.IGNORECASE)


def judge(case: Case) -> Judgement:
    if case.anchor.steady:
        return None if case.anchor.cell.emulated else _within_each_run(case)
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


def _within_each_run(case: Case) -> Judgement:
    """A script that repeats a call and counts its results prints the same count every time."""
    check = None
    if case.evidence.report.intermittent or COUNTS_RESULTS.search(case.evidence.symptom.description):
        check = case.evidence.audit(case.anchor.cell, "repeats").first_check("varies")
    if check is None:
        return Excluded("every run gives the same result")
    cure, _ = case.first_cure(Role.THREADS)
    varies = f"{describe(check)} gives different results on the same inputs."
    return blame(check, case.cure(cure), varies, workaround=cure.cell.switches[-1].workaround) if cure else None
