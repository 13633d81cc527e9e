"""`repro run`: triage a report in this process."""

from pathlib import Path
from typing import Annotated

import typer

from cli.source import is_url, load_report, refuse

ERROR_EXIT = 1


def run(
    source: Annotated[
        str, typer.Argument(help="A report file, a .py script, - for standard input, or a GitHub issue or PR URL.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdict as one JSON object.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the comment that the bot would post.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the full report as a page.")] = None,
    bisect: Annotated[bool, typer.Option("--bisect", help="Find the first bad release and the fix.")] = False,
    minimize: Annotated[bool, typer.Option("--minimize", help="Shrink the script.")] = False,
    newest: Annotated[
        bool, typer.Option(envvar="REPRO_TRY_NEWEST", help="Try an old release's fault on the newest one.")
    ] = True,
    python: Annotated[Path | None, typer.Option(help="Use this interpreter's environment, and build none.")] = None,
    version: Annotated[str | None, typer.Option(help="Run this release, whatever the report names.")] = None,
    repeat: Annotated[int | None, typer.Option(min=1, help="Processes to try for an intermittent fault.")] = None,
    seconds: Annotated[float, typer.Option(min=1, envvar="REPRO_BUDGET_SECONDS", help="Time budget.")] = 120,
    follow_up_seconds: Annotated[
        float, typer.Option(min=1, envvar="REPRO_FOLLOW_UP_SECONDS", help="Time budget of --bisect and --minimize.")
    ] = 300,
    memory_mb: Annotated[int, typer.Option(min=64, envvar="REPRO_BUDGET_MEMORY_MB", help="Memory budget.")] = 4096,
) -> None:
    """Run a report's script under several settings, and print the verdict."""
    if html and (html.is_dir() or not html.parent.is_dir()):  # said now, and not after minutes of work
        refuse(f"cannot write {html}: {'it is a folder' if html.is_dir() else 'there is no such folder'}")
    report = None if is_url(source) else load_report(source)

    from rich.console import Console

    from cli.triage import Further, showing_progress, triage, triage_url
    from repro.options import Options
    from repro.verdict import Outcome

    options = Options(seconds=seconds, memory_mb=memory_mb, release=version, repeat=repeat, python=python)
    further = Further(bisect=bisect, minimize=minimize, newest=newest, seconds=follow_up_seconds)
    with showing_progress() as progress:
        answer = (
            triage(report, options, further, progress) if report else triage_url(source, options, further, progress)
        )
    if as_json:
        typer.echo(answer.as_json())
    elif markdown:
        typer.echo(answer.comment, nl=False)
    else:
        Console().print(answer.for_terminal(), crop=False)
    if html:
        from repro.render.html import render_html

        try:
            html.write_text(render_html(answer.verdict), encoding="utf-8")
        except OSError as error:
            refuse(f"cannot write {html}: {(error.strerror or str(error)).lower()}")
    if answer.verdict.outcome is Outcome.ERROR:
        raise typer.Exit(ERROR_EXIT)
