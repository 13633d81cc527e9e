"""`repro run`: triage a report in this process."""

from pathlib import Path
from typing import Annotated

import typer

from cli.source import load_report

ERROR_EXIT = 1


def run(
    source: Annotated[str, typer.Argument(help="A report file, a .py script, or - for standard input.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdict as one JSON object.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the comment that the bot would post.")] = False,
    python: Annotated[Path | None, typer.Option(help="Use this interpreter's environment, and build none.")] = None,
    version: Annotated[str | None, typer.Option(help="Run this release, whatever the report names.")] = None,
    repeat: Annotated[int | None, typer.Option(min=1, help="Processes to try for an intermittent fault.")] = None,
    seconds: Annotated[float, typer.Option(min=1, envvar="REPRO_BUDGET_SECONDS", help="Time budget.")] = 120,
    memory_mb: Annotated[int, typer.Option(min=64, envvar="REPRO_BUDGET_MEMORY_MB", help="Memory budget.")] = 4096,
) -> None:
    """Run a report's script under several settings, and print the verdict."""
    report = load_report(source)

    from rich.console import Console
    from rich.text import Text

    from repro.engine import triage_report
    from repro.options import Options
    from repro.render.markdown import render_comment
    from repro.render.terminal import render_terminal
    from repro.verdict import Outcome

    options = Options(seconds=seconds, memory_mb=memory_mb, release=version, repeat=repeat, python=python)
    errors = Console(stderr=True)
    with errors.status("Starting") as status:
        show = status.update if errors.is_terminal else errors.print
        verdict = triage_report(report, options, progress=lambda step: show(Text(step)))
    if as_json:
        typer.echo(verdict.model_dump_json(indent=2))
    elif markdown:
        typer.echo(render_comment(verdict), nl=False)
    else:
        Console().print(render_terminal(verdict))
    if verdict.outcome is Outcome.ERROR:
        raise typer.Exit(ERROR_EXIT)
