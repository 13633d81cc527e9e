"""Compiles the probe once in the parent. The sandbox cannot write bytecode, so each fork would compile it again."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from importlib.machinery import FileFinder, SourceFileLoader
from types import CodeType

_compiled: dict[str, CodeType | None] = {}


class _CompiledLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        return _compiled.get(self.path) or super().get_code(fullname)


def compile_ahead(package_folder: str) -> None:
    """Imports nothing: a module that needs another framework is only compiled."""
    for folder, subfolders, names in os.walk(package_folder):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        sys.path_importer_cache[folder] = FileFinder(folder, (_CompiledLoader, [".py"]))
        for name in names:
            if name.endswith(".py"):
                path = os.path.join(folder, name)
                with suppress(SyntaxError, OSError):  # reported if the module is ever imported
                    _compiled[path] = SourceFileLoader(name, path).get_code(name)
