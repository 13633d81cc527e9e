"""`repro serve`: the whole service on one machine."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

WEB_THREADS = 16


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port that receives webhooks.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Run the web app, the workers, and a private Redis unless REDIS_URL is set.

    Settings come from the environment, then from a .env file in the current folder.
    """
    from dotenv import load_dotenv

    from bot.settings import SettingsError
    from workers.supervisor import ProgramFailedError

    load_dotenv(".env", interpolate=False)
    try:
        _check_settings()
        _run_service(host, port)
    except (SettingsError, ProgramFailedError, OSError) as error:
        typer.echo(f"repro serve: {error}", err=True)
        raise typer.Exit(1) from None


def _check_settings() -> None:
    from bot.settings import GitHubSettings, WebhookSettings
    from workers.settings import QueueSettings

    webhook = WebhookSettings.load()
    GitHubSettings.load()
    QueueSettings.load()
    if not webhook.repro_repositories:
        typer.echo("REPRO_REPOSITORIES is not set, so every repository that sends deliveries is served.", err=True)


def _run_service(host: str, port: int) -> None:
    from bot.settings import CREDENTIAL_VARIABLES, SECRET_VARIABLES, StorageSettings
    from workers.redis_server import PrivateRedis
    from workers.supervisor import Program, supervise

    environment = dict(os.environ)

    def without(names: tuple[str, ...]) -> dict[str, str]:
        return {name: value for name, value in environment.items() if name not in names}

    python = [sys.executable, "-P", "-m"]  # -P: a stray app.py in the current folder must not be imported
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    web = [*python, "gunicorn", "--bind", address, "--threads", str(WEB_THREADS), "--no-control-socket"]
    web += ["--chdir", str(Path(__file__).parents[1]), "app:create_app()"]
    programs = []
    with ExitStack() as stack:
        if not environment.get("REDIS_URL"):
            redis = PrivateRedis(StorageSettings.load().repro_data_dir / "redis")
            stack.enter_context(_sole_use(redis.directory))
            programs.append(Program("Redis", redis.prepare(), without(SECRET_VARIABLES)))
            environment["REDIS_URL"] = redis.url
        programs += [
            Program("the GitHub worker", [*python, "workers", "github"], environment),
            Program("the CPU worker", [*python, "workers", "cpu"], without(SECRET_VARIABLES)),
            Program("the web server", web, without(CREDENTIAL_VARIABLES)),
        ]
        supervise(programs)


@contextmanager
def _sole_use(directory: Path) -> Iterator[None]:
    """Two Redis servers that append to one file would ruin it."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (directory / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError(f"another `repro serve` is using {directory}; set another REPRO_DATA_DIR") from None
        yield
