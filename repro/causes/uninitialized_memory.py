"""The wrong values follow what the allocator is poisoned with."""

import re
from dataclasses import replace

from repro.causes.base import Case, Excluded, Judgement, Shown, blame, describe, describe_fault
from repro.experiment.cell import TRACED_REPEAT, Cell, Role, Switch
from repro.experiment.symptom.printed import rows_of
from repro.experiment.tally import Tally
from repro.frameworks.base import POISONS
from repro.verdict import CauseId, Confidence, State

ID = CauseId.UNINITIALIZED_MEMORY
EXPLANATION = (
    "Part of a buffer is read although nothing wrote it, so the result holds whatever the memory held before. "
    "It can look right for as long as that memory happens to be zero."
)
WORKAROUND = "Zero the buffer before the operator uses it, or compute the same thing with another operator."
RUNS_WHEN_VARYING = 3
ASKS_FOR_UNWRITTEN = re.compile(r"\.((?:new_)?empty(?:_like|_strided)?(?=\()|(?:Float|Double)?Tensor(?=\(\w+, *\w))")


def judge(case: Case) -> Judgement:
    evidence = case.evidence
    if evidence.symptom.is_error or case.anchor.cell.emulated or (case.within_rounding and case.anchor.steady):
        return None
    fills = evidence.switches(Role.POISON)[:2]
    judgement = _with_fills(case, fills)
    if isinstance(judgement, Shown) or case.anchor.steady or not any(fill.options.get("eager") for fill in fills):
        return judgement
    # Eager runs see past a graph's reuse of memory, but not a buffer that only the graph leaves unwritten.
    in_graph = _with_fills(case, POISONS[:2])
    return in_graph if isinstance(in_graph, Shown) else judgement


def _with_fills(case: Case, fills: list[Switch]) -> Judgement:
    evidence = case.evidence
    clean = case.anchor.cell.but(
        switches=tuple(each for each in case.anchor.cell.switches if each.role is not Role.POISON)
    )
    # Both fills are finite: a kernel that multiplies its old output by zero is harmless, yet NaN would pass through it.
    cells = [clean.plus(poison) for poison in fills]
    if not cells:
        return None
    count = 1 if case.anchor.steady else RUNS_WHEN_VARYING
    columns = [[cell.but(repeat=number) for number in range(count)] for cell in cells]
    if case.anchor.steady:
        evidence.need(*evidence.prepared(cells))
    for runs in sorted({min(2, count), count}):
        zeros = evidence.tally(columns[0][:runs])
        if len(zeros.signatures) > 1:
            return Excluded("the result still varies when new memory is always zero")
    large = evidence.tally(columns[1])
    if not all(tally.proof and tally.completed for tally in (zeros, large)):
        return None
    if not _differ(zeros, large):
        is_alike = zeros.signatures == large.signatures
        return _in_other_figures(case, zeros, large) or (_by_stale_nan(case, zeros, count) if is_alike else None)
    # Only the compared values differ, which plain repeats do not record: they may differ in any two runs.
    if zeros.signatures & large.signatures and not _compares_alike_again(case, zeros):
        return Excluded("the result still varies when new memory is always zero")
    if zeros.persists and not large.cured and (plain := _cured_by_layout(case, cells[1])):
        return Excluded(f"still wrong in zeroed memory, and right in dirty memory with {plain.label}")
    wrong = sum(reading.state in (State.SHOWS, State.OTHER) for reading in large.readings)
    if wrong < count and zeros.signatures & large.signatures:
        return None
    return _by_audit(case, zeros, large)


def _in_other_figures(case: Case, zeros: Tally, large: Tally) -> Shown | None:
    """The symptom is the audit's and sees no change, but what the script prints follows the fill."""
    printed = [repr(rows_of(tally.runs[0].outputs)) for tally in (zeros, large)]
    if not case.evidence.symptom.needs_audit or printed[0] == printed[1]:
        return None
    (again,) = case.evidence.need(*case.evidence.prepared([zeros.cell.but(repeat=TRACED_REPEAT)]))
    if repr(rows_of(again.outputs)) != printed[0]:
        return None
    shown = _without_check(case, ["What the script prints follows what new memory holds."])
    return replace(shown, at_most=Confidence.LIKELY if zeros.cured else Confidence.SUSPECTED)


def _by_audit(case: Case, zeros: Tally, large: Tally) -> Shown | None:
    """The fills give different results. The audit may see which buffer is the reason."""
    audited = case.evidence.audit(large.cell)
    check = audited.first_check("unwritten") or audited.fault
    if not check and not case.anchor.steady and len(large.signatures) > 1:
        return None  # a fault that comes and goes can mimic this by chance
    results = f"With zeros: {case.result(zeros)}. With large numbers: {case.result(large)}."
    if not audited.first_check("unwritten"):
        if _only_the_audit_differs(case, zeros, large):
            return None
        if case.anchor.steady and _varies_after_all(case, zeros.cell):
            doubt = f"{results} But runs with zeros differ from each other too, so that may be chance."
            return blame(check, doubt, at_most=Confidence.SUSPECTED)
        if _may_read_elsewhere(case, zeros):
            doubt = "Zeros do not mend it and float64 does, so a kernel may be reading outside its input."
            return blame(
                check, f"The result follows what new memory holds. {results}", doubt, at_most=Confidence.SUSPECTED
            )
    sentences = [f"The result follows what new memory holds. {results}"]
    if check:
        unwritten = f"{describe(check)} keeps what its buffer held before."
        sentences.append(unwritten if check.status == "unwritten" else describe_fault(check))
    return blame(check, *sentences) if check else _without_check(case, sentences)


def _may_read_elsewhere(case: Case, zeros: Tally) -> bool:
    if not zeros.persists or not case.anchor.steady or ASKS_FOR_UNWRITTEN.search(case.evidence.report.script or ""):
        return False
    wide = case.evidence.test(case.anchor, case.evidence.switches(Role.WIDER)[:1])
    return any(tally.cured for tally in wide) and not case.first_cure(Role.BACKEND)[0]


def _only_the_audit_differs(case: Case, zeros: Tally, large: Tally) -> bool:
    """The audit calls an operator on inputs of its own, where it may race although the script's call does not."""
    printed = zeros.runs[0].outputs
    return case.evidence.symptom.needs_audit and zeros.persists and bool(printed) and printed == large.runs[0].outputs


def _varies_after_all(case: Case, zeroed: Cell) -> bool:
    """A result with few possible values often looks steady in two runs."""
    return len(case.evidence.tally([zeroed.but(repeat=number) for number in range(RUNS_WHEN_VARYING)]).signatures) > 1


def _without_check(case: Case, sentences: list[str]) -> Shown:
    """The script may have asked for unwritten memory itself."""
    script = case.evidence.report.script or ""
    found = ASKS_FOR_UNWRITTEN.search(script)
    if not found:
        return Shown(tuple(sentences))
    line = script.count("\n", 0, found.start()) + 1
    return Shown(
        (*sentences, f"`{found[1]}` on line {line} returns memory that nothing has written."),
        operator=found[1],
        line=line,
    )


def _by_stale_nan(case: Case, zeros: Tally, count: int) -> Judgement:
    """Memory that is multiplied by zero matters only if it holds NaN. A clean fill must then cure a plain run."""
    fills = case.evidence.switches(Role.POISON)[2:] if zeros.cured and not case.anchor.cell.switches else []
    for fill in fills:
        nans = case.evidence.tally([Cell(switches=(fill,), repeat=number) for number in range(count)])
        if nans.hits == count:
            results = f"With zeros: {case.result(zeros)}. With NaN: {case.result(nans)}."
            return Shown((f"The result follows what new memory holds. {results}",), Confidence.LIKELY)
    return Excluded("the result is the same whatever new memory is filled with")


def _cured_by_layout(case: Case, poisoned: Cell) -> Tally | None:
    """Tried in dirty memory, since a copy could otherwise cure it by luck."""
    tallies = (case.evidence.tally([poisoned.plus(switch)]) for switch in case.evidence.switches(Role.LAYOUT)[:1])
    return next((tally for tally in tallies if tally.cured), None)


def _compares_alike_again(case: Case, tally: Tally) -> bool:
    (again,) = case.evidence.need(*case.evidence.prepared([tally.cell.but(repeat=TRACED_REPEAT)]))
    return again.comparisons == tally.runs[0].comparisons


def _differ(zeros: Tally, large: Tally) -> bool:
    return not zeros.signatures & large.signatures or zeros.runs[0].comparisons != large.runs[0].comparisons != ()
