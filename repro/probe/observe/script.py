"""Runs the script as `python script.py` would, and records how it ends."""

from __future__ import annotations

import ast
import os
import sys
import traceback
import types
from typing import Sequence

from ..adapters.base import Adapter
from ..context import SCRIPT_NAME, Context
from .gaps import Gaps
from .recorder import Recorder
from .rewrite import RECORDER, Rewriter, WithoutTypeChecks

MAX_MESSAGE_CHARS = 4000
PROBE_FOLDER = os.path.dirname(os.path.dirname(__file__))


def run_script(context: Context, adapters: Sequence[Adapter]) -> None:
    source = context.task["script"]
    with open(SCRIPT_NAME, "w", encoding="utf-8") as file:  # for tracebacks, and compilers that read source
        file.write(source)
    try:
        tree = ast.parse(source, SCRIPT_NAME)
    except (SyntaxError, ValueError) as error:
        _record_error(context, error)
        return
    if "failed_line" in context.task:
        tree = WithoutTypeChecks(context.task["failed_line"]).visit(tree)
    gaps = Gaps(tree)
    recorder = Recorder(context, adapters, tree, gaps)
    intercept = any(adapter.intercepts_script for adapter in adapters)
    comparisons = gaps.comparisons if context.traces else ()
    tree = Rewriter(tree, context.task.get("echo_lines", ()), comparisons, intercept).visit(tree)

    module = types.ModuleType("__main__")
    vars(module).update({"__file__": SCRIPT_NAME, RECORDER: recorder})
    # The fork server's own module must stay alive while the script takes its name.
    server, stdout = sys.modules["__main__"], sys.stdout
    sys.modules["__main__"], sys.stdout, sys.argv = module, recorder, [SCRIPT_NAME]
    sys.path.insert(0, "")
    try:
        exec(compile(ast.fix_missing_locations(tree), SCRIPT_NAME, "exec", dont_inherit=True), vars(module))
    except BaseException as error:
        if not (isinstance(error, SystemExit) and not error.code):
            _record_error(context, error)
    finally:
        recorder.end_output()
        sys.modules["__main__"], sys.stdout = server, stdout


def _record_error(context: Context, error: BaseException) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == SCRIPT_NAME]
    context.emit(
        {
            "kind": "raised",
            "type": type(error).__name__,
            "message": str(error)[:MAX_MESSAGE_CHARS],
            "line": lines[-1] if lines else getattr(error, "lineno", None),
            "operator": context.failed_operator,
            "function": _called_function(frames),
        }
    )


def _called_function(frames: Sequence[traceback.FrameSummary]) -> str | None:
    """The library's function that the script called last."""
    own = [index for index, frame in enumerate(frames) if frame.filename == SCRIPT_NAME]
    called = [frame for frame in frames[own[-1] + 1 :] if not frame.filename.startswith(PROBE_FOLDER)] if own else []
    return next((frame.name for frame in called[:1] if frame.name[0].isalpha()), None)
