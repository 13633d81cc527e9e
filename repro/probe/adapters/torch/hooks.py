"""Puts together the layers that a cell's options ask for."""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any, Callable

import torch
import torch.utils.model_zoo
from torch.testing import _comparison

from ...context import Context
from . import flags, paths
from .auditing import Audit
from .autocast import autocast_layer
from .batches import hook_vmap
from .compiling import Compilers
from .cuda_api import pose_api
from .device import Placement
from .either_way import EitherWay
from .generators import GpuGenerator
from .kernels import Kernels
from .kinds import CASTS, FAST_PATHS
from .modes import Modes, has_overriding_subclass
from .operators import Op, Proceed, Tensor, active_transforms, type_name
from .randomness import Randomness, seed_generators
from .substitutes import load_data_in_this_process, substitute_pretrained
from .true_gradient import true_gradient_layer
from .widening import Widener, disable_gradient_scalers


def _on_first_gpu(parallel: Any, *inputs: Any, **keywords: Any) -> Any:
    """`DataParallel` on a machine with one card."""
    return Op(parallel.module, inputs, keywords).mapped(lambda tensor: tensor.cuda()).run()


class Hooks:
    def __init__(self, context: Context) -> None:
        self._context = context
        options = context.options
        self.modes = Modes(lambda op: self._run(op))
        self._placement = Placement() if context.poses_gpu else None
        self.widener = Widener(context)
        self._audit = Audit(context, self._placement, self.modes) if options.get("audit") else None
        substitute_pretrained(context)
        load_data_in_this_process(context)
        if "widen" in options:
            disable_gradient_scalers()
        if self._placement:
            self._pose(self._placement)
        self._compilers = Compilers(context, self.modes, self._placement, self._audit)
        self._run: Proceed = Op.run
        for layer in reversed(self._layers()):
            self._run = functools.partial(layer, proceed=self._run)
        if "either_way" in options:
            self._either_way = EitherWay(context, self.modes)  # PyTorch 2.5 crashes on a mode that only it holds
            self._either_way.__enter__()
        if context.traces or context.poses_gpu or set(options) - {"poison", "same_seed"}:
            self.modes.start()
            self._hook_backward()
            self._hook_checks()
            hook_vmap(context, self.modes.patches)
        if options.get("no_fast_path") or "inputs" in options.get("gemm", {}):
            self.modes.patches.put(torch.overrides, has_torch_function=self._refuse_fast_path)

    def seed(self, seed: int) -> None:
        seed_generators(seed)

    def finish(self) -> None:
        if self._audit:
            with self.modes.unhooked():
                self._audit.finish()

    def _pose(self, placement: Placement) -> None:
        reported = self._context.task.get("reported", {})
        flags.apply_defaults_of(reported.get("version"))
        pose_api(self.modes.patches, placement, reported)
        self.modes.patches.put(torch.nn.DataParallel, forward=_on_first_gpu)
        generator = GpuGenerator(self._context, self.modes.patches)
        self.modes.kernels = Kernels(self._context, self.modes, placement, generator)

    def _layers(self) -> list[Any]:
        """From the script inwards."""
        options, placement = self._context.options, self._placement
        layers = [
            placement and placement.layer,
            placement and "widen" not in options and functools.partial(autocast_layer, placement),
            self._trace,
            "true_gradient" in options and functools.partial(true_gradient_layer, self._context),
            Randomness(self._context).layer,
            "integers" in options and self.widener.integer_layer,
            "widen" in options and self.widener.layer,
            set(options) & paths.OPTIONS and paths.Paths(self._context).layer,
            self._audit and self._audit.layer,
            placement and self.modes.kernels.layer,
        ]
        return [layer for layer in layers if layer]

    def _trace(self, op: Op, proceed: Proceed) -> Any:
        if self._context.traces and (op.computes or op.name == paths.RESTRIDES) and op.tensors:
            paths.note_layouts(self._context, op)
            if op.name in FAST_PATHS:
                self._context.features.add("fast path")
        types, posed = [], False
        if self._context.traces and (op.computes or op.name in CASTS):
            types = list(map(type_name, op.tensors))
            posed = bool(self._placement and self._placement.device_of(op.tensors))
        try:
            return proceed(op)
        except Exception:
            self._context.failed_operator = op.name
            raise
        finally:
            # Last, since only the kernels know whether it was a GEMM. A cast from a type is a use of it.
            if types and (op.computes or {"float16", "bfloat16"} & set(types)):
                self._context.saw(op.name, types, posed=posed)

    def _refuse_fast_path(self, values: Any) -> bool:
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("torch.nn.modules"):
            return has_overriding_subclass(values)
        self._context.acted("no_fast_path", "attention layer")
        return True

    def _hook_backward(self) -> None:
        """The mode must stay on, for the script's own backward functions and hooks."""

        def noted(differentiate: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(differentiate)
            def run(*arguments: Any, **keywords: Any) -> Any:
                self._context.features.add("backward")
                compiled = self._compilers.has_compiled  # then its backward pass is compiled now
                with self._in_backward(), self.modes.suspend() if compiled else contextlib.nullcontext():
                    derivatives = differentiate(*arguments, **keywords)
                if self._audit and not active_transforms():  # `torch.func` always asks for a graph
                    with self.modes.unhooked():
                        self._audit.note_derivative((arguments, keywords), derivatives, keywords.get("create_graph"))
                return derivatives

            return run

        def backward(
            tensor: Any, gradient: Any = None, retain_graph: Any = None, create_graph: bool = False, inputs: Any = None
        ) -> None:
            torch.autograd.backward(tensor, gradient, retain_graph, create_graph=create_graph, inputs=inputs)

        put = self.modes.patches.put
        put(torch.autograd, backward=noted(torch.autograd.backward), grad=noted(torch.autograd.grad))
        put(torch.autograd, has_torch_function=has_overriding_subclass)
        put(Tensor, backward=backward)

    @contextlib.contextmanager
    def _in_backward(self) -> Any:
        kernels = self.modes.kernels
        before = kernels and kernels.in_backward
        if kernels:
            kernels.in_backward = True
        try:
            yield
        finally:
            if kernels:
                kernels.in_backward = before

    def _hook_checks(self) -> None:
        """The arithmetic inside a check is not the script's. In float64 the check keeps the script's tolerance."""
        check = torch.testing.assert_close
        _comparison._HAS_DTENSOR = False  # or its first call spends seconds on an import

        @functools.wraps(check)
        def assert_close(*arguments: Any, **keywords: Any) -> None:
            if "widen" in self._context.options:
                tolerances = _comparison._DTYPE_PRECISIONS
                tolerances[torch.float64] = tolerances[torch.complex128] = tolerances[self.widener.narrowest]
                keywords["check_dtype"] = False
            with self.modes.unhooked():
                check(*arguments, **keywords)

        torch.testing.assert_close = assert_close
