"""PyTorch's side of `batch_loops`."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from ...context import Context
from ..batch_loops import Batching, as_loop
from .patches import Patches


def _mapped(change: Callable[..., Any], *trees: Any) -> Any:
    """Before 2.2, `tree_map` takes one tree."""
    leaves, shapes = zip(*map(tree_flatten, trees))
    return tree_unflatten(list(map(change, *leaves)), shapes[0])


BATCHING = Batching(
    leaves=lambda tree: tree_flatten(tree)[0],
    mapped=_mapped,
    member=torch.select,
    stack=torch.stack,
    keywords=("in_dims", "out_dims"),
)


def hook_vmap(context: Context, patches: Patches) -> None:
    # A compiler would trace into the wrapper, where the script has imported it by name.
    if hasattr(torch, "func") and not any(word in context.task["script"] for word in ("compile", "export")):
        for owner in (torch, torch.func):
            patches.put(owner, vmap=as_loop(context, BATCHING, owner.vmap))
