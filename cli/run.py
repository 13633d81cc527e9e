"""`repro run`: triage a report in this process."""

from pathlib import Path
from typing import Annotated

import typer

from cli.output import FAILURE_EXIT, refuse
from cli.source import is_url, load_report


def run(
    context: typer.Context,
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
    release: Annotated[
        str | None, typer.Option("--version", help="Run this release, whatever the report names.")
    ] = None,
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

    from bot.plan import Plan
    from bot.work import Work
    from cli.triage import Answer, showing_progress, triage
    from repro.verdict import Outcome

    flags = {
        "bisect": bisect,
        "minimize": minimize,
        "newest": newest,
        "python": python,
        "release": release,
        "repeat": repeat,
        "seconds": seconds,
        "memory_mb": memory_mb,
        "follow_up_seconds": follow_up_seconds,
    }
    with showing_progress() as progress:
        if report:
            plan, work = Plan(), Work(report=report)
        else:
            from cli.preview import plan_url

            plan, work = plan_url(source)
            # The plan has weighed the variables against the repository's file. Only a flag wins over both.
            flags = {name: value for name, value in flags.items() if _was_typed(context, name)}
        if work.revisions and (bisect or minimize):
            refuse("--bisect and --minimize need a report, and this is a pull request")
        budget = flags.pop("follow_up_seconds", work.follow_up_seconds)
        work = work.model_copy(update={"options": work.options.model_copy(update=flags), "follow_up_seconds": budget})
        answer = Answer(plan, triage(work, progress))
    if as_json:
        typer.echo(answer.as_json())
    elif markdown:
        typer.echo(answer.as_comment(), nl=False)
    else:
        Console().print(answer.for_terminal(), crop=False)
    if html:
        from repro.render.html import render_html

        try:
            html.write_text(render_html(answer.result.verdict), encoding="utf-8")
        except OSError as error:
            refuse(f"cannot write {html}: {(error.strerror or str(error)).lower()}")
    if answer.result.verdict.outcome is Outcome.ERROR:
        raise typer.Exit(FAILURE_EXIT)


def _was_typed(context: typer.Context, name: str) -> bool:
    origin = context.get_parameter_source(name)
    return origin is not None and origin.name == "COMMANDLINE"
