"""Sorts a report's runs by setting: which one shows the fault, and what was different in the others."""

import ast
import re
from dataclasses import dataclass, replace

from repro.intake import cues, prose, shell
from repro.intake.claims import is_under_actual, output_claims, script_claims
from repro.intake.listing import Segment
from repro.intake.outputs import VALUE
from repro.intake.programs import Program, are_twins, framework_used, verdict_on
from repro.intake.report import Claim, Trial
from repro.intake.script import Script
from repro.intake.syntax import dotted_name, parse, split_comment
from repro.intake.trials import settings_in

_LOADERS = frozenset({"mxnet", "torch", "jax", "onnxruntime", "tvm", "gluoncv", "torchvision"})


@dataclass
class Run:
    claims: list[Claim]
    label: str
    variables: dict[str, str]
    is_twin: bool = False


def variables_before_import(tree: ast.Module | None, framework: str | None) -> dict[str, str]:
    variables = {}
    for statement in tree.body if tree else ():
        if isinstance(statement, ast.Import | ast.ImportFrom):
            modules = (
                [statement.module or ""] if isinstance(statement, ast.ImportFrom) else [a.name for a in statement.names]
            )
            if any(module.partition(".")[0] in _LOADERS | {framework} for module in modules):
                break
        elif (pair := _environ_assignment(statement)) and shell.is_numerics_variable(pair[0]):
            variables[pair[0]] = pair[1]
    return variables


def _environ_assignment(statement: ast.stmt) -> tuple[str, str] | None:
    parts: list[ast.expr] = []
    if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Subscript):
        parts = [target.slice, statement.value] if dotted_name(target.value).endswith("environ") else []
    elif isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
        parts = call.args if dotted_name(call.func).endswith(("environ.setdefault", "putenv")) else []
    texts = [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]
    return (texts[0], texts[1]) if len(texts) == len(parts) == 2 else None


def own_variables(program: Program) -> dict[str, str]:
    """What a program sets for itself, in its code or on the command line that carries it."""
    return shell.variables_in(program.parts[0].command) | variables_before_import(parse(program.source), None)


def runs_of(segments: list[Segment], script: str) -> list[Run]:
    runs, has_actual_section = [], any(map(is_under_actual, segments))
    for segment in segments:
        named = {} if cues.names_baseline(segment.lead) else _as_dict(settings_in(segment.lead))
        if claims := output_claims(segment, script, has_actual_section):
            runs.append(Run(claims, segment.lead, named | shell.variables_in(segment.command)))
    return runs


def other_runs(chosen: Program, others: list[Program], trials: list[Trial]) -> list[Run]:
    """The outputs of the same program pasted again under another setting or device, and of reference programs."""
    runs = []
    own = own_variables(chosen)
    for program in others:
        claims = _claims_of(program)
        variables = {name: value for name, value in own_variables(program).items() if own.get(name) != value}
        if not cues.names_baseline(program.label):
            variables |= _as_dict(settings_in(program.label))
        if not variables and cues.names_baseline(chosen.label):
            variables = _setting_left_out(chosen.label, trials)
        variables |= dict.fromkeys(own.keys() - own_variables(program).keys(), "")
        is_twin = are_twins(program, chosen)
        is_on_cpu = cues.device_in_code(chosen.source) and not cues.device_in_code(program.source)
        if is_twin and is_on_cpu and _operations(program) <= _operations(chosen):
            claims = [claim.model_copy(update={"device": "cpu"}) for claim in claims]
        elif not is_twin or not (variables or program.statements == chosen.statements):
            claims, variables = _as_expected(claims, program, chosen), {}
        runs.append(Run(claims, program.label, variables, is_twin=True))
    return runs


def _operations(program: Program) -> set[str]:
    """Short examples of different operators can share most of their lines."""
    return set(re.findall(r"\.(\w+)\(", program.source)) - {"cpu", "to", "device", "as_in_context", "as_in_ctx"}


def wished_claims(program: Program, script: Script, got: list[Claim]) -> list[Claim]:
    """Results under "Expected behavior", each tied to the script's own line where it repeats the statement."""
    numbers = {split_comment(line.text)[0]: number for number, line in enumerate(script.lines, 1)}
    sizes = {_size(claim) for claim in got if not claim.raised}
    claims = []
    for part in program.wishes:
        for claim in script_claims(Script([replace(line) for line in part.lines], None, parse(part.text))):
            line = numbers.get(split_comment(part.lines[claim.line - 1].text)[0]) if claim.line else None
            is_unchanged = any((own.line, own.text) == (line, claim.text) for own in got)
            if not claim.raised and not is_unchanged and (line or _size(claim) in sizes):
                claims.append(Claim(text=claim.text, role="expected", line=line))
    return claims


def _claims_of(program: Program) -> list[Claim]:
    inside = script_claims(Script([replace(line) for line in program.lines], None, parse(program.source)))
    after = [claim for output in program.outputs for claim in output_claims(output, program.source)]
    return [claim.model_copy(update={"line": None}) for claim in [*inside, *after]]


def _as_expected(claims: list[Claim], program: Program, chosen: Program) -> list[Claim]:
    """Another program's output says what ours should print, if it is the reference and has the same shape."""
    if verdict_on(program) != "right" and framework_used(program) == framework_used(chosen):
        return []
    sizes = {_size(claim) for claim in _claims_of(chosen)}
    comparable = [claim for claim in claims if not claim.raised and _size(claim) in sizes]
    return [claim.model_copy(update={"role": "expected", "judged": None}) for claim in comparable]


def _size(claim: Claim) -> int:
    return len(VALUE.findall(re.sub(r"<NDArray.*|@\w+\(\d+\)|device=\S+", "", claim.text)))


def _setting_left_out(label: str, trials: list[Trial]) -> dict[str, str]:
    """ "Without the override" tells that the other run had it. People abbreviate, so the closest name wins."""
    if named := settings_in(label):
        return _as_dict(named)
    words = set(re.findall(r"[a-z]+", label.lower())) - {"mxnet", "torch", "jax"}
    tried = [trial.setting for trial in trials if "=" in trial.setting]
    best = max(tried, key=lambda setting: len(words & set(re.findall(r"[a-z]+", setting.lower()))), default=None)
    return _as_dict([best]) if best else {}


def of_this_script(runs: list[Run], version: str | None, has_own_output: bool) -> list[Run]:
    """Leaves out asides, and runs of another release or an altered script, unless they are held up as right."""
    release = tuple(map(int, re.findall(r"\d+", version or "")[:2]))

    def is_foreign(run: Run) -> bool:
        if run.variables or any(claim.role == "expected" or claim.judged or claim.device for claim in run.claims):
            return False
        is_other_release = bool(release) and cues.release_in_label(run.label) not in ((), release)
        is_aside = has_own_output and cues.explains(run.label) and not any(claim.raised for claim in run.claims)
        return is_other_release or is_aside or cues.alters_the_script(run.label)

    own = [run for run in runs if not is_foreign(run)]
    return own if has_own_output or any(claim.role == "got" for run in own for claim in run.claims) else runs


def failing_variables(runs: list[Run], trials: list[Trial]) -> dict[str, str]:
    """The variables of the run that shows the fault: one called wrong, or else the plainest."""
    tried = {trial.setting for trial in trials}

    def likelihood(run: Run) -> tuple[bool, int]:
        return cues.judgement(run.label) == "wrong" or any(c.judged == "wrong" or c.raised for c in run.claims), -len(
            run.variables
        )

    failing = [
        run
        for run in runs
        if not run.is_twin
        and any(claim.role == "got" and claim.judged != "right" for claim in run.claims)
        and not (run.variables and prose.outcome_of(run.label))
    ]
    variables = max(failing, key=likelihood).variables if failing else {}
    return {name: value for name, value in variables.items() if f"{name}={value}" not in tried}


def claims_with_settings(runs: list[Run], in_force: dict[str, str]) -> list[Claim]:
    claims = []
    on_command_lines = {name for run in runs for name in run.variables if not run.is_twin}
    for run in runs:
        changed = [f"{name}={value}" for name, value in run.variables.items() if in_force.get(name, "") != value]
        if cues.names_baseline(run.label) or prose.outcome_of(run.label):
            changed += [f"{name}=" for name in in_force if name in on_command_lines and name not in run.variables]
        setting = " ".join(changed) or None
        claims += [
            claim if claim.role == "expected" else claim.model_copy(update={"setting": setting}) for claim in run.claims
        ]
    return claims


def _as_dict(settings: list[str]) -> dict[str, str]:
    return {name: value for name, _, value in (setting.partition("=") for setting in settings)}
