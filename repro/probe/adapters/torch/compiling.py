"""`torch.compile` and TorchScript: run as asked, with a plainer backend, or not at all."""

from __future__ import annotations

import functools
import os
import re
import sys
from typing import Any, Callable

import torch

from ...context import Context
from .auditing import Audit
from .device import Placement
from .graphs import ObservedBackend
from .modes import Modes

NEED_EAGER = ("eager", "widen", "gemm", "exact_gpu", "either_way")
SCRIPTERS = ("script", "trace", "trace_module", "freeze", "optimize_for_inference")
RAN_EAGERLY = "Compiled code that names the GPU or uses its autocast ran eagerly: a CPU cannot compile for a GPU."
NO_GPU = re.compile(r"cuda|mps|xpu", re.IGNORECASE)


class Compilers:
    def __init__(self, context: Context, modes: Modes, placement: Placement | None, audit: Audit | None) -> None:
        self._context = context
        self._modes = modes
        self._placement = placement
        self._audit = audit
        self._eager = bool(set(context.options) & set(NEED_EAGER))
        self.has_compiled = False
        if hasattr(torch, "compile"):
            self._compile, torch.compile = torch.compile, self.compile
        for name in SCRIPTERS:
            setattr(torch.jit, name, self._scripter(getattr(torch.jit, name)))
        if "export" in context.task["script"]:  # these modules are slow to load
            for owner in filter(None, (getattr(torch, name, None) for name in ("export", "onnx"))):
                owner.export = modes.suspend()(owner.export)
            if hasattr(torch, "export"):
                torch.export.export = self._exporter(torch.export.export)

    def _exporter(self, export: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(export)
        def export_or_keep(mod: Any, *rest: Any, **named: Any) -> Any:
            program = export(mod, *rest, **named)
            self._context.features.add("exported")

            def original(*_: Any, **__: Any) -> Any:
                self._context.acted("untraced", "export")
                return mod

            if self._context.options.get("untraced"):
                program.module = original
            return program

        return export_or_keep

    def _scripter(self, make: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(make)
        def make_or_skip(model: Any, *rest: Any, **named: Any) -> Any:
            # PyTorch's own modules script functions as they load.
            if getattr(model, "__module__", None) == "__main__" or isinstance(model, torch.nn.Module):
                self._context.features.add("TorchScript")
                if self._eager:
                    self._context.acted("eager", f"jit.{make.__name__}")
                    return model
            if make.__name__ == "script":  # it finds a class's names by counting frames up from itself
                named["_frames_up"] = named.get("_frames_up", 0) + 1
                return make(model, *rest, **named)
            with self._modes.suspend():  # the tracer would record the probe's own calls
                return make(model, *rest, **named)

        return make_or_skip

    def compile(self, model: Any = None, **settings: Any) -> Any:
        if model is None:
            return functools.partial(self.compile, **settings)
        if self._modes.suspended or settings.get("disable"):  # the compiler's own use of itself
            return self._compile(model, **settings)
        if self._eager:
            self._context.acted("eager", "torch.compile")
            return model
        asked = settings.pop("backend", "inductor")
        self._context.features.update(["graph", f"backend {asked}" if isinstance(asked, str) else "own backend"])
        name = self._context.options.get("compile_backend", asked)
        if name != asked:
            self._context.acted("compile_backend", "torch.compile")
        mode, tuning = settings.pop("mode", None), settings.pop("options", None)
        with self._modes.suspend():
            inner = self._inductor(mode, tuning, settings.get("dynamic")) if name == "inductor" else _lookup(name)
            backend = ObservedBackend(self._context, self._modes, self._placement, self._audit, inner)
            compiled = self._compile(model, backend=backend, **settings)
        if isinstance(model, torch.nn.Module):
            compiled.forward = self._outside_modes(compiled.forward, model)
            return compiled
        return self._outside_modes(compiled, model)

    def _inductor(self, mode: Any, options: Any, dynamic: Any) -> Any:
        from torch._inductor import config

        # Each run starts with an empty folder, so precompiled headers and trial builds cost much and save nothing.
        # The graph caches stay on: a false hit between two graphs of one run is a fault that people report.
        for owner, values in (
            (config, {"compile_threads": 1, "cpp_cache_precompile_headers": False}),
            (config.cpp, {"vec_isa_ok": True}),
            # Its default lies in the folder of the import, where a run may not write.
            (torch._dynamo.config, {"debug_dir_root": os.path.abspath("torch_compile_debug")}),
        ):
            for key in (key for key in values if hasattr(owner, key)):
                setattr(owner, key, values[key])
        if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):  # such a build shares its headers and libraries
            os.environ.setdefault("CPATH", os.path.join(sys.prefix, "include"))
            os.environ.setdefault("LIBRARY_PATH", os.path.join(sys.prefix, "lib"))
        if self._context.options.get("reseed"):
            config.fallback_random = True  # Inductor has a generator of its own
        return torch._TorchCompileInductorWrapper(mode, options, dynamic)

    def _outside_modes(self, compiled: Callable[..., Any], model: Any) -> Callable[..., Any]:
        @functools.wraps(compiled)
        def call(*arguments: Any, **keywords: Any) -> Any:
            if self._modes.suspended:
                return compiled(*arguments, **keywords)
            self.has_compiled = True
            try:
                if not (self._placement and torch.is_autocast_enabled()):
                    with self._modes.suspend():
                        return compiled(*arguments, **keywords)
            except Exception as error:
                if not (self._placement and NO_GPU.search(str(error))):
                    raise
            self._context.substituted(RAN_EAGERLY)
            return model(*arguments, **keywords)

        return call


def _lookup(backend: Any) -> Any:
    from torch._dynamo.backends.registry import lookup_backend

    return lookup_backend(backend)
