"""What the caller may choose about one triage."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from repro.values import Value


class Options(Value):
    seconds: float = Field(default=120, gt=0)  # for the experiment; building an environment does not count
    memory_mb: int = Field(default=4096, gt=0)
    release: str | None = None  # run this release, whatever the report names
    device: Literal["cpu", "gpu"] | None = None
    repeat: int | None = Field(default=None, gt=0)  # processes to try before calling an intermittent fault absent
    files: Path | None = None  # a folder that the script finds as its working directory
    models: Path | None = None  # a folder of pretrained weights; REPRO_MODEL_DIR by default
    python: Path | None = None  # an environment of the caller's own
    bisect: bool = False
    minimize: bool = False
    newest: bool = True  # try an old release's fault on the newest one
