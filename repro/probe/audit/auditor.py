"""Decides which calls to check within a time allowance, and keeps the worst result per call site."""

from __future__ import annotations

import time
from typing import Any, Callable

import numpy as np

from ..context import Context
from ..formats import FORMATS
from .backward import check_backward
from .call import Call
from .formula import formula_fault
from .forward import check_forward
from .repeats import check_gradients_repeatable, check_repeatable

# Every call is checked at first; later only those unlike any before, and those that make a NaN or inf.
CHECK_ALL_SECONDS = 2.0
MAX_ELEMENTS = 20_000_000  # a check holds about ten float64 copies of its inputs
MAX_HELD_BYTES = 512 * 2**20
SEVERITY = ["ok", "unchecked", "underflow", "not-finite", "stalled", "range", "wrong", "unwritten", "varies"]


class Auditor:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._allowance = float(context.task.get("audit_seconds", 20))
        self._repeats = context.options.get("audit") == "repeats"
        self._spent = 0.0
        self._seen: set[Any] = set()
        self._worst: dict[tuple[str, int, str], tuple[int, float]] = {}
        self._out_of_range: dict[tuple[str, int, str], Call] = {}
        self._awaiting_backward: list[Call] = []
        self._held_bytes = 0

    def check(self, call: Call) -> bool:
        """Check the result now. True if the call's gradients will be checked too, so its `head` is worth catching."""
        if not call.outputs[0].size:
            return False
        if not (call.float_inputs or call.output_dtypes[0] in FORMATS):
            self._check_whole_numbers(call)
            return False
        signature = (call.operator, call.line, tuple(call.dtypes), tuple(values.shape for values in call.inputs))
        if signature in self._seen and self._spent > CHECK_ALL_SECONDS and np.isfinite(call.outputs[0]).all():
            return False
        self._seen.add(signature)
        self.run(call, "forward", check_repeatable if self._repeats else check_forward)
        if not any(call.requests):
            return False
        self._held_bytes += sum(values.nbytes for values in call.inputs + call.outputs)
        if call.may_differ or self._held_bytes > MAX_HELD_BYTES:
            self.record(call, "backward", {"status": "unchecked"})
            return False
        self._awaiting_backward.append(call)
        return True

    def _check_whole_numbers(self, call: Call) -> None:
        """Nothing rounds here, so only a fault is worth recording."""
        started = time.monotonic()
        fault = formula_fault(call, call.inputs) if self._spent < CHECK_ALL_SECONDS else None
        self._spent += time.monotonic() - started
        if fault:
            self.record(call, "forward", fault)

    def finish(self) -> None:
        if "backward" in self._context.features:
            checked = set()
            for call in reversed(self._awaiting_backward):
                if (call.operator, call.line) not in checked or self._spent < 2 * CHECK_ALL_SECONDS:
                    checked.add((call.operator, call.line))
                    self.run(call, "backward", check_gradients_repeatable if self._repeats else check_backward)

    def excuse_range(self, line: int) -> None:
        """What left its type's range on this line has been thrown away."""
        for key, call in list(self._out_of_range.items()):
            if call.line == line:
                del self._worst[key], self._out_of_range[key]
                self.record(call, "forward", {"status": "ok", "discarded": True})

    def record(self, call: Call, phase: str, check: dict[str, Any]) -> None:
        key = (call.operator, call.line, phase)
        badness = (SEVERITY.index(check["status"]), check.get("error", 0.0))
        if key not in self._worst or badness > self._worst[key]:
            self._worst[key] = badness
            self._out_of_range.pop(key, None)
            if check["status"] == "range" and phase == "forward":
                self._out_of_range[key] = call
            about = {"operator": call.operator, "line": call.line, "phase": phase, "dtype": call.working_type}
            self._context.emit(dict(check, kind="check", shapes=[list(each.shape) for each in call.inputs], **about))

    def run(self, call: Call, phase: str, checker: Callable[[Any], dict[str, Any]]) -> None:
        started = time.monotonic()
        check: dict[str, Any] = {"status": "unchecked"}
        if self._spent < self._allowance:
            try:
                with np.errstate(all="ignore"):
                    check = checker(call)
            except Exception as error:  # an operator that cannot be replayed is reported, never blamed
                check["against"] = type(error).__name__
        self._spent += time.monotonic() - started
        self.record(call, phase, check)
