"""The operator's settings in the current folder."""

from pathlib import Path

ENV_FILE = Path(".env")


def load_env_file() -> None:
    """Variables that are already set win. A secret may hold a `$`, so nothing is expanded."""
    from dotenv import load_dotenv

    load_dotenv(ENV_FILE, interpolate=False)
