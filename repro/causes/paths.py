"""The evidence that `backend` and `layout` share: a deterministic fault that another path does not have."""

from dataclasses import replace

from repro.causes.base import Case, Excluded, Judgement, Shown, blame, describe_fault, still_wrong
from repro.causes.distances import ALIKE, worst_comparison
from repro.experiment.cell import Role, Switch
from repro.experiment.run import Check
from repro.experiment.tally import Tally
from repro.verdict import Confidence, State

MAX_SUSPECTS = 4


def judge_path(case: Case, role: Role) -> Judgement:
    cure, tried = case.first_cure(role)
    cure = cure or _right_by_audit(case, tried)
    if cure is None:
        return still_wrong(tried)
    audited = case.audit()
    if role is Role.LAYOUT and audited.fault and audited.fault.wrong_in_float64:
        return Excluded(f"`{audited.fault.operator}` is wrong by itself on plain inputs too")
    if not audited.fault and case.is_noise:
        return Excluded("the gap is within rounding")
    if not audited.fault and _passes_narrowly(case, cure):
        return None
    workaround = cure.cell.switches[-1].workaround
    if not case.anchor.steady and not (audited.fault and _varies_only_with_memory(case)):
        doubt = "The result varies between runs, so a race on that path is not ruled out."
        return Shown((case.cure(cure), doubt), Confidence.SUSPECTED, workaround=workaround)
    if audited.fault and _only_ran_eagerly(case, cure, audited.fault):
        return None
    if audited.fault and audited.fault.residue and audited.fault.phase != "graph":
        doubt = "The result should cancel to zero, and one path may only hit that by luck."
        return blame(audited.fault, case.cure(cure), doubt, at_most=Confidence.SUSPECTED, workaround=workaround)
    if audited.fault:
        shown = blame(audited.fault, case.cure(cure), describe_fault(audited.fault), workaround=workaround)
        return replace(shown, operator=shown.operator or _only_suspect(case))
    return _with_no_fault_found(case, role, cure)


def _with_no_fault_found(case: Case, role: Role, cure: Tally) -> Shown:
    audited, workaround = case.audit(), cure.cell.switches[-1].workaround
    if case.evidence.symptom.is_error:
        operator, line = (audited.raised.operator, audited.raised.line) if audited.raised else (None, None)
        return Shown((case.cure(cure),), operator=operator, line=line, workaround=workaround)
    if eager := case.evidence.first_cure(case.anchor, case.evidence.switches(Role.GRAPH)[:1])[0]:
        operator = _only_suspect(case)
        return Shown(
            (case.cure(cure), f"It needs the graph too: it is also gone with {eager.label}."),
            Confidence.LIKELY,
            operator,
            case.line_of(operator),
            workaround,
        )
    if (
        case.first_cure(Role.WIDER)[0]
        and audited.checks
        and not case.wants_a_gap
        and case.evidence.symptom.read(audited).state is case.anchor.tally.state
    ):
        # Each operator was right in a run that showed the symptom, so a tiny difference may have been amplified.
        doubt = "Every operator was within its bound, so rounding that the script amplifies is not ruled out."
        return Shown((case.cure(cure), doubt), Confidence.SUSPECTED, workaround=workaround)
    if cure.cell.switches[-1].evens_sides and _every_path_is_right(case):
        doubt = "That runs one path on both sides. Each is right on its own inputs, so those may differ between them."
        return Shown((case.cure(cure), doubt), Confidence.SUSPECTED, workaround=workaround)
    made = _first_nan_that_goes(case, cure) if case.is_not_finite else None
    located = blame(made) if made else _locate(case, role, cure)
    return replace(located, evidence=(case.cure(cure),), workaround=workaround)


def _every_path_is_right(case: Case) -> bool:
    audited = case.audit()
    is_clean = not audited.first_check("unchecked", "not-finite") and not case.is_not_finite
    return is_clean and case.evidence.symptom.read(audited).state is State.SHOWS


def _passes_narrowly(case: Case, cure: Tally) -> bool:
    """Two paths that err about alike can fall on either side of the script's tolerance."""
    before, after = (worst_comparison(tally.runs[0]) for tally in (case.anchor.tally, cure))
    if not before or not after or (before.line, before.index) != (after.line, after.index):
        return False
    return bool(case.anchor.tally.runs[0].raised) and after.gap < before.gap < ALIKE * after.gap


def _first_nan_that_goes(case: Case, cure: Tally) -> Check | None:
    """The script may make others on purpose, as a mask does."""
    before, after = (
        [check for check in run.checks if check.status == "not-finite"]
        for run in (case.audit(), case.evidence.audit(cure.cell))
    )
    left = {(check.operator, check.line) for check in after}
    return next((check for check in before if (check.operator, check.line) not in left), None)


def _varies_only_with_memory(case: Case) -> bool:
    """As when a kernel reads past its input. The result is then steadily wrong in clean memory."""
    cells = [case.anchor.cell.plus(zeros) for zeros in case.evidence.switches(Role.POISON)[:1]]
    tallies = [case.evidence.tally([cell.but(repeat=number) for number in range(3)]) for cell in cells]
    return any(tally.persists and len(tally.signatures) == 1 for tally in tallies)


def _only_ran_eagerly(case: Case, cure: Tally, fault: Check) -> bool:
    """A switch on single operators takes a graph apart. Then it must also mend the operator that it would blame."""
    eager = case.evidence.first_cure(case.anchor, case.evidence.switches(Role.GRAPH)[:1])[0]
    if not eager or fault.phase == "graph":
        return False
    left = case.evidence.audit(cure.cell).fault
    return left is not None and (left.operator, left.line) == (fault.operator, fault.line)


def _only_suspect(case: Case) -> str | None:
    suspects = list(filter(case.evidence.framework.has_other_kernel, case.evidence.baseline.trace.operators))
    return suspects[0] if len(suspects) == 1 else None


def _right_by_audit(case: Case, tried: list[Tally]) -> Tally | None:
    """The report may not say enough to know a right result. The operator coming back within its bound does."""
    changed = [tally for tally in tried if tally.state is State.OTHER]
    fault = case.audit().fault if changed and case.anchor.steady else None
    for tally in changed if fault else ():
        audited = case.evidence.audit(tally.cell)
        # Two paths that err about alike can fall on either side of the bound.
        right = [
            check for check in audited.checks if fault and check.status == "ok" and check.error * ALIKE < fault.error
        ]
        checked = {(check.operator, check.phase, check.dtype) for check in right}
        if fault and not audited.fault and (fault.operator, fault.phase, fault.dtype) in checked:
            return case.evidence.reread(tally, State.ABSENT)
    return None


def _locate(case: Case, role: Role, cure: Tally) -> Shown:
    """The audit's reads hid the fault. So reroute one kind of operator at a time, and see which cures it."""
    operators = dict.fromkeys(site.operator for site in case.evidence.baseline.trace.sites)
    suspects = [name for name in operators if case.evidence.framework.has_other_kernel(name)]
    for switch in case.evidence.switches(role if role is Role.LAYOUT else Role.WIDER)[:1]:
        for name in reversed(suspects[-MAX_SUSPECTS:]):
            if _cures_alone(case, switch, name):
                return Shown((), operator=name, line=case.line_of(name))
    switch = cure.cell.switches[-1]
    rerouted = list(cure.runs[0].trace.acted.get(switch.counts or "", ()))
    if role is Role.BACKEND and len(rerouted) == 1 and rerouted[0] in operators:
        return Shown((), operator=rerouted[0], line=case.line_of(rerouted[0]))
    copied = rerouted if role is Role.LAYOUT else []
    enough = [name for name in copied if len(copied) <= MAX_SUSPECTS and _cures_alone(case, switch, name)]
    return Shown((), operator=enough[0], line=case.line_of(enough[0])) if len(enough) == 1 else Shown(())


def _cures_alone(case: Case, switch: Switch, operator: str) -> bool:
    alone = switch.narrowed(f"`{operator}` only", operator=operator).model_copy(update={"role": Role.LOCATE})
    return case.evidence.first_cure(case.anchor, [alone])[0] is not None
