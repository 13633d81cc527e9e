"""What one run was asked to do, and the proof that it did it."""

from __future__ import annotations

import sys
from typing import Any, Callable, Iterable

SCRIPT_NAME = "script.py"
MAX_OPERATOR_SITES = 400


def script_lines() -> tuple[int, int]:
    """The innermost and the outermost line of the script on the stack; zeros on a thread that is not the script's."""
    lines = []
    frame: Any = sys._getframe(1)
    while frame is not None:
        if frame.f_code.co_filename == SCRIPT_NAME:
            lines.append(frame.f_lineno)
        frame = frame.f_back
    return (lines[0], lines[-1]) if lines else (0, 0)


class Context:
    def __init__(self, task: dict[str, Any], emit: Callable[[dict[str, Any]], None]) -> None:
        self.task = task
        self.emit = emit
        self.options: dict[str, Any] = task.get("options", {})
        self.seed: int = task.get("seed", 0)
        self.poses_gpu: bool = task.get("pose_gpu", False)
        # Even waiting for no value, tracing makes a race rarer; so counted runs hook nothing they need not.
        self.traces: bool = task.get("trace", False)
        self.features: set[str] = set()
        self.seeders: list[Callable[[int], None]] = []  # one for each adapter
        self.failed_operator: str | None = None
        self._sites: dict[tuple[str, int], dict[str, Any]] = {}
        self._acted: dict[str, dict[str, int]] = {}
        self._missed: set[str] = set()
        self._substitutions: set[str] = set()

    def saw(self, operator: str, dtypes: Iterable[str], *, gemm: bool = False, posed: bool = False) -> None:
        key = (operator, script_lines()[0])
        if key in self._sites or len(self._sites) < MAX_OPERATOR_SITES:
            site = self._sites.setdefault(key, {"dtypes": set(), "gemm": gemm, "posed": False})
            site["dtypes"].update(dtypes)
            site["gemm"] = site["gemm"] or gemm
            site["posed"] = site["posed"] or posed

    def acted(self, option: str, operator: str) -> None:
        counts = self._acted.setdefault(option, {})
        counts[operator] = counts.get(operator, 0) + 1

    def missed(self, operator: str) -> None:
        self._missed.add(operator)

    def substituted(self, sentence: str) -> None:
        self._substitutions.add(sentence)

    def selects(self, operator: str) -> bool:
        """Whether a switch that is narrowed to one operator or one call site applies here."""
        if self.options.get("operator", operator) != operator:
            return False
        return "line" not in self.options or self.options["line"] == script_lines()[0]

    def kept_narrow(self, operator: str) -> str | None:
        """The type in which this call runs although the rest of the script is widened, if it is such a call."""
        sites = self.options.get("kept_narrow")
        dtype: str | None = sites.get(f"{operator}:{script_lines()[0]}") if sites else None
        if dtype:
            self.acted("kept_narrow", operator)
        return dtype

    def emit_trace(self, state: dict[str, str]) -> None:
        sites = [
            dict(site, operator=operator, line=line, dtypes=sorted(site["dtypes"]))
            for (operator, line), site in self._sites.items()
        ]
        self.emit(
            {
                "kind": "trace",
                "sites": sites,
                "features": sorted(self.features),
                "acted": self._acted,
                "missed": sorted(self._missed),
                "substitutions": sorted(self._substitutions),
                "state": state,
            }
        )
