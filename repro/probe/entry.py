"""What the fork server calls: `preload` once in the parent, `execute` in each child."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
from typing import Any, Callable

from .adapters.base import Adapter
from .context import Context
from .observe.script import run_script

_adapter_classes: list[type[Adapter]] = []


def preload(names: list[str]) -> None:
    """Import each framework. Nothing may be computed here: a parent that has started a thread pool forks badly."""
    for name in ["process", *names]:
        if "." in name:  # only a head start, which another release may lack
            with contextlib.suppress(ImportError):
                importlib.import_module(name)
            continue
        if not importlib.util.find_spec(f"{__package__}.adapters.{name}"):
            importlib.import_module(name)
            continue
        adapter = importlib.import_module(f"{__package__}.adapters.{name}").ADAPTER
        adapter.preload()
        _adapter_classes.append(adapter)


def execute(task: dict[str, Any], emit: Callable[[dict[str, Any]], None]) -> None:
    context = Context(task, emit)
    adapters = [adapter(context) for adapter in _adapter_classes]
    for adapter in adapters:
        adapter.install()
        adapter.seed(context.seed)
        context.seeders.append(adapter.seed)
    run_script(context, adapters)
    state: dict[str, str] = {}
    for adapter in adapters:
        state.update(adapter.finish())
    context.emit_trace(state)
