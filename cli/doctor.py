"""`repro doctor`: check an installation, and say how to mend it."""

from typing import Annotated

import typer

from cli.env_file import load_env_file
from cli.output import FAILURE_EXIT


def doctor(
    worker: Annotated[bool, typer.Option("--worker", help="Skip GitHub, as on a host with no credentials.")] = False,
    seconds: Annotated[float, typer.Option(min=0.1, help="Time allowed for a queue's round trip.")] = 20,
) -> None:
    """Check the settings, GitHub, Redis, each queue, the sandbox and the GPU. Exit 1 if any check fails."""
    from bot.diagnostics import Status
    from workers.checks import run_checks

    load_env_file()
    has_failed = False
    for finding in run_checks(with_github=not worker, seconds=seconds):
        typer.echo(f"{finding.status:<8} {finding.name}: {finding.detail}")
        if finding.remedy:
            typer.echo(f"{'':<8} {finding.remedy}")
        has_failed |= finding.status is Status.FAILED
    if has_failed:
        raise typer.Exit(FAILURE_EXIT)
