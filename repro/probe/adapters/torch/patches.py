"""Replacements of PyTorch's attributes, which can be taken back while its compiler runs."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator


class Patches:
    def __init__(self) -> None:
        self._made: list[tuple[Any, str, Any, Any]] = []

    def put(self, owner: Any, **replacements: Any) -> None:
        """Names that this release lacks are left out."""
        for name, replacement in replacements.items():
            if hasattr(owner, name):
                self._made.append((owner, name, getattr(owner, name), replacement))
                setattr(owner, name, replacement)

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        for owner, name, original, _ in reversed(self._made):
            setattr(owner, name, original)
        try:
            yield
        finally:
            self._apply()

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        """For a moment inside `lifted`."""
        self._apply()
        try:
            yield
        finally:
            for owner, name, original, _ in reversed(self._made):
                setattr(owner, name, original)

    def _apply(self) -> None:
        for owner, name, _, replacement in self._made:
            setattr(owner, name, replacement)
