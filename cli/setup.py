"""`repro setup`: register the GitHub App, and write its credentials to `.env`."""

import os
import re
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.env_file import ENV_FILE
from cli.output import refuse

if TYPE_CHECKING:
    from bot.registration import App

PRIVATE = 0o600


def setup(
    webhook_url: Annotated[str, typer.Argument(help="Where GitHub reaches the bot: https://HOST/webhook.")],
    organization: Annotated[str | None, typer.Option(help="Register it there, and not in your own account.")] = None,
    name: Annotated[str, typer.Option(help="The App's name, which can still be changed on GitHub.")] = "reprobot",
    repositories: Annotated[str, typer.Option(help="Owners or OWNER/NAMEs to serve, with commas between.")] = "",
    api_url: Annotated[str, typer.Option(envvar="GITHUB_API_URL", help="For GitHub Enterprise.")] = "",
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the local page; any free one by default.")] = 0,
) -> None:
    """Register a GitHub App with the least permissions that the bot needs, and write .env."""
    from dotenv import dotenv_values

    from bot.errors import PermanentError
    from bot.registration import Registration
    from bot.settings import PUBLIC_API_URL

    # Checked first: GitHub gives out the key only once.
    present = dotenv_values(ENV_FILE, interpolate=False)
    if present.get("GITHUB_APP_ID"):
        refuse(f"{ENV_FILE} already names an App. Remove its GITHUB_APP_ID to register another.")
    if not os.access(".", os.W_OK) or (ENV_FILE.exists() and not (ENV_FILE.is_file() and os.access(ENV_FILE, os.W_OK))):
        refuse(f"cannot write {ENV_FILE} in this folder")
    if not re.fullmatch(r"https?://[^\s/]+(/\S*)?", webhook_url):
        refuse("the webhook's address should be like https://bot.example.org/webhook")
    if webhook_url.rstrip("/").count("/") == len("//"):
        webhook_url = webhook_url.rstrip("/") + "/webhook"
    api_url = api_url or present.get("GITHUB_API_URL") or PUBLIC_API_URL
    try:
        with Registration(api_url, name, webhook_url, organization, port) as registration:
            typer.echo(f"Open this in a browser on this machine:\n{registration.start_url}")
            app = registration.wait()
    except (PermanentError, OSError, ValueError) as error:
        refuse(str(error))
    served = repositories or present.get("REPRO_REPOSITORIES") or organization
    _save(app, {"GITHUB_API_URL": api_url} | ({"REPRO_REPOSITORIES": served} if served else {}))
    typer.echo(f"Wrote {ENV_FILE}. Install the App at {app.page}/installations/new, then run `repro serve`.")
    if not app.webhook_secret:
        typer.echo(f"GitHub made no webhook secret. Copy the one in {ENV_FILE} to the App's settings.")


def _save(app: "App", settings: dict[str, str]) -> None:
    from dotenv import set_key

    key_file = Path(f"github-app-{app.id}.pem").resolve()
    for path in (key_file, ENV_FILE):
        path.touch(PRIVATE)
        path.chmod(PRIVATE)
    key_file.write_text(app.private_key)
    credentials = {
        "GITHUB_APP_ID": str(app.id),
        "GITHUB_PRIVATE_KEY_FILE": str(key_file),
        "GITHUB_WEBHOOK_SECRET": app.webhook_secret or secrets.token_hex(32),
    }
    for variable, value in (settings | credentials).items():
        set_key(ENV_FILE, variable, value, quote_mode="never" if re.fullmatch(r"[\w./:,-]+", value) else "always")
