"""Gives a script what the sandbox had supplied: its seeds and its environment variables."""

import ast
import contextlib

from repro.followup.bench import OutOfTimeError
from repro.followup.check.trial import Trial
from repro.followup.reduce.names import sweep
from repro.followup.reduce.reducer import outcome_of
from repro.followup.script import IMPORTS, Script, alias_for, is_seeding, parse, replace, statements
from repro.verdict import CauseId

SEEDERS = {"numpy": "{}.random.seed({})", "mxnet": "{}.random.seed({})", "torch": "{}.manual_seed({})"}


def standalone(trial: Trial, script: Script) -> Script:
    fault = trial.fault
    # Where the generators are the matter, every seed is part of the point.
    if fault.anchor.steady and not fault.is_caused_by(CauseId.UNSEEDED_RNG):
        with contextlib.suppress(OutOfTimeError):
            script = _seeded(trial, script)
    return _with_variables(trial, script)


def _seeded(trial: Trial, script: Script) -> Script:
    """The fewest seeds with which the script gives the same values, whatever the sandbox has seeded."""
    cell = trial.fault.cell
    wanted = outcome_of(trial.run(script, cell)[0])

    def is_same(candidate: Script) -> bool:
        run = trial.failing(candidate, cell.but(seed=cell.seed + 1))
        return run is not None and outcome_of(run) == wanted

    modules = [name for name in SEEDERS if name == "numpy" or name in trial.bench.report.imports]
    options = [[], *([name] for name in reversed(modules)), modules]
    script = next(filter(is_same, (_with_seeds(script, each, cell.seed) for each in options)), script)
    for at in reversed(range(sum(map(is_seeding, statements(script.draft().tree))))):
        draft = script.draft()
        replace(draft.tree, list(filter(is_seeding, statements(draft.tree)))[at])
        sweep(draft)
        if (candidate := draft.script()) and is_same(candidate):
            script = candidate
    return script


def _with_seeds(script: Script, modules: list[str], seed: int) -> Script:
    draft = script.draft()
    for module in modules:
        name, body = alias_for(draft.tree, module), draft.tree.body
        at = next(at for at, each in enumerate(body) if isinstance(each, ast.Import) and module in ast.unparse(each))
        while at < len(body) and isinstance(body[at], IMPORTS):
            at += 1
        body[at:at] = parse(SEEDERS[module].format(name, seed)).body
    return draft.script() or script


def _with_variables(trial: Trial, script: Script) -> Script:
    report = trial.bench.variant(script.source)
    lacking = {name: value for name, value in report.environment.variables.items() if repr(name) not in script.source}
    if not lacking:
        return script
    kept = {name: value for name, value in report.environment.variables.items() if name not in lacking}
    bare = report.model_copy(update={"environment": report.environment.model_copy(update={"variables": kept})})
    # A variable may be what makes a real GPU choose the emulated arithmetic.
    with contextlib.suppress(OutOfTimeError):
        cell = trial.fault.cell
        if not cell.emulated and trial.is_the_failure(trial.bench.run(bare, [cell])[0].raised, script):
            return script
    draft = script.draft()
    body = draft.tree.body
    body[:] = [each for each in body if ast.unparse(each) != "import os"]
    at = sum(isinstance(each, ast.ImportFrom) and each.module == "__future__" for each in body)
    lines = ["import os", *(f"os.environ[{name!r}] = {value!r}" for name, value in lacking.items())]
    body[at:at] = parse("\n".join(lines)).body
    return draft.script() or script
