"""What the commands print in the same way: a failure as one line, and a table."""

from collections.abc import Sequence
from typing import NoReturn

import typer

FAILURE_EXIT = 1
BAD_INPUT_EXIT = 2


def fail(message: str, status: int = FAILURE_EXIT) -> NoReturn:
    typer.echo(f"repro: {message}", err=True)
    raise typer.Exit(status)


def refuse(message: str) -> NoReturn:
    """For input that the user must change."""
    fail(message, BAD_INPUT_EXIT)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
