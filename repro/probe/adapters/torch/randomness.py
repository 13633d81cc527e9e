"""The switches that take away a model's randomness, and leave that of its inputs."""

from __future__ import annotations

import re
import traceback
from typing import Any

import torch

from ...context import SCRIPT_NAME, Context, script_lines
from ..twins import TwinWeights
from .kinds import ATTENTION, INITIALISERS, RANDOM_FILLS, RNNS
from .operators import Op, Proceed, from_numpy, to_numpy

DROPOUT = re.compile(r"^(feature_)?(alpha_)?dropout(\dd)?_?$")
RANDOM_LAYERS = re.compile(r"^(rrelu_?|gumbel_softmax|fractional_max_pool\dd|multinomial)$")
EXPORTED_CODE = "<eval_with_key>"
RANDOMISED_ALGORITHMS = ("svd_lowrank", "pca_lowrank", "lobpcg")
DRAWS = re.compile(r"^(rand|randn|randint|randperm)(_like)?$|^(normal|uniform|bernoulli|exponential|poisson|random)_?$")


def _rate_argument(op: Op) -> tuple[int, str] | None:
    if DROPOUT.match(op.name):
        return (1, "p") if op.argument(2, "training", op.kwargs.get("train", True)) else None
    if op.name == ATTENTION:
        return 4, "dropout_p"
    if op.name in RNNS:
        position = next(index for index, each in enumerate(op.args) if isinstance(each, bool)) + 2
        return (position, "dropout") if op.args[position + 1] else None
    return None


def drops_out(op: Op) -> bool:
    argument = _rate_argument(op)
    return bool(argument and op.argument(*argument, 0.5 if DROPOUT.match(op.name) else 0))


def without_dropout(op: Op) -> Op:
    argument = _rate_argument(op)
    return op.with_argument(*argument, 0.0) if argument else op


def _inside_a_model() -> bool:
    codes = [frame.f_code for frame, _ in traceback.walk_stack(None)]
    return any(
        (code.co_name == "forward" and code.co_filename.startswith((SCRIPT_NAME, EXPORTED_CODE)))
        or code.co_name in RANDOMISED_ALGORITHMS
        for code in codes
    )


class Randomness:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._twins = TwinWeights(context)
        self._first_states: dict[int, Any] = {}  # of the generator, by the line that draws

    def layer(self, op: Op, proceed: Proceed) -> Any:
        if op.name in RANDOM_FILLS | INITIALISERS and isinstance(op.destinations[0], torch.nn.Parameter):
            return self._initialised(op.destinations[0], proceed(op))
        dropping = drops_out(op)
        # To reset the generator before every draw would make all inputs equal, and so cure nearly anything.
        if not (dropping or RANDOM_LAYERS.match(op.name) or (DRAWS.match(op.name) and _inside_a_model())):
            return proceed(self._noting_repeats(op) if DRAWS.match(op.name) else op)
        self._context.features.update(["random layer", "dropout"] if dropping else ["random layer"])
        if dropping and self._context.options.get("no_dropout"):
            self._context.acted("no_dropout", op.name)
            return proceed(without_dropout(op))
        if self._context.options.get("reseed"):
            self.reseed()
            self._context.acted("reseed", op.name)
        return proceed(op)

    def _noting_repeats(self, op: Op) -> Op:
        line = script_lines()[0]
        if line not in self._first_states:
            self._first_states[line] = torch.get_rng_state()
            return op
        self._context.features.add("repeated draw")
        if self._context.options.get("redraw"):
            torch.set_rng_state(self._first_states[line])
            self._context.acted("redraw", op.name)
        return op

    def _initialised(self, weight: Any, result: Any) -> Any:
        values = self._twins.replacement(tuple(weight.shape), lambda: to_numpy(weight))
        if values is not None:
            weight.detach().copy_(from_numpy(values, weight.dtype))
        return result

    def reseed(self) -> None:
        seed_generators(self._context.seed)


def seed_generators(seed: int) -> None:
    """`torch.manual_seed` would also queue work for each kind of device, and in some releases import the compiler."""
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)
