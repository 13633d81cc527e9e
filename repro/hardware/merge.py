"""Adds a real GPU's answer to the CPU's. Hardware may confirm or overturn it, or prove nothing."""

from repro.frameworks.base import FIRST_TF32_CAPABILITY
from repro.hardware.card import Card
from repro.intake.report import Report
from repro.verdict import Cause, CauseId, Confidence, Outcome, Verdict

NO_GPU_RAN = "No GPU ran"


def merge(cpu: Verdict, gpu: Verdict, card: Card, report: Report) -> Verdict:
    if gpu.outcome in (Outcome.ERROR, Outcome.NEEDS_INFO) or not gpu.matrix:
        return _with(cpu, caveats=(*cpu.caveats, f"The run on `{card.name}` gave no result. {gpu.summary}"))
    rows = tuple(row.model_copy(update={"setting": f"on `{card.name}`: {row.setting}"}) for row in gpu.matrix)
    ran = f"The GPU rows ran on `{card.name}`, driver {card.driver}, with release {gpu.ran_version}."
    caveats = (*(each for each in cpu.caveats if not each.startswith(NO_GPU_RAN)), ran)
    both = _with(cpu, matrix=rows + cpu.matrix, caveats=caveats)
    return _showed(both, gpu, card) if gpu.outcome is Outcome.REPRODUCED else _absent(both, gpu, card, report)


def _showed(both: Verdict, gpu: Verdict, card: Card) -> Verdict:
    before, now = next(iter(both.causes), None), next(iter(gpu.causes), None)
    if now and now.confidence is not Confidence.SUSPECTED:
        findings: tuple[str, ...] = ()
        if before:
            verb = "confirms" if before.id is now.id else "overturns"
            findings = (f"`{card.name}` {verb} the first answer, `{before.id}`.",)
            same = before.id is now.id and not now.operator
            now = now.model_copy(update={"operator": before.operator, "line": before.line}) if same else now
        answer = {"causes": (now,), "ruled_out": gpu.ruled_out, "findings": findings, "next_step": gpu.next_step}
        return _with(both, outcome=Outcome.REPRODUCED, summary="", gpu_probe=None, **answer)
    excluded = {exclusion.id for exclusion in gpu.ruled_out}
    causes = {cause.id: cause for cause in (*_suspected(both.causes), *gpu.causes) if cause.id not in excluded}
    return _with(
        both,
        outcome=Outcome.REPRODUCED,
        causes=tuple(causes.values()),
        ruled_out=gpu.ruled_out,
        findings=(f"It shows on `{card.name}`, and no switch there isolates it.", *gpu.findings),
        next_step=gpu.next_step,
    )


def _absent(both: Verdict, gpu: Verdict, card: Card, report: Report) -> Verdict:
    theirs = report.environment.capability
    needs_tf32 = any(cause.id is CauseId.TF32 for cause in both.causes) or (theirs or (0, 0)) >= FIRST_TF32_CAPABILITY
    if needs_tf32 and card.capability < FIRST_TF32_CAPABILITY:
        return _with(both, findings=(*both.findings, f"`{card.name}` has no TF32, so its clean run proves nothing."))
    alike = (theirs is None or theirs[0] == card.capability[0]) and both.reported_version in (None, gpu.ran_version)
    if not alike:
        finding = f"It does not show on `{card.name}`, whose generation or release is not the reporter's."
        return _with(both, findings=(*both.findings, finding))
    finding = f"It does not show on `{card.name}`."
    if both.outcome is Outcome.NEEDS_GPU:
        step = "Paste the driver, CUDA and cuDNN versions, and ask again."
        return _with(both, outcome=Outcome.NOT_REPRODUCED, findings=(finding,), next_step=step)
    return _with(both, causes=_suspected(both.causes), findings=(*both.findings, finding))


def _suspected(causes: tuple[Cause, ...]) -> tuple[Cause, ...]:
    return tuple(cause.model_copy(update={"confidence": Confidence.SUSPECTED}) for cause in causes)


def _with(verdict: Verdict, **changes: object) -> Verdict:
    return verdict.model_copy(update=changes)
