"""States the outcome of an experiment, with its caveats and one next step."""

from repro.causes.base import describe, describe_fault
from repro.causes.diagnosis import Diagnosis
from repro.causes.gpu_probe import probed_formats
from repro.experiment.cell import Cell, Role
from repro.experiment.evidence import Anchor, Evidence, RunsNeededError
from repro.experiment.matrix import matrix
from repro.experiment.run import Run
from repro.experiment.statistics import rate_bound
from repro.experiment.symptom.base import compared_gap
from repro.figures import counted, figure
from repro.sandbox.protocol import Ending
from repro.verdict import Cause, CauseId, Confidence, Outcome, Row, State, Verdict

MORE_TIME = "Run it again with a larger time budget, or with a smaller script."
UNEXPLAINED = "No setting that was tried explains it."
UNJUDGED = "The pasted output appears here too, but nothing was found that shows it to be wrong."
MAX_NAMED = 4
NARROW_MODES = (CauseId.TF32, CauseId.GEMM_MODE)
# These errors say that the script is incomplete. Others may come from running it here and not at the reporter's.
INCOMPLETE_SCRIPT = ("NameError", "SyntaxError", "IndentationError", "FileNotFoundError", "ModuleNotFoundError")


def conclude(evidence: Evidence, diagnosis: Diagnosis) -> Verdict:
    try:
        symptom = evidence.symptom
    except RunsNeededError:
        return Verdict(outcome=Outcome.ERROR, summary="The time budget ran out during the first runs.")
    first = symptom.read(evidence.baseline)
    if first.state is State.FAILED and not (diagnosis.search and diagnosis.search.anchor):
        return unrunnable(evidence, evidence.baseline)
    if diagnosis.search is None:
        verdict = Verdict(
            outcome=Outcome.ERROR,
            summary="The time budget ran out before the search for the symptom ended.",
            next_step=MORE_TIME,
        )
    elif diagnosis.search.anchor:
        verdict = _showed(evidence, diagnosis, diagnosis.search.anchor)
    else:
        verdict = _never_showed(evidence, diagnosis)
    common = {
        "symptom": symptom.description,
        "reported_result": symptom.reported,
        "matrix": matrix(evidence),
        "caveats": verdict.caveats + _caveats(evidence),
        "skipped": tuple(dict.fromkeys(_skipped_label(cell) for cell in diagnosis.wanted if not cell.measure)),
    }
    return verdict.model_copy(update=common)


def _skipped_label(cell: Cell) -> str:
    return "the operator audit" if cell.audit else f"more runs of {cell.label}" if cell.repeat else cell.label


def unrunnable(evidence: Evidence, run: Run) -> Verdict:
    rows = (Row(setting=run.cell.label, state=State.FAILED, runs=1, result=run.trouble),)
    where = f" on line {run.raised.line}" if run.raised and run.raised.line else ""
    summary = f"The script {run.trouble}{where}, before the reported point."
    if run.ending is not Ending.FINISHED or not run.raised:
        step = (
            "Cut the script down, or raise the bot's limits."
            if run.ending is not Ending.NO_START
            else "Check the bot's environments."
        )
        return Verdict(outcome=Outcome.ERROR, summary=summary, matrix=rows, next_step=step)
    if evidence.runs_unobserved:
        summary = f"The script {run.trouble}{where}, but only while the bot observed it. That is the bot's fault."
        return Verdict(outcome=Outcome.ERROR, summary=summary, matrix=rows, next_step="Report this to reprobot.")
    if needed := evidence.framework.why_unrunnable(evidence.situation, run.raised):
        return Verdict(outcome=Outcome.NEEDS_INFO, summary=summary, matrix=rows, missing=(needed,))
    if evidence.framework.poses_gpu(evidence.report) and run.raised.type not in INCOMPLETE_SCRIPT:
        step = "Run it on a GPU: the error may only mean that a CPU lacks a kernel."
        return Verdict(
            outcome=Outcome.NEEDS_GPU, summary=summary, matrix=rows, next_step=step, caveats=_caveats(evidence)
        )
    missing = f"A script that runs by itself, with no network: this one {run.trouble}{where}."
    return Verdict(outcome=Outcome.NEEDS_INFO, summary=summary, matrix=rows, missing=(missing,))


def _showed(evidence: Evidence, diagnosis: Diagnosis, anchor: Anchor) -> Verdict:
    top = next(iter(diagnosis.causes), None)
    undecided = top is not None and top.id in NARROW_MODES and top.confidence is Confidence.SUSPECTED
    probe = evidence.framework.gpu_probe if undecided and not probed_formats(evidence.report.text) else None
    findings = []
    if top is None and not diagnosis.wanted:
        findings = _unexplained(evidence, anchor)
    if probe:
        step = "Run the probe below on the GPU, paste its output here, and ask again: a CPU cannot settle this."
    elif diagnosis.wanted and (top is None or top.confidence is Confidence.SUSPECTED):
        step = MORE_TIME
    elif top:
        step = _workaround(diagnosis.causes)
    elif not evidence.symptom.knows_right:
        step = "Say which result is the right one, or add a check that fails on the wrong one, and ask again."
    else:
        step = "Check the script's expected value first; if it holds, this needs a maintainer."
    return Verdict(
        outcome=Outcome.EMULATED if anchor.cell.emulated else Outcome.REPRODUCED,
        summary="" if top or diagnosis.wanted else UNEXPLAINED if evidence.symptom.knows_right else UNJUDGED,
        causes=tuple(diagnosis.causes),
        ruled_out=tuple(diagnosis.ruled_out),
        findings=tuple(findings),
        next_step=step,
        gpu_probe=probe,
    )


def _workaround(causes: list[Cause]) -> str:
    """While two causes stand, the advice for one may hide the other."""
    top = causes[0]
    rival = next((each for each in causes if each.id is not top.id and each.workaround != top.workaround), None)
    if top.confidence is not Confidence.SUSPECTED or rival is None:
        return top.workaround
    return " ".join(f"If it is `{each.id}`: {each.workaround}" for each in (top, rival))


def _unexplained(evidence: Evidence, anchor: Anchor) -> list[str]:
    switched = [tally for tally in evidence.tallies.values() if tally.cell.switches]
    cures = [tally.label for tally in switched if tally.cured and tally.cell.switches[-1].role is not Role.EITHER_WAY]
    findings = [f"A cure by itself names no cause. It is gone with: {'; '.join(cures)}."] if cures else []
    try:
        audited = evidence.audit(anchor.cell)
    except RunsNeededError:
        return findings
    if audited.fault:
        findings.append(describe_fault(audited.fault))
    elif first := audited.first_check("not-finite"):
        findings.append(f"{describe(first)} makes the first NaN or inf, and does so in float64 too.")
    elif checked := {check.operator for check in audited.checks if check.status != "unchecked"}:
        unchecked = sorted({f"`{check.operator}`" for check in audited.checks if check.status == "unchecked"})
        kinds = counted(len(checked), "kind")
        more = f" and {len(unchecked) - MAX_NAMED} more" if len(unchecked) > MAX_NAMED else ""
        findings.append(
            f"{', '.join(unchecked[:MAX_NAMED])}{more} could not be fully checked. No other operator is out of bounds."
            if unchecked
            else f"Each operator was checked on its own inputs ({kinds}); none is out of bounds."
        )
    return findings


def _never_showed(evidence: Evidence, diagnosis: Diagnosis) -> Verdict:
    symptom, report = evidence.symptom, evidence.report
    plain = [tally for tally in evidence.tallies.values() if not tally.cell.switches]
    clean = [reading for tally in plain for reading in tally.readings if reading.state is State.ABSENT]
    findings = []
    if any(tally.state is State.OTHER for tally in plain):
        findings.append("The output here is neither the pasted one nor one known to be right.")
    elif clean and (report.intermittent or evidence.options.repeat):
        findings.append(_absence(len(clean), sum(reading.trials for reading in clean)))
    if not symptom.stated and (gap := compared_gap(evidence.baseline)):
        findings.append(f"The compared values differ by {figure(gap)} of their size, which is plain rounding.")
    if report.device == "cpu" or not (report.device or evidence.framework.poses_gpu(report)):
        if not symptom.knows_right and not any(claim.role == "expected" for claim in report.claims):
            step = "Add a check that fails on the wrong result, with seeded inputs, and ask again."
        elif not report.reported_version:
            step = "The report names no version, so the newest was tried. Say which one shows it, and ask again."
        else:
            step = "Say how the framework was built or installed, and on which processor and system; then ask again."
        return Verdict(outcome=Outcome.NOT_REPRODUCED, findings=tuple(findings), next_step=step)
    emulation = diagnosis.search.emulation if diagnosis.search else None
    if acted := [tally for tally in (emulation.tried if emulation else ()) if tally.proof and tally.completed]:
        findings.append(
            f"{counted(len(acted), 'arithmetic mode')} that the card allows gave no result like the reported one."
        )
    findings.append("That leaves the GPU's own kernels, such as cuDNN's, which a CPU cannot run.")
    wants_probe = evidence.baseline.trace.posed_gemms and not probed_formats(report.text)
    return Verdict(
        outcome=Outcome.NEEDS_GPU,
        findings=tuple(findings),
        next_step="Run the script on a GPU like the reporter's, once as it is and once with cuDNN off.",
        gpu_probe=evidence.framework.gpu_probe if wants_probe else None,
    )


def _absence(processes: int, trials: int) -> str:
    bound = f"{rate_bound(trials):.1%}".replace(".0%", "%")
    tries = (
        f"{trials} tries over {counted(processes, 'process')}" if trials > processes else counted(processes, "process")
    )
    return f"0 in {tries}, half of them pinned to one core: the rate here is under {bound} (95% confidence)."


def _caveats(evidence: Evidence) -> tuple[str, ...]:
    caveats = [*evidence.baseline.trace.substitutions, *evidence.framework.caveats(evidence.situation)]
    if evidence.framework.poses_gpu(evidence.report):
        emulated = any(tally.cell.emulated for tally in evidence.tallies.values())
        caveats.append(
            "No GPU ran: a CPU posed as one"
            + (", so emulated rows are sure only of the size of an error." if emulated else ".")
        )
    return tuple(caveats)
