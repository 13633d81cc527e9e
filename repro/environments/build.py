"""Builds a planned environment: resolve, check what would be downloaded, then install exactly that."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repro.environments import conda
from repro.environments.catalogue import Catalogue
from repro.environments.environment import Environment, EnvironmentUnavailableError
from repro.environments.interpreters import Interpreters, inspect_interpreter
from repro.environments.plan import Plan
from repro.environments.recipes import CUDA_BY_DEFAULT
from repro.environments.settings import MB
from repro.environments.tools import INSTALL_SECONDS, run_tool, uv

_CUDA_LIBRARY = re.compile(r"nvidia-|cuda|cudnn|libcudnn|libcublas|triton$")


class OverBudgetError(EnvironmentUnavailableError):
    """Another release would be no smaller, so none is tried."""


@dataclass(frozen=True)
class Download:
    name: str
    size: int
    cuda: bool


class Builder:
    def __init__(self, plan: Plan, catalogue: Catalogue, interpreters: Interpreters) -> None:
        self._plan = plan
        self._catalogue = catalogue
        self._interpreters = interpreters
        self._downloads: list[Download] = []

    def __call__(self, folder: Path, scratch: Path) -> Environment:
        python = folder / "bin" / "python"
        requirements = list(self._plan.requirements)
        if self._plan.conda:
            self._install_conda(folder, scratch)
            present = inspect_interpreter(python).packages
            requirements = [line for line in requirements if re.split(r"[^\w-]", line)[0] not in present]
            requirements += [f"numpy=={present['numpy']}"] if requirements else []
        else:
            self._uv(scratch, "venv", "--no-project", "--python", self._interpreters.obtain(self._plan.python), folder)
        if requirements:
            self._install_wheels(requirements, python, scratch)
        built = inspect_interpreter(python)
        return Environment(
            python=python,
            readable=built.readable,
            python_version=built.version_text,
            package=self._plan.package,
            version=self._plan.version,
            packages=built.packages,
        )

    def _install_conda(self, folder: Path, scratch: Path) -> None:
        packages = conda.solve(self._plan.conda, folder, self._catalogue.settings)
        self._admit([Download(entry["name"], entry["size"], "cuda" in entry["build"]) for entry in packages])
        conda.install(packages, folder, scratch, self._catalogue.settings)

    def _install_wheels(self, requirements: list[str], python: Path, scratch: Path) -> None:
        wanted, overrides, lock = scratch / "wanted.txt", scratch / "overrides.txt", scratch / "pylock.toml"
        wanted.write_text("\n".join(requirements))
        overrides.write_text("\n".join(self._plan.overrides))
        options: list[str | Path] = [
            "--python",
            python,
            "--only-binary",
            ":all:",
            *self._catalogue.sources.uv_options(),
        ]
        self._uv(scratch, "pip", "compile", wanted, "--overrides", overrides, "--output-file", lock, *options)
        self._admit([self._download(package, scratch) for package in tomllib.loads(lock.read_text())["packages"]])
        self._uv(
            scratch, "pip", "install", "--requirements", lock, "--compile-bytecode", "--link-mode=hardlink", *options
        )

    def _download(self, package: dict[str, Any], scratch: Path) -> Download:
        name = package["name"]
        sizes = []
        for file in package.get("wheels") or [package["archive"]]:
            size = file.get("size") or self._catalogue.finder.size(file.get("url") or (scratch / file["path"]).as_uri())
            if size is None:
                raise EnvironmentUnavailableError(f"The size of {name} is unknown, so it was not downloaded.")
            sizes.append(size)
        return Download(name, max(sizes), name in CUDA_BY_DEFAULT and "+cpu" not in package.get("version", ""))

    def _admit(self, downloads: list[Download]) -> None:
        for download in downloads:
            if download.cuda or _CUDA_LIBRARY.match(download.name):
                raise EnvironmentUnavailableError(f"It would need a CUDA build ({download.name}).")
        self._downloads += downloads
        total, budget = sum(download.size for download in self._downloads), self._catalogue.settings.download_bytes
        if total > budget:
            raise OverBudgetError(
                f"It needs {total / MB:,.1f} MB of downloads, and REPRO_DOWNLOAD_MB allows {budget / MB:,.1f}."
            )

    def _uv(self, scratch: Path, *arguments: str | Path) -> None:
        # Downloads go when the build ends, so that the cache holds nothing but what its bound counts.
        command = uv("--quiet", "--no-python-downloads", "--cache-dir", scratch / "uv", *arguments)
        run_tool(command, variables=self._catalogue.sources.uv_variables(), seconds=INSTALL_SECONDS)
