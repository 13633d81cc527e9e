"""`repro serve`: the whole service on one machine."""

from typing import Annotated

import typer

from cli.env_file import load_env_file
from cli.output import fail


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port that receives webhooks.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    workers: Annotated[int, typer.Option(min=1, max=64, help="CPU experiments to run at once.")] = 1,
) -> None:
    """Run the web app, the workers and their runners, and a private Redis unless REDIS_URL is set.

    Settings come from the environment, then from a .env file in the current folder.
    """
    from bot.settings import SettingsError
    from workers.logs import start_logging
    from workers.one_machine import run_service
    from workers.supervisor import ProgramFailedError

    load_env_file()
    try:
        _check_settings()
        start_logging("serve")
        run_service(f"[{host}]:{port}" if ":" in host else f"{host}:{port}", workers)
    except (SettingsError, ProgramFailedError, OSError) as error:
        fail(str(error))


def _check_settings() -> None:
    from bot.settings import GitHubSettings, WebhookSettings
    from workers.settings import QueueSettings

    webhook = WebhookSettings.load()
    GitHubSettings.load()
    QueueSettings.load()
    if not webhook.repro_repositories:
        typer.echo("REPRO_REPOSITORIES is not set, so every repository that sends deliveries is served.", err=True)
