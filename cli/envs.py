"""`repro envs`: list, prebuild and prune the cached environments."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from cli.env_file import load_env_file
from cli.output import fail, print_table, refuse

if TYPE_CHECKING:
    from repro.environments.settings import Settings

app = typer.Typer(help="List, prebuild and prune the cached environments.", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def default(context: typer.Context) -> None:
    load_env_file()  # or it would manage another cache than the service's
    if context.invoked_subcommand is None:
        list_environments()


@app.command("list")
def list_environments() -> None:
    """Show the cached environments, the most recently used last."""
    from repro.environments.cache import Cache
    from repro.environments.settings import MB

    settings = _settings()
    entries = Cache(settings.cache).entries()
    rows = [("NAME", "PYTHON", "NUMPY", "SIZE", "LAST USED")] if entries else []
    for entry in entries:
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_used))
        numpy = entry.environment.packages.get("numpy", "")
        rows.append((entry.name, entry.environment.python_version, numpy, f"{entry.size / MB:,.0f} MB", used))
    print_table(rows)
    total = sum(entry.size for entry in entries)
    typer.echo(f"{len(entries)} in {settings.cache}: {total / MB:,.0f} of {settings.cache_bytes / MB:,.0f} MB")


@app.command()
def build(
    packages: Annotated[list[str], typer.Argument(help="Such as torch, mxnet==1.9.1 or mxnet-mkl==1.4.1.")],
    python: Annotated[str | None, typer.Option(metavar="3.X", help="Prefer this version of Python.")] = None,
) -> None:
    """Build environments ahead of the reports that will need them."""
    from repro.environments.catalogue import parse_version
    from repro.environments.environment import EnvironmentUnavailableError
    from repro.environments.provide import environment_for
    from repro.environments.recipes import MXNET_MKL, RECIPES
    from repro.intake.report import Report, ReportedEnvironment

    frameworks = {MXNET_MKL: "mxnet"} | {
        key: name for name, recipe in RECIPES.items() for key in (name, recipe.package)
    }
    reports = []
    for text in packages:
        package, pinned, version = text.partition("==")
        if package not in frameworks or (pinned and not parse_version(version)):
            refuse(f"{text!r} is not NAME or NAME==VERSION, with NAME one of {', '.join(sorted(frameworks))}.")
        reported = ReportedEnvironment(package=package, version=version or None, python=python)
        reports.append(Report(numerical=True, framework=frameworks[package], environment=reported))
    for report in reports:
        try:
            environment = environment_for(report)
        except EnvironmentUnavailableError as error:
            fail(str(error))
        remark = f" (standing in for {report.reported_version})" if environment.stand_in else ""
        typer.echo(f"{environment.package} {environment.version}{remark}: {environment.python}")


@app.command()
def prune(
    keep_mb: Annotated[int, typer.Option(min=0, help="Keep this much of the most recently used.")] = 0,
    force: Annotated[bool, typer.Option("--force", help="Also remove those that a job may be using.")] = False,
) -> None:
    """Remove environments that have not been used in the last two hours, and what killed builds left."""
    from repro.environments.cache import Cache
    from repro.environments.settings import MB

    cache = Cache(_settings().cache)
    removed = cache.prune(keep_mb * MB, even_in_use=force)
    for entry in removed:
        typer.echo(f"Removed {entry.name}")
    typer.echo(f"Freed {sum(entry.size for entry in removed) / MB:,.0f} MB; {len(cache.entries())} kept.")


def _settings() -> "Settings":
    from repro.environments.environment import EnvironmentUnavailableError
    from repro.environments.settings import load_settings

    try:
        return load_settings()
    except EnvironmentUnavailableError as error:
        fail(str(error))
