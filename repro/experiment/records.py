"""What the full report shows beyond the matrix: each run's output, and the audit's figures. Both are capped in size."""

from collections import Counter
from collections.abc import Mapping

from repro.experiment.cell import Cell, Role
from repro.experiment.evidence import Evidence, RunsNeededError
from repro.experiment.run import Run
from repro.verdict import OperatorCheck, RunOutput

MAX_OUTPUT_CHARS = 1500
MAX_TEXT_CHARS = 40_000  # in all; later runs keep their state and lose their text
MAX_OUTPUTS_PER_SETTING = 6
MAX_OUTPUTS = 120
MAX_CHECKS = 80
CUT = "\n[cut short]\n"


def run_outputs(evidence: Evidence, runs: Mapping[Cell, Run]) -> tuple[RunOutput, ...]:
    try:
        symptom = evidence.symptom
    except RunsNeededError:
        return ()
    settings: dict[str, list[Run]] = {}
    for cell, run in runs.items():
        locates = any(switch.role is Role.LOCATE for switch in cell.switches)
        if not cell.measure and not locates and bool(cell.audit) == symptom.needs_audit:
            settings.setdefault(cell.label, []).append(run)
    outputs, room = [], MAX_TEXT_CHARS
    for setting, group in settings.items():
        readings = symptom.read_all(group)
        keys = [(reading.state, _text(run)) for run, reading in zip(group, readings, strict=True)]
        counts = Counter(keys)
        rest = Counter(state for state, text in keys if (state, text) not in list(counts)[:MAX_OUTPUTS_PER_SETTING])
        for (state, text), count in list(counts.items())[:MAX_OUTPUTS_PER_SETTING]:
            gaps = [each.relative for each, key in zip(readings, keys, strict=True) if key == (state, text)]
            gap = max((each for each in gaps if each is not None), default=None)
            room -= len(text)
            kept = text if room >= 0 else CUT.strip()
            outputs.append(RunOutput(setting=setting, state=state, runs=count, relative_gap=gap, text=kept))
        outputs += [
            RunOutput(setting=setting, state=state, runs=count, text="[other outputs, not kept]")
            for state, count in rest.items()
        ]
    return tuple(outputs[:MAX_OUTPUTS])


def _text(run: Run) -> str:
    text = "".join(output.text for output in run.outputs)
    text += f"{run.raised.type}: {run.raised.message.split('Stack trace')[0]}" if run.raised else run.trouble
    half = MAX_OUTPUT_CHARS // 2
    return text.strip("\n") if len(text) <= MAX_OUTPUT_CHARS else text[:half] + CUT + text[-half:]


def operator_checks(runs: Mapping[Cell, Run]) -> tuple[OperatorCheck, ...]:
    """From the audit that found a fault, or else the first. Where there are too many, the worst are kept."""
    audits = [run for cell, run in runs.items() if cell.audit == "values" and not cell.release]
    audit = next((run for run in audits if run.fault), audits[0] if audits else None)
    # A site is reported again whenever it gets worse.
    sites = {(check.operator, check.line, check.phase): check for check in audit.checks} if audit else {}
    kept = sorted(sites.values(), key=lambda check: (check.status in ("ok", "unchecked"), -check.error))[:MAX_CHECKS]
    fields = set(OperatorCheck.model_fields)
    return tuple(OperatorCheck(**check.model_dump(include=fields)) for check in sites.values() if check in kept)
