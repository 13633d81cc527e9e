"""Finds Python interpreters on the machine, and fetches one where none suits."""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from repro.environments import conda
from repro.environments.cache import locked
from repro.environments.environment import EnvironmentUnavailableError
from repro.environments.settings import Settings
from repro.environments.tools import INSTALL_SECONDS, run_tool, uv

# Valid in any Python, and imports no third-party package: versions come from the names of metadata folders.
_DESCRIBE = """
import json, os, platform, sys, sysconfig
folders = [path for path in sys.path if os.path.isdir(path)]
print(json.dumps({
    "version": list(sys.version_info[:3]),
    "ordinary": platform.python_implementation() == "CPython" and not sysconfig.get_config_var("Py_GIL_DISABLED"),
    "prefixes": [sys.prefix, getattr(sys, "base_prefix", sys.prefix)],
    "folders": folders,
    "metadata": [name for path in folders for name in os.listdir(path) if name.endswith((".dist-info", ".egg-info"))],
}))
"""
_METADATA_NAME = re.compile(r"([^-]+)-([^-]+)(?:-.*)?\.(?:dist|egg)-info")


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    version: tuple[int, ...]
    ordinary: bool  # CPython with the usual ABI, which is what wheels are built for
    readable: tuple[Path, ...]
    packages: dict[str, str]

    @property
    def version_text(self) -> str:
        return ".".join(map(str, self.version))


def inspect_interpreter(executable: Path) -> Interpreter:
    try:
        facts = json.loads(run_tool([executable, "-E", "-s", "-B", "-c", "import sys; del sys.path[0]" + _DESCRIBE]))
        version, names = tuple(facts["version"]), facts["metadata"]
    except (ValueError, KeyError, TypeError):
        raise EnvironmentUnavailableError(f"{executable} is not a Python interpreter.") from None
    paths = [Path(path) for path in (*facts["prefixes"], *facts["folders"])]
    paths = list(dict.fromkeys([*paths, *(path.resolve() for path in paths), executable.resolve()]))
    matches = filter(None, map(_METADATA_NAME.fullmatch, reversed(names)))
    return Interpreter(
        executable=executable,
        version=version,
        ordinary=facts["ordinary"],
        readable=tuple(path for path in paths if not any(other in path.parents for other in paths)),
        packages=dict(sorted({re.sub(r"[_.]+", "-", match[1]).lower(): match[2] for match in matches}.items())),
    )


class Interpreters:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = settings.cache / "pythons"
        self._found: dict[int, Path] = {}

    def find(self, minor: int) -> Path | None:
        """A working Python 3.`minor` that is already on the machine."""
        if minor not in self._found:
            for candidate in self._candidates(minor):
                if _works(candidate, minor):
                    self._found[minor] = candidate.resolve()
                    break
        return self._found.get(minor)

    def obtain(self, minor: int) -> Path:
        if found := self.find(minor):
            return found
        failures = []
        with locked(self._settings.cache / "locks" / f"python-3.{minor}"):
            for fetch in (self._from_conda, self._from_uv):
                try:
                    if not self.find(minor):
                        fetch(minor)
                except EnvironmentUnavailableError as error:
                    failures.append(str(error))
        if found := self.find(minor):
            return found
        raise EnvironmentUnavailableError(
            f"Python 3.{minor} is not on this machine and could not be fetched. {' '.join(failures)}"
        )

    def _candidates(self, minor: int) -> Iterator[Path]:
        name = f"python3.{minor}"
        if sys.version_info.minor == minor:
            yield Path(sys.executable).resolve()
        for folder in os.get_exec_path():
            if Path(folder).name != "shims":  # what a shim runs depends on the working directory, if it runs at all
                yield from _matching(Path(folder).absolute(), name)
        pyenv = Path(os.environ.get("PYENV_ROOT") or "~/.pyenv").expanduser()
        yield from _matching(pyenv, f"versions/3.{minor}.*/bin/{name}")
        data = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser()
        for managed in (Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python"), self._folder):
            yield from _matching(managed, f"cpython-3.{minor}.*/bin/{name}")
        if (self._folder / f"conda-3.{minor}" / "complete").exists():
            yield self._folder / f"conda-3.{minor}" / "bin" / name

    def _from_conda(self, minor: int) -> None:
        prefix = self._folder / f"conda-3.{minor}"
        shutil.rmtree(prefix, ignore_errors=True)
        self._folder.mkdir(parents=True, exist_ok=True)
        packages = conda.solve([f"python=3.{minor}"], prefix, self._settings)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            conda.install(packages, prefix, Path(scratch), self._settings)
        (prefix / "complete").touch()

    def _from_uv(self, minor: int) -> None:
        command = uv("python", "install", "--no-bin", "--no-cache", "--install-dir", self._folder, f"3.{minor}")
        run_tool(command, seconds=INSTALL_SECONDS)


def _matching(folder: Path, pattern: str) -> list[Path]:
    try:
        return sorted(folder.glob(pattern), reverse=True)
    except OSError:  # after `su`, the variables may still name another user's folders
        return []


def _works(executable: Path, minor: int) -> bool:
    try:
        interpreter = inspect_interpreter(executable)
    except EnvironmentUnavailableError:
        return False
    return interpreter.ordinary and interpreter.version[:2] == (3, minor)
