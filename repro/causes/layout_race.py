"""Intermittent; gone with a synchronous engine, and gone with the blocked-layout backend off."""

from repro.causes.base import Case, Excluded, Judgement, Shown, still_wrong
from repro.experiment.cell import Role, Switch
from repro.verdict import CauseId, Confidence

ID = CauseId.LAYOUT_RACE
EXPLANATION = (
    "The backend converts an array to or from its blocked memory layout while another thread reads it. "
    "The reader sees a half-converted array, so the fault comes and goes with scheduling."
)
WORKAROUND = "Wait for the operator to finish before reading its inputs."
MAX_SUSPECTS = 3


def judge(case: Case) -> Judgement:
    if case.anchor.steady:
        return None if case.anchor.cell.emulated else Excluded("every run gives the same result")
    switches = [*case.evidence.switches(Role.SYNCHRONOUS)[:1], *case.evidence.switches(Role.BACKEND)[:1]]
    if not switches or switches[0].role is not Role.SYNCHRONOUS:
        return None
    tallies = case.evidence.test(case.anchor, switches)
    if any(tally.persists for tally in tallies):
        return still_wrong([tally for tally in tallies if tally.persists])
    if not tallies[0].cured:
        return None
    cures = [case.cure(tally) for tally in tallies if tally.cured]
    if len(cures) < 2:
        gap = "Turning the backend off could not be shown to cure it, so another kind of race remains possible."
        return Shown((*cures, gap), Confidence.SUSPECTED, workaround=switches[0].workaround)
    operator, reason = _locate(case)
    workaround = f"{switches[1].workaround} Or wait for the operator to finish before reading its inputs."
    return Shown((*cures, *reason), operator=operator, line=case.line_of(operator), workaround=workaround)


def _locate(case: Case) -> tuple[str | None, list[str]]:
    """Reading values would hide the race, so the operator is found by waiting for one kind at a time."""
    sites = sorted(case.evidence.baseline.trace.sites, key=lambda site: not site.gemm)
    suspects = list(
        dict.fromkeys(site.operator for site in sites if case.evidence.framework.has_other_kernel(site.operator))
    )
    if len(suspects) == 1:
        return suspects[0], [f"`{suspects[0]}` is the script's only operator on that backend."]
    for operator in suspects[:MAX_SUSPECTS]:
        wait = Switch(
            label=f"a wait after `{operator}`", role=Role.LOCATE, options={"sync_after": operator}, counts="sync_after"
        )
        if cure := case.evidence.first_cure(case.anchor, [wait])[0]:
            return operator, [case.cure(cure)]
    return None, []
