"""`repro jobs`: see and steer the jobs of a running service."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cli.env_file import load_env_file
from cli.output import fail, print_table

if TYPE_CHECKING:
    from workers.store import JobStore

app = typer.Typer(help="List, show, retry and cancel the service's jobs.", rich_markup_mode=None)
JobName = Annotated[str, typer.Argument(help="The job's id, which is its delivery's, or the start of it.")]


@app.callback(invoke_without_command=True)
def default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_jobs()


@app.command("list")
def list_jobs(
    state: Annotated[
        str | None, typer.Option(help="Only `waiting`, `running`, or an outcome such as `failed`.")
    ] = None,
    subject: Annotated[str, typer.Option(help="Only OWNER, OWNER/NAME or OWNER/NAME#NUMBER.")] = "",
    limit: Annotated[int, typer.Option(min=1)] = 50,
    as_json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    """List jobs, newest first."""
    with _store() as store:
        stored = sorted(store.summaries(), key=lambda job: float(job["created"] or 0), reverse=True)
    rows = [row for row in map(_row, stored) if state in (None, row["state"]) and _is_within(row["subject"], subject)]
    if as_json:
        typer.echo(json.dumps(rows[:limit], indent=2))
    elif not rows:
        typer.echo("No jobs.")
    else:
        print_table([[name.upper() for name in rows[0]], *(list(row.values()) for row in rows[:limit])])
        if len(rows) > limit:
            typer.echo(f"{len(rows) - limit} more; raise --limit to see them.")


@app.command()
def show(name: JobName) -> None:
    """Print a job as JSON, with its request and its last result."""
    from workers.operating import find_job

    with _store() as store:
        job = find_job(store, name)
    fields = job.model_dump(mode="json", exclude={"lease", "plan", "work", "progress"})
    opened = {"trigger": _parse(job.trigger.partition(" ")[2]), "result": _parse(job.result)}
    typer.echo(json.dumps(fields | opened | {"created": _time(job.created), "running": bool(job.lease)}, indent=2))


@app.command()
def retry(name: JobName) -> None:
    """Run a finished job again, from the permission check on."""
    from workers import operating

    with _store() as store:
        job = operating.find_job(store, name)
        operating.retry(store, job)
    typer.echo(f"Job {job.id} is queued again.")


@app.command()
def cancel(name: JobName) -> None:
    """Stop a job that is waiting or running."""
    from workers import operating

    with _store() as store:
        job = operating.find_job(store, name)
        operating.cancel(store, job)
    typer.echo(f"Job {job.id} is cancelled.")


@contextmanager
def _store() -> Iterator["JobStore"]:
    from redis import RedisError

    from bot.settings import SettingsError
    from workers.operating import JobActionError, find_store

    load_env_file()
    try:
        yield find_store()
    except (SettingsError, JobActionError, RedisError) as error:
        hint = " Is the service running?" if isinstance(error, RedisError) else ""
        fail(f"{error}{hint}")


def _row(job: dict[str, str]) -> dict[str, str]:
    is_done = job["stage"] == "done"
    row = {
        "id": job["id"],
        "created": _time(float(job["created"] or 0)),
        "subject": job["subject"],
        "user": job["user"],
        "state": job["outcome"] if is_done else "running" if job["lease"] else "waiting",
        "stage": "done" if is_done else f"{job['stage']} ({job['queue']})",
        "error": job["error"],
    }
    return {name: "".join(filter(str.isprintable, text)) for name, text in row.items()}


def _is_within(subject: str, wanted: str) -> bool:
    return wanted.lower() in ("", subject, subject.partition("#")[0], subject.partition("/")[0])


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text or None
