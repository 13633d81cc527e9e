"""The rows of the matrix, from the tallies that the diagnosis consulted."""

import math

from repro.experiment.cell import Role
from repro.experiment.evidence import Evidence
from repro.experiment.symptom.base import Symptom
from repro.experiment.tally import Tally
from repro.figures import figure
from repro.verdict import Row, State

# No user can set these, and a cause quotes their result where it matters.
NO_ROW = (Role.LOCATE, Role.EITHER_WAY)


def matrix(evidence: Evidence) -> tuple[Row, ...]:
    tallies = [each for each in evidence.tallies.values() if all(s.role not in NO_ROW for s in each.cell.switches)]
    return tuple(row_of(tally, evidence.symptom) for tally in tallies)


def row_of(tally: Tally, symptom: Symptom) -> Row:
    return Row(
        setting=tally.cell.label,
        state=tally.state,
        runs=len(tally.runs),
        showed=tally.hits,
        result=result_of(tally, symptom),
        emulated=tally.cell.emulated,
        proof=tally.proof or "",
        missed=tuple(sorted({name for run in tally.runs for name in run.trace.missed})),
    )


def result_of(tally: Tally, symptom: Symptom) -> str:
    if symptom.across_runs and tally.completed:
        return "always the same" if len(tally.signatures) == 1 else f"{len(tally.signatures)} different outputs"
    typical = next((each for each in tally.readings if each.state is tally.state), tally.readings[0])
    sizes = [each.size for each in tally.readings if each.size is not None and math.isfinite(each.size)]
    seeds = len({run.cell.seed for run in tally.runs})
    if symptom.unit and len(sizes) == len(tally.runs) and figure(min(sizes)) != figure(max(sizes)):
        if tally.state is State.ABSENT and seeds == 1:
            return max(tally.readings, key=lambda each: each.size or 0).text
        spread = f"{symptom.unit} {figure(min(sizes))} to {figure(max(sizes))}"
        if seeds > 1:
            return f"{spread} over {seeds} seeds"
        return spread if typical.trials == 1 else f"{figure(min(sizes))} to {figure(max(sizes))} of {typical.trials}"
    return typical.text + (f" on {seeds} seeds" if seeds > 1 and tally.state is not State.FAILED else "")
