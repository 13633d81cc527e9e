"""The `repro` command. Subcommands import the engine lazily, so that `--help` stays quick."""

import atexit
import gc

import typer

from cli import envs, jobs
from cli.backfill import backfill
from cli.doctor import doctor
from cli.parse import parse
from cli.run import run
from cli.runner import runner
from cli.serve import serve
from cli.setup import setup

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(run)
app.command()(parse)
app.command()(runner)
app.add_typer(envs.app, name="envs")
app.command()(backfill)
app.command()(setup)
app.command()(serve)
app.command()(doctor)
app.add_typer(jobs.app, name="jobs")


@app.callback()
def describe() -> None:
    """Rerun a numerical bug report and name its cause."""


def main() -> None:
    atexit.register(gc.freeze)  # the last collection only frees memory, and takes a tenth of a short command's time
    app()
