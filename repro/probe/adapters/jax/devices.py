"""Poses as an accelerator: of two host devices, the default one answers for it and the other for the CPU."""

from __future__ import annotations

import functools
import os
from typing import Any

import jax

from ...context import Context

PLATFORM_SETTINGS = ("jax_platform_name", "jax_platforms")


class PosedDevices:
    def __init__(self, context: Context) -> None:
        self._devices, self._update = jax.devices, jax.config.update
        self._platform = "tpu" if "tpu" in context.task["script"].lower() else "gpu"
        if hasattr(jax.config, "jax_num_cpu_devices"):
            self._update("jax_num_cpu_devices", 2)
        else:
            os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_force_host_platform_device_count=2"
        jax.devices = self._named
        jax.local_devices = lambda process_index=None, backend=None, host_id=None: self._named(backend)
        jax.device_count = jax.local_device_count = lambda backend=None: 1
        jax.default_backend = lambda: self._platform
        jax.config.update = self._configure
        jax.jit = self._taking_backend(jax.jit)

    def holds(self, array: Any) -> bool:
        return self._devices()[0] in array.devices()

    def _named(self, backend: str | None = None) -> list[Any]:
        return [self._devices()[-1 if (backend or self._platform) == "cpu" else 0]]

    def _configure(self, name: str, value: Any) -> None:
        if name not in PLATFORM_SETTINGS:
            self._update(name, value)
        elif value == "cpu":
            self._platform = "cpu"
            self._update("jax_default_device", self._named()[0])

    def _taking_backend(self, jit: Any) -> Any:
        @functools.wraps(jit)
        def posed_jit(*arguments: Any, **keywords: Any) -> Any:
            if keywords.get("backend"):
                keywords["device"] = self._named(keywords.pop("backend"))[0]
            return jit(*arguments, **keywords)

        return posed_jit
