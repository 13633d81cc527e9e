"""Answers for the CUDA and TensorRT providers, and says when another than the one asked for ran."""

from __future__ import annotations

from typing import Any, NamedTuple

import onnxruntime as ort

from ...context import Context

CPU = "CPUExecutionProvider"
POSED = ("TensorrtExecutionProvider", "CUDAExecutionProvider")
# Names that scripts list as a matter of course, and that run no node here.
HARMLESS = (CPU, "AzureExecutionProvider")


class Placement(NamedTuple):
    names: list[str]  # as `get_providers` should give them
    posed: bool
    tf32: bool


def place(context: Context, providers: Any, provider_options: Any) -> Placement:
    asked = [each if isinstance(each, (tuple, list)) else (each, None) for each in providers or ()]
    settings = {name: own or given or {} for (name, own), given in zip(asked, provider_options or [None] * len(asked))}
    served = [name for name in settings if name == CPU or (context.poses_gpu and name in POSED)]
    first = next(iter(settings), CPU)
    if first not in served and first not in HARMLESS:
        ran = f"`{served[0]}` was posed" if served and served[0] != CPU else f"`{CPU}` ran"
        context.substituted(f"The script asks for `{str(first)[:40]}`, which is not available here; {ran} instead.")
    posed = bool(served) and served[0] != CPU
    tf32 = posed and str(settings[served[0]].get("use_tf32", 1)).lower() not in ("0", "false")
    return Placement(served if CPU in served else [*served, CPU], posed, tf32)


def pose_as_gpu_build() -> None:
    ort.get_available_providers = lambda: [*POSED, CPU]
    ort.get_device = lambda: "GPU"
    for owner, name in (
        (ort.OrtValue, "ortvalue_from_numpy"),
        (ort.OrtValue, "ortvalue_from_shape_and_type"),
        (ort.IOBinding, "bind_input"),
        (ort.IOBinding, "bind_output"),
    ):
        function = _on_cpu(getattr(owner, name))
        setattr(owner, name, staticmethod(function) if owner is ort.OrtValue else function)


def _on_cpu(function: Any) -> Any:
    def remapped(value: Any) -> Any:
        return "cpu" if isinstance(value, str) and value == "cuda" else value

    def call(*arguments: Any, **keywords: Any) -> Any:
        return function(*map(remapped, arguments), **{key: remapped(value) for key, value in keywords.items()})

    call.__name__ = function.__name__
    return call
