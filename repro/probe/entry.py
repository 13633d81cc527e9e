"""What the fork server calls: `preload` once in the parent, `execute` in each child."""

from __future__ import annotations

import importlib
from typing import Any, Callable


def preload(names: list[str]) -> None:
    for name in names:
        importlib.import_module(name)


def execute(task: dict[str, Any], emit: Callable[[dict[str, Any]], None]) -> None:
    try:
        exec(compile(task["script"], "script.py", "exec"), {"__name__": "__main__"})
    except Exception as error:
        emit({"kind": "raised", "type": type(error).__name__, "message": str(error)})
