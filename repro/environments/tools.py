"""Runs the installers."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from repro.environments.environment import EnvironmentUnavailableError

INSTALL_SECONDS = 900
QUERY_SECONDS = 60
MESSAGE_CHARACTERS = 500

# The service's secrets are no business of an installer, nor is the bot's own Python set-up.
_WITHHELD = ("GITHUB_", "REDIS_", "REPRO_", "PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX")
_ADDRESS = re.compile(r"\w+://[^\s`)]+")
_FOLDER = re.compile(r"(?<![\w.])/(?:[^\s/`'\"]+/)+")


def run_tool(
    command: Sequence[str | Path],
    *,
    variables: Mapping[str, str | None] | None = None,
    seconds: float = QUERY_SECONDS,
    stdin: str = "",
) -> str:
    """The command's output. A variable given as None is removed."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
    merged = {name: value for name, value in {**inherited, **(variables or {})}.items() if value is not None}
    tool = Path(command[0]).name
    try:
        # Run from the root, so that no project's configuration is picked up from the working directory.
        done = subprocess.run(
            command, input=stdin, env=merged, cwd="/", capture_output=True, text=True, errors="replace", timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise EnvironmentUnavailableError(f"{tool} did not finish within {seconds:.0f} s.") from None
    except OSError as error:
        raise EnvironmentUnavailableError(f"{tool} could not be started: {error.strerror}.") from None
    if done.returncode:
        raise EnvironmentUnavailableError(f"{tool} failed: {_publishable(done.stderr or done.stdout)}")
    return done.stdout


def uv(*arguments: str | Path) -> list[str | Path]:
    from uv import find_uv_bin

    return [find_uv_bin(), "--color=never", "--no-progress", *arguments]


def _publishable(output: str) -> str:
    """Errors end up in public comments. An address may carry a private index's password, and a path a user's name."""
    return " ".join(_FOLDER.sub(".../", _ADDRESS.sub("<address>", output)).split())[-MESSAGE_CHARACTERS:]
