"""Pins the symptom to one statement that raises. Smaller scripts and tests can then be judged without the report."""

import ast
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from repro.experiment.cell import Cell
from repro.experiment.symptom.alignment import align
from repro.experiment.symptom.base import rounding_level
from repro.experiment.symptom.figures import PrintedSymptom
from repro.experiment.symptom.printed import rows_of
from repro.followup.check.assertions import Observed, Proposal, Proposer
from repro.followup.check.trial import Trial
from repro.followup.check.watching import Watched, compared, shown, with_echoes_printed
from repro.followup.script import Draft, Script, statement_at
from repro.followup.survey import Seen, survey

MAX_PROPOSALS = 5
DRAWS = re.compile(r"rand|sample|normal|uniform|dropout|bernoulli", re.IGNORECASE)


@dataclass(frozen=True)
class Pinned:
    script: Script
    right: Cell | None  # where it is known to pass
    own: bool = False  # the statement is the reporter's
    holds_figures: bool = False


def pin(trial: Trial, right: Cell | None) -> Pinned | None:
    """`right` is a setting or a release under which the report's script is right."""
    report, raised = trial.bench.report, trial.fault.shown.raised
    tree = with_echoes_printed(report.script or "", report.echo_lines)
    if raised and not isinstance(trial.fault.evidence.symptom, PrintedSymptom):
        script = Draft(tree, statement_at(tree, raised.line or 0)).script()
        if script and trial.failing(script, tries=trial.fault.tries):
            return Pinned(script, right if right and trial.passing(script, right) else None, own=True)
        return None
    for proposal in itertools.islice(_proposals(trial, tree, right), MAX_PROPOSALS):
        script = proposal.script
        if script and trial.failing(script, tries=trial.fault.tries) and (not right or trial.passing(script, right)):
            return Pinned(script, right, holds_figures=proposal.holds_figures)
    return None


def observe(trial: Trial, tree: ast.Module, watched: list[Watched], right: Cell | None) -> list[Observed]:
    nodes, fault = [each.node for each in watched], trial.fault
    wrong = survey(trial.bench, tree, nodes, fault.cell)
    good = survey(trial.bench, tree, nodes, right) if right else [[] for _ in nodes]
    for repeat in range(1, fault.tries):  # an intermittent fault may have stayed away
        if _values(wrong) != _values(good):
            break
        wrong = survey(trial.bench, tree, nodes, fault.cell.but(repeat=repeat))
    return list(itertools.starmap(Observed, zip(watched, wrong, good, strict=True)))


def _values(passes: list[list[Seen]]) -> list[tuple[float, ...]]:
    return [seen.values for each in passes for seen in each]


def symptom_lines(trial: Trial) -> set[int]:
    symptom = trial.fault.evidence.symptom
    if isinstance(symptom, PrintedSymptom):
        return {key[0] for key in symptom.keys}
    return {output.line for output in trial.fault.shown.outputs}


def _proposals(trial: Trial, tree: ast.Module, right: Cell | None) -> Iterator[Proposal]:
    """Those that need no figures come first: they stay true as the script shrinks, and on any release."""
    baseline = trial.fault.evidence.baseline
    sides = [side for pair in compared(tree) for side in pair]
    observed = observe(trial, tree, sides + shown(tree, symptom_lines(trial)), right)
    operands, printed = observed[: len(sides)], [each for each in observed[len(sides) :] if each.wrong]
    proposer = Proposer(tree, rounding_level(baseline))
    for left, other in zip(operands[::2], operands[1::2], strict=True):
        yield from proposer.compared(left, other)
    gap_lines = {key[0] for key, row in rows_of(baseline.outputs).items() if row.gap}
    for each in printed:
        yield from proposer.judged(each, each.watched.statement.lineno in gap_lines)
    for first, second in itertools.combinations_with_replacement(printed, 2):
        yield from proposer.paired(first, second)
    # Another release draws other numbers, so its figures would differ with or without the fault.
    if not (right and right.release and any(map(DRAWS.search, baseline.trace.operators))):
        for each in printed:
            yield from proposer.expected(each if right else _as_the_reporter_expects(trial, each))
    for each in printed:
        yield from proposer.finite(each)


def _as_the_reporter_expects(trial: Trial, each: Observed) -> Observed:
    expected = align(trial.bench.report, rows_of(trial.fault.evidence.baseline.outputs)).expected
    rows = [row for key, row in expected.items() if key[0] == each.watched.statement.lineno]
    if [len(row.values) for row in rows] != [len(seen.values) for seen in each.wrong]:
        return each
    right = [seen.model_copy(update={"values": row.values}) for seen, row in zip(each.wrong, rows, strict=True)]
    return Observed(each.watched, each.wrong, right)
