"""`repro backfill`: what the bot would have said on a repository's recent issues."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from cli.output import refuse

SILENCE = "no comment"
MAX_TITLE_CHARACTERS = 60


def backfill(
    repository: Annotated[str, typer.Argument(help="OWNER/NAME.")],
    limit: Annotated[int, typer.Option(min=1, help="How many issues, newest first.")] = 20,
    output: Annotated[Path | None, typer.Option(help="Save each comment in this folder, as NUMBER.md.")] = None,
) -> None:
    """Triage a repository's recent issues, and post nothing."""
    from bot.client import Client
    from bot.errors import PermanentError
    from bot.preview import Preview
    from bot.rendering import render
    from bot.trigger import REPOSITORY_NAME
    from bot.work import perform
    from cli.preview import load_settings, reading
    from repro.intake.topic import complains_of_values
    from repro.render import words
    from repro.render.escaping import printable

    if not re.fullmatch(REPOSITORY_NAME, repository, re.ASCII):
        refuse(f"{repository!r} is not of the form OWNER/NAME")
    try:
        if output:
            output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        refuse(f"cannot write to {output}: {error.strerror}")
    with reading(repository):
        preview = Preview(Client(load_settings()), repository)
        issues = preview.recent_issues(limit)
    tally: Counter[str] = Counter()
    for issue in issues:
        with reading(f"issue {issue.number}"):
            try:
                plan, work = preview.plan(issue)
            except PermanentError as error:
                typer.echo(printable(f"{issue.number:<7} skipped: {error}"))
                tally["skipped"] += 1
                continue
        outcome = said = SILENCE
        if complains_of_values(work.report):
            result = perform(work, lambda _: None)
            outcome, said = result.outcome, words.headline(result.verdict)
            if output:
                (output / f"{issue.number}.md").write_text(render(plan, result), encoding="utf-8")
        tally[outcome] += 1
        title = " ".join(issue.title.split())[:MAX_TITLE_CHARACTERS]
        typer.echo(printable(f"{issue.number:<7} {title:<{MAX_TITLE_CHARACTERS}}  {said}"))
    counts = ", ".join(f"{count} {outcome}" for outcome, count in tally.most_common())
    typer.echo(f"{counts or 'No issues'}. Nothing was posted.")
