"""Receives what the script prints, echoes and compares."""

from __future__ import annotations

import ast
import contextlib
import operator
import sys
from typing import Any, Callable, Sequence

from ..adapters.base import Adapter
from ..context import Context, script_lines
from .gaps import Gaps

MAX_OUTPUTS = 2000
MAX_OUTPUT_CHARS = 100_000
MAX_COMPARISONS_PER_LINE = 12


class Recorder:
    """Stands in for `sys.stdout` too, so that each piece of output is tied to its statement."""

    def __init__(self, context: Context, adapters: Sequence[Adapter], tree: ast.Module, gaps: Gaps) -> None:
        self._context = context
        self._adapters = adapters
        self._gaps = gaps
        self._starts = sorted({node.lineno for node in ast.walk(tree) if isinstance(node, ast.stmt)})
        self._stdout = sys.stdout
        self._pending = ""
        self._outputs = 0
        self._compared: dict[int, int] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stdout, name)

    def statement(self, line: int) -> int:
        return max((start for start in self._starts if start <= line), default=0)

    def write(self, text: str) -> int:
        self._pending += text
        if text.endswith("\n") or len(self._pending) > MAX_OUTPUT_CHARS:
            self.end_output()
        return self._stdout.write(text)

    def end_output(self) -> None:
        text, self._pending = self._pending[:MAX_OUTPUT_CHARS], ""
        if text.strip() and self._outputs < MAX_OUTPUTS:
            self._outputs += 1
            line, top = (self.statement(each) for each in script_lines())
            shows = {"gaps": self._gaps.lines.get(line, 0), "not_finite": line in self._gaps.not_finite_lines}
            self._context.emit({"kind": "output", "line": line, "top": top, "text": text, **shows})

    def echo(self, value: object) -> None:
        if value is not None:
            self.write(repr(value) + "\n")

    def operator(self, name: str) -> Any:
        return getattr(operator, name)

    def intercepted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        for adapter in self._adapters:
            function = adapter.intercept(function)
        return function

    def comparing(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call_and_record(*arguments: Any, **keywords: Any) -> Any:
            failed = False
            try:
                return self.intercepted(function)(*arguments, **keywords)
            except AssertionError:
                failed = True
                raise
            finally:
                # A value that cannot be read is the script's own affair.
                with contextlib.suppress(Exception):
                    self._record_comparison(arguments[0], arguments[1], failed)

        return call_and_record

    def _record_comparison(self, left: object, right: object, failed: bool) -> None:
        from .comparison import describe_comparison

        line = self.statement(script_lines()[0])
        count = self._compared[line] = self._compared.get(line, 0) + 1
        if count <= MAX_COMPARISONS_PER_LINE or (failed and count <= MAX_OUTPUTS):
            record = describe_comparison(self._read(left), self._read(right))
            if record:
                self._context.emit(dict(record, kind="comparison", line=line, index=count))

    def _read(self, value: object) -> Any:
        return next(filter(None, (adapter.read(value) for adapter in self._adapters)), None)
