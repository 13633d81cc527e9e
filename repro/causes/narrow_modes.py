"""The evidence that TF32 and the other narrow GEMM modes share."""

from dataclasses import replace

from repro.causes.base import Case, Excluded, Judgement, Shown, blame, still_wrong
from repro.causes.gpu_probe import formats_for
from repro.experiment.cell import Role
from repro.experiment.evidence import Evidence
from repro.experiment.symptom.base import EMULATED_FACTOR
from repro.experiment.tally import Tally
from repro.figures import counted
from repro.intake.report import Trial
from repro.verdict import Confidence, State

LARGEST_NARROWING = 0.1  # of an operator's result
TF32_OFF = ("NVIDIA_TF32_OVERRIDE=0", "tf32-off")


def _tf32_trial(evidence: Evidence) -> Trial | None:
    """A flag that does not reach this script's GEMMs says nothing by failing to cure it."""
    types = {dtype for site in evidence.baseline.trace.posed_gemms for dtype in site.dtypes}
    if types and types <= {"float16", "bfloat16"} and not evidence.switches(Role.TF32):
        return None
    trials = (trial for trial in reversed(evidence.report.trials) if trial.setting in TF32_OFF)
    reaches = evidence.framework.turns_tf32_off
    return next((trial for trial in trials if trial.cured or reaches(evidence.situation, trial.quote)), None)


def _against(evidence: Evidence, tally: Tally) -> str | None:
    """What the reporter's own experiments say against a mode."""
    mode, trial = tally.cell.switches[0], _tf32_trial(evidence)
    probed = formats_for((site.operator for site in evidence.baseline.trace.posed_gemms), evidence.report.text)
    probed -= {"float32"}
    if probed and mode.input_format and mode.input_format not in probed:
        return f"the reporter's probe shows {' and '.join(sorted(probed))} inputs"
    if trial and trial.cured != (mode.role is Role.TF32):
        return f"the reporter saw it {'go' if trial.cured else 'stay'} with TF32 turned off"
    return None


def judge_mode(case: Case, role: Role) -> Judgement:
    emulation, report = case.emulation, case.evidence.report
    if case.evidence.framework.on_gpu:
        return _on_hardware(case, Role.TF32_OFF if role is Role.TF32 else Role.GEMM_OFF)
    if emulation is None or not case.anchor.cell.emulated:
        return (
            Excluded("it shows without any narrowed arithmetic") if case.evidence.framework.poses_gpu(report) else None
        )
    fitting = emulation.of_role(role)
    standing = [tally for tally in emulation.fitting if not _against(case.evidence, tally)]
    if not fitting:
        tried = [
            each for each in emulation.tried if each.cell.switches[0].role is role and each.state is not State.INERT
        ]
        return Excluded(f"emulated: {case.result(tried[0])}") if tried else None
    if not (mine := [tally for tally in fitting if tally in standing]):
        return Excluded(_against(case.evidence, fitting[0]) or "")
    rivals = [tally for tally in standing if tally.cell.switches[0].role is not role]
    if case.evidence.symptom.size is not None and any(each.cell.switches[0].role is Role.REORDER for each in rivals):
        return Excluded("another rounding order alone gives a gap of the reported size")
    shown = _evidence_for(case, mine[0], len(emulation.tried))
    doubts = _doubts(case, rivals, shown.operator)
    return replace(shown, evidence=shown.evidence + doubts, at_most=Confidence.SUSPECTED) if doubts else shown


def _on_hardware(case: Case, off: Role) -> Judgement:
    cure, tried = case.first_cure(off)
    if cure is None:
        return still_wrong(tried)
    # Another mode is another kernel too, and may only have stepped around a faulty one.
    fault = case.audit().fault
    if fault and fault.status == "wrong" and fault.error > LARGEST_NARROWING:
        return Excluded(f"`{fault.operator}` is off by far more than a narrower format explains")
    return blame(fault, case.cure(cure), workaround=cure.cell.switches[-1].workaround)


def _evidence_for(case: Case, tally: Tally, tried: int) -> Shown:
    evidence, mode = case.evidence, tally.cell.switches[0]
    reported = f" Reported: {evidence.symptom.reported}." if evidence.symptom.size is not None else ""
    digits = " These are the reporter's figures, digit for digit." if tally.readings[0].exact else reported
    sentences = [f"With {mode.label} emulated: {case.result(tally)}.{digits}"]
    floor = next(
        (
            each
            for each in (case.emulation.tried if case.emulation else ())
            if each.cell.switches[0].role is Role.REORDER
        ),
        None,
    )
    if floor and floor.completed:
        sentences.append(f"The noise floor, with nothing narrowed: {case.result(floor)}.")
    if (trial := _tf32_trial(evidence)) and trial.cured:
        sentences.append("The reporter saw it go with TF32 turned off, which changes no other mode.")
    operators = _locate(case, tally)
    if mode.input_format in formats_for(operators[:1], evidence.report.text):
        sentences.append(f"The reporter's probe shows {mode.input_format} inputs on their card.")
    card = "the reported card" if evidence.report.environment.gpu else "some card"
    sentences.append(
        f"{counted(tried, 'mode')} that {card} and settings allow {'was' if tried == 1 else 'were'} tried."
    )
    if len(operators) > 1:
        sentences.append(f"Narrowing {' or '.join(f'`{name}`' for name in operators)} alone has a like effect.")
    operator = next(iter(operators), None)
    line = mode.options.get("line")
    return Shown(
        tuple(sentences),
        Confidence.LIKELY,
        operator,
        line if isinstance(line, int) else case.line_of(operator),
        mode.workaround,
    )


def _doubts(case: Case, rivals: list[Tally], operator: str | None) -> tuple[str, ...]:
    report, symptom = case.evidence.report, case.evidence.symptom
    probed, trial = formats_for(filter(None, [operator]), report.text), _tf32_trial(case.evidence)
    doubts = []
    if rivals:
        doubts.append(f"Another mode fits as well ({rivals[0].label}), and a CPU cannot tell the two apart.")
    if symptom.size is None and not case.anchor.tally.readings[0].exact and not (trial and trial.cured):
        doubts.append("The report gives no size for the gap, so a larger fault on the GPU is not ruled out.")
    if probed == {"float32"}:
        doubts.append("The reporter's probe ran in true float32, though a library may narrow only some shapes.")
    return tuple(doubts)


def _locate(case: Case, tally: Tally) -> list[str]:
    """The kinds of operator that matter when narrowed alone, nearest to the reported size first."""
    mode, symptom = tally.cell.switches[0], case.evidence.symptom
    run = next(run for run, reading in zip(tally.runs, tally.readings, strict=True) if reading.state is State.SHOWS)
    operators = sorted(run.trace.acted.get("gemm", {}))
    if len(operators) < 2:
        return operators
    cells = [run.cell.but(switches=(mode.narrowed(f"`{name}` only", operator=name),)) for name in operators]
    readings = dict(zip(operators, map(symptom.read, case.evidence.need(*cells)), strict=True))
    sizes = {name: reading.size or 0 for name, reading in readings.items()}
    target = symptom.size or max(sizes.values())
    matter = [name for name, size in sizes.items() if size and size >= max(sizes.values()) / EMULATED_FACTOR]
    return sorted(matter, key=lambda name: abs(sizes[name] - target))
