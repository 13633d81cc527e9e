"""Hooks TVM's builders and its virtual machine."""

from __future__ import annotations

import contextlib
import importlib
import sys
from typing import Any, Callable, Iterator

import tvm

from ...context import Context
from . import targets
from .calls import Calls, WatchedLibrary
from .kernels import Kernels, Source
from .passes import OPTIMIZING, watch_passes
from .rewriting import without_threads

for _name in ("tvm.te", "tvm.relax", "tvm.relay", "tvm.relax.frontend.onnx"):
    with contextlib.suppress(ImportError):
        importlib.import_module(_name)

TIR = getattr(tvm, "tirx", None) or tvm.tir


class Graph(Source):
    """A Relax module, with the kernels that its build made and the ONNX model that it came from."""

    kernels: Kernels | None = None
    model: Any = None
    imported: Source | None = None


class Builds:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._calls = Calls(context)
        self._own_build = False
        self._building: Graph | None = None
        self._imports: list[tuple[Any, Any]] = []
        self._graphs: dict[int, tuple[Any, Graph]] = {}
        watch_passes(context)
        if context.poses_gpu:
            targets.pose_devices()
        if hasattr(TIR, "build"):
            self._build_kernels, TIR.build = TIR.build, self._hooked_kernels
        else:
            tvm.build = self._retargeting(tvm.build, position=2)
        if hasattr(tvm, "relay"):
            tvm.relay.build = self._retargeting(tvm.relay.build, position=1)
            tvm.relay.vm.compile = self._retargeting(tvm.relay.vm.compile, position=1)
        if hasattr(tvm, "relax"):
            self._build_graph, tvm.relax.build = tvm.relax.build, self._hooked_graph
            self._hook_machine(tvm.relax.VirtualMachine)
        frontend: Any = sys.modules.get("tvm.relax.frontend.onnx")
        if frontend and self._calls.audit:
            frontend.from_onnx = self._remembering(frontend.from_onnx)

    def _target_for(self, asked: Any) -> tuple[Any, bool]:
        """The target to build for, and whether it poses as a GPU."""
        target, options = targets.as_target(asked), self._context.options
        posed = self._context.poses_gpu and targets.is_gpu(target)
        if posed:
            self._context.substituted(f"The `{target.kind.name}` target was compiled for the CPU, with `llvm`.")
            target = targets.as_target("llvm")
        if targets.has_fast_math(target):
            self._context.features.add("fast-math")
        exact = bool(options.get("eager") or options.get("exact_math")) and targets.has_fast_math(target)
        plain = bool(options.get("eager") or options.get("plain_llvm")) and target.kind.name == "llvm"
        for option in {"eager", "exact_math", "plain_llvm"} & set(options) if exact or plain else ():
            self._context.acted(option, "LLVM")
        return targets.changed(target, exact_math=exact, plain_llvm=plain), posed

    def _retargeting(self, build: Callable[..., Any], position: int) -> Callable[..., Any]:
        def build_here(*arguments: Any, **keywords: Any) -> Any:
            if len(arguments) > position:
                arguments = (
                    *arguments[:position],
                    self._target_for(arguments[position])[0],
                    *arguments[position + 1 :],
                )
            elif "target" in keywords:
                keywords["target"] = self._target_for(keywords["target"])[0]
            return build(*arguments, **keywords)

        return build_here

    @contextlib.contextmanager
    def _as_own_build(self, target: Any, plain: bool) -> Iterator[Any]:
        outer, self._own_build = self._own_build, True
        try:
            with tvm.transform.PassContext(0, disabled_pass=list(OPTIMIZING)) if plain else contextlib.nullcontext():
                yield targets.changed(target, exact_math=plain, plain_llvm=plain)
        finally:
            self._own_build = outer

    def _hooked_kernels(self, mod: Any, target: Any = None, *rest: Any, **keywords: Any) -> Any:
        if self._own_build:
            return self._build_kernels(
                without_threads(mod) if self._context.poses_gpu else mod, target, *rest, **keywords
            )
        target, posed = (
            (targets.as_target(target), self._building.posed) if self._building else self._target_for(target)
        )
        module = without_threads(mod) if posed else mod

        def build(source: Any, plain: bool) -> Any:
            with self._as_own_build(target, plain) as own_target:
                return self._build_kernels(source, own_target, *rest, **keywords)

        library, kernels = self._build_kernels(module, target, *rest, **keywords), Kernels(module, build, posed)
        if self._building:
            self._building.kernels = kernels
        watched = not self._building and (self._context.traces or self._context.options)
        return WatchedLibrary(library, kernels, self._calls) if watched else library

    def _hooked_graph(self, mod: Any, target: Any = None, *rest: Any, **keywords: Any) -> Any:
        target, posed = self._target_for(target)

        def build(source: Any, plain: bool) -> Any:
            with self._as_own_build(target, plain) as own_target:
                executable = self._build_graph(
                    source, own_target, *(() if plain else rest), **({} if plain else keywords)
                )
                return tvm.relax.VirtualMachine(executable, tvm.cpu())

        graph = self._building = Graph(mod, build, posed)
        try:
            executable = self._build_graph(mod, target, *rest, **keywords)
        finally:
            self._building = None
        if len(self._imports) == 1:  # among several, it is not known which one this module came from
            graph.model, graph.imported = self._imports[0][0], Source(self._imports[0][1], build, posed)
        self._imports.clear()
        self._graphs[id(executable)] = (executable, graph)
        return executable

    def _remembering(self, from_onnx: Callable[..., Any]) -> Callable[..., Any]:
        def convert(model: Any, *arguments: Any, **keywords: Any) -> Any:
            module = from_onnx(model, *arguments, **keywords)
            self._imports.append((model, module.clone()))
            return module

        return convert

    def _hook_machine(self, machine: Any) -> None:
        start, look_up = machine.__init__, machine.__getitem__

        def start_watched(vm: Any, rt_mod: Any, *arguments: Any, **keywords: Any) -> None:
            start(vm, rt_mod, *arguments, **keywords)
            graph = vm.watched_graph = self._graphs.get(id(rt_mod), (None, None))[1]
            widens = bool(graph and self._calls.widens_kernels_of(graph))
            if graph and graph.kernels and (self._context.traces or self._calls.audit or widens):
                vm.set_instrument(self._calls.instrument(graph.kernels, widens))

        def look_up_watched(vm: Any, name: str) -> Any:
            function, graph = look_up(vm, name), vm.watched_graph
            if (
                graph is None
                or not self._context.options
                or name not in [each.name_hint for each in graph.module.functions]
            ):
                return function
            return lambda *arguments: self._run_graph(graph, name, function, arguments)

        machine.__init__, machine.__getitem__ = start_watched, look_up_watched

    def _run_graph(self, graph: Graph, name: str, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        result, imported = self._calls.graph(graph, name, function, arguments), graph.imported
        if self._calls.audit and not graph.posed:
            self._calls.audit.check_operators(graph, name, arguments)
        if self._calls.audit and imported:
            with contextlib.suppress(Exception):
                self._calls.audit.check_import(
                    graph.model, arguments, result, lambda: imported.built(wide=False, plain=True)[name](*arguments)
                )
        return result
