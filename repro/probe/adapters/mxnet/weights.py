"""Where weights come from. Pretrained ones are the operator's own copy if there is one, else seeded stand-ins."""

from __future__ import annotations

import glob
import os
from typing import Any, Callable

import mxnet as mx
import numpy as np
from mxnet.gluon.model_zoo import model_store

from ...context import Context
from ..twins import TwinWeights
from .operators import overwrite, to_numpy

STAND_IN = "stand-in weights"
RANDOM_INITIALISERS = (mx.init.Uniform, mx.init.Normal, mx.init.Xavier, mx.init.Orthogonal)


class SeededWeights(mx.init.Initializer):  # type: ignore[misc]
    """He-scaled, so that activations keep their size; the same whenever and on whichever device they are loaded."""

    def __init__(self, seed: list[int]) -> None:
        super().__init__()
        self._seed = seed

    def _init_weight(self, _: str, array: Any) -> None:
        limit = np.sqrt(6 / np.prod(array.shape[1:]))
        steps = np.random.RandomState(self._seed).randint(-(2**30), 2**30, array.shape, dtype=np.int32)
        array[:] = steps.astype(np.float32) * np.float32(limit / 2**30)


def follow_initialisers(context: Context) -> None:
    twins = TwinWeights(context)

    def followed(draw: Callable[..., None]) -> Callable[..., None]:
        def draw_followed(initialiser: Any, name: str, array: Any) -> None:
            draw(initialiser, name, array)
            values = twins.replacement(array.shape, lambda: to_numpy(array))
            if values is not None:
                overwrite(array, values)

        return draw_followed

    for each in RANDOM_INITIALISERS:
        each._init_weight = followed(each._init_weight)


def substitute_pretrained(context: Context) -> None:
    def find(name: str, *_: Any, **__: Any) -> str:
        folder = context.task.get("models")
        for pattern in (f"{name}.params", f"{name}-*.params") if folder else ():
            for path in sorted(glob.glob(os.path.join(glob.escape(str(folder)), pattern))):
                context.substituted(f"The pretrained weights of `{name}` came from this bot's model folder.")
                return path
        context.features.add(STAND_IN)
        context.substituted(f"The pretrained weights of `{name}` were replaced by seeded random ones.")
        return STAND_IN

    def loading(load: Callable[..., Any]) -> Callable[..., Any]:
        def load_or_seed(block: Any, filename: str, ctx: Any = None, *rest: Any, **named: Any) -> Any:
            if filename != STAND_IN:
                return load(block, filename, ctx, *rest, **named)
            for index, parameter in enumerate(block.collect_params().values()):
                seeded = SeededWeights([context.task.get("weight_seed", 0), index])
                parameter.initialize(seeded if parameter.name.endswith("weight") else None, ctx)
            return None

        return load_or_seed

    model_store.get_model_file = find
    for method in ("load_parameters", "load_params"):
        if hasattr(mx.gluon.Block, method):
            setattr(mx.gluon.Block, method, loading(getattr(mx.gluon.Block, method)))
