"""`repro parse`: show what a report says, without running it."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from cli.source import load_report

if TYPE_CHECKING:
    from repro.intake.report import Claim, Report

SCHEMA = 1
MAX_SHOWN_CHARACTERS = 100


def parse(
    source: Annotated[str, typer.Argument(help="A report file, a .py script, - for standard input, or a GitHub URL.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show the script, environment and outputs found in a report. Runs nothing."""
    report = load_report(source)
    if as_json:
        fields = report.model_dump(mode="json", exclude={"text"})
        typer.echo(json.dumps({"schema": SCHEMA, "reported_version": report.reported_version, **fields}, indent=2))
        return
    for label, value in _rows(report):
        typer.echo(f"{label:<12}{value}")
    if report.script:
        typer.echo()
        for number, line in enumerate(report.script.splitlines(), 1):
            typer.echo(f"{number:>4}  {line}".rstrip())


def _rows(report: "Report") -> Iterator[tuple[str, str]]:
    environment = report.environment
    yield "numerical", "yes" if report.numerical else "no"
    yield "framework", f"{environment.package or 'unknown'} {report.reported_version or '(no version given)'}"
    details = {"device": report.device, "gpu": environment.gpu, "cuda": environment.cuda, "python": environment.python}
    yield from ((label, value) for label, value in details.items() if value)
    yield from (("variable", f"{name}={value}") for name, value in environment.variables.items())
    yield from ((claim.role, _describe(claim)) for claim in report.claims)
    yield from (("tried", f"{trial.setting}: {'cures it' if trial.cured else 'no help'}") for trial in report.trials)
    yield from (("repair", repair) for repair in report.repairs)
    yield from (("missing", missing) for missing in report.missing)


def _describe(claim: "Claim") -> str:
    text = " ".join((f"{claim.raised.type}: {claim.raised.message}" if claim.raised else claim.text).split())
    shown = text if len(text) <= MAX_SHOWN_CHARACTERS else text[:MAX_SHOWN_CHARACTERS] + "..."
    notes = [note for note in (claim.line and f"line {claim.line}", claim.device, claim.setting, claim.judged) if note]
    return f"{shown}  ({', '.join(map(str, notes))})" if notes else shown
