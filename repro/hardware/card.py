"""The GPU of this host, asked of the driver's own tool so that nothing here initialises CUDA."""

import os
import re
import subprocess

from repro.values import Value

QUERY = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
ANSWER = re.compile(r"^(.+), *(\d+)\.(\d+), *([\d.]+)$", re.MULTILINE)
TIMEOUT_SECONDS = 10


class Card(Value):
    name: str
    capability: tuple[int, int]
    driver: str


def visible_card() -> Card | None:
    """The first card; None if there is none, or `CUDA_VISIBLE_DEVICES` hides them all."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    try:
        answer = subprocess.run(QUERY, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    found = ANSWER.search(answer)
    return Card(name=found[1], capability=(int(found[2]), int(found[3])), driver=found[4]) if found else None
