"""What the sandbox cannot give a script: downloaded weights, and worker processes that the probe could observe."""

from __future__ import annotations

import inspect
import math
import os
import sys
from typing import Any

import torch
from torch.utils.data import DataLoader

from ...context import Context

STAND_IN = "stand-in weights"
IN_THIS_PROCESS = ("num_workers", "timeout", "prefetch_factor", "persistent_workers", "multiprocessing_context")


class StandIn(dict):  # type: ignore[type-arg]
    """In place of a downloaded state dict, whose keys and shapes only the model knows."""


def substitute_pretrained(context: Context) -> None:
    load_state = torch.nn.Module.load_state_dict

    def download(url: str, *_: Any, **__: Any) -> Any:
        name = os.path.basename(url)
        path = os.path.join(context.task.get("models") or os.devnull, name)
        if os.path.isfile(path):
            context.substituted(f"The pretrained weights `{name}` came from this bot's model folder.")
            return torch.load(path, map_location="cpu")
        context.features.add(STAND_IN)
        context.substituted(f"The pretrained weights `{name}` were replaced by seeded random ones.")
        return StandIn()

    def load_or_seed(module: Any, state_dict: Any, *rest: Any, **named: Any) -> Any:
        if isinstance(state_dict, StandIn):
            state_dict = _seeded_weights(module, context.task.get("weight_seed", 0))
        return load_state(module, state_dict, *rest, **named)

    torch.nn.Module.load_state_dict = load_or_seed
    torch.utils.model_zoo.load_url = download
    for name in ("torch.hub", "torchvision.models._api"):  # the second has its own reference, if it is loaded
        if name in sys.modules:
            vars(sys.modules[name])["load_state_dict_from_url"] = download


def _seeded_weights(module: Any, seed: int) -> Any:
    """He-scaled, so that activations keep their size; the same for every copy of the model."""
    generator, state = torch.Generator().manual_seed(seed), module.state_dict()
    for name, parameter in module.named_parameters():
        if parameter.dim() > 1:
            limit = math.sqrt(6 / parameter[0].numel())
            state[name] = (torch.rand(parameter.shape, generator=generator, device="cpu") * 2 - 1) * limit
        elif name.endswith("bias"):
            state[name] = torch.zeros_like(parameter)
    return state


def load_data_in_this_process(context: Context) -> None:
    initialise = DataLoader.__init__
    signature = inspect.signature(initialise)

    def initialise_without_workers(*arguments: Any, **keywords: Any) -> None:
        given = signature.bind(*arguments, **keywords).arguments
        if given.get("num_workers"):
            context.substituted(f"A `DataLoader` ran with `num_workers=0`, not {given['num_workers']}.")
        initialise(**{key: value for key, value in given.items() if key not in (*IN_THIS_PROCESS, "pin_memory")})

    DataLoader.__init__ = initialise_without_workers
