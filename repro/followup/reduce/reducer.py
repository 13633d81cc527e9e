"""Tries edits, and keeps each one after which the script fails as before, for the same reason."""

from collections.abc import Hashable

from repro.experiment.cell import Cell
from repro.experiment.run import Run
from repro.experiment.symptom.base import fits
from repro.followup.check.pinning import Pinned
from repro.followup.check.trial import Trial
from repro.followup.reduce import classes, expressions, statements
from repro.followup.reduce.cutting import captures
from repro.followup.reduce.names import drop_orphans, sweep, unbound
from repro.followup.reduce.statements import Pass
from repro.followup.script import Script

CHUNK_SIZES = (32, 16, 8, 4, 1)
# Beyond this, a line less is worth a variable less, or a computed reference given as figures.
SHORT_LINES = 12


class Reducer:
    """`best` is always a script that was run, so the budget may end at any moment."""

    def __init__(self, trial: Trial, pinned: Pinned) -> None:
        self.best = pinned.script
        self.milestones = [pinned.script]  # to fall back on
        self.candidates = 0
        self._trial = trial
        self._right = pinned.right
        self._refused: set[Hashable] = set()
        self._first = trial.failing(pinned.script, tries=trial.fault.tries)
        self._audited = self._audit(pinned.script) if trial.fault.anchor.steady else None

    def reduce(self) -> None:
        fault = self._trial.fault
        self._apply(statements.slices)
        self.milestones.append(self.best)
        self._statements()
        if line := self._guilty_line():
            self._cut(line)
        self.milestones.append(self.best)
        # A smaller race is a rarer one, and a real GPU takes other kernels for small shapes than the emulation knows.
        if self._right and fault.anchor.steady and not fault.cell.emulated:
            self._trial.bench.progress("Shrinking loops, shapes and values")
            self._apply(expressions.loop_counts, expressions.sizes, expressions.values, expressions.keywords)
            self._statements()
            self.milestones.append(self.best)
        self._apply(expressions.variables, while_longer_than=SHORT_LINES)
        if self.best.length > SHORT_LINES:
            self._cut(None)
            self._apply(expressions.variables, while_longer_than=SHORT_LINES)

    def _statements(self) -> None:
        before = None
        while before != self.best:
            before = self.best
            self._trial.bench.progress(f"Removing statements: {self.best.length} lines are left")
            self._apply(*map(statements.chunks, CHUNK_SIZES), statements.wrappers, classes.models, expressions.layers)

    def _cut(self, line: int | None) -> None:
        # A captured result would fail for ever. Only a passing side or the audit can tell it from an input.
        if not self._trial.fault.anchor.steady or not (self._right or (self._audited and self._audited.fault)):
            return
        while self._step(captures(self._trial, self.best, line), must_shorten=True):
            self._statements()
            line = line and self._guilty_line()
            if line is None and self.best.length <= SHORT_LINES:
                return

    def _guilty_line(self) -> int | None:
        cause, run = self._trial.fault.cause, self._trial.run(self.best, self._trial.fault.cell)[0]
        if self._audited and self._audited.fault and (found := self._audit(self.best).fault):
            return found.line or None
        return max((site.line for site in run.trace.sites if cause and site.operator == cause.operator), default=None)

    def _apply(self, *passes: Pass, while_longer_than: int = 0) -> None:
        for edits in passes:
            while self.best.length > while_longer_than and self._step(edits):
                pass

    def _step(self, edits: Pass, must_shorten: bool = False) -> bool:
        for at, (key, _) in enumerate(edits(self.best.draft())):
            if key in self._refused:
                continue
            self._trial.bench.check_clock()
            candidate = edited(self.best, edits, at)
            if candidate is None or candidate == self.best or (must_shorten and candidate.length >= self.best.length):
                continue
            self.candidates += 1
            if self._keeps_the_fault(candidate):
                self.best = candidate
                return True
            self._refused.add(key)
        return False

    def _keeps_the_fault(self, script: Script) -> bool:
        run = self._trial.failing(script)
        if run is None or not self._is_alike(run):
            return False
        if self._right and not self._trial.passing(script, self._right):
            return False
        return self._audited is None or _blamed(self._audit(script)) == _blamed(self._audited)

    def _is_alike(self, run: Run) -> bool:
        first, fault = self._first, self._trial.fault
        if first is None or fault.evidence.symptom.is_error or not fault.anchor.steady:
            return True
        if not self._right:  # nothing else would notice if the expected side of the check were broken
            return outcome_of(run) == outcome_of(first)
        if not run.comparisons or not first.comparisons:
            return True
        return fits(run.comparisons[-1].relative_gap, first.comparisons[-1].relative_gap, Cell())

    def _audit(self, script: Script) -> Run:
        cell = self._trial.fault.cell
        real = tuple(switch for switch in cell.switches if not switch.emulated)
        return self._trial.run(script, cell.but(switches=real, audit="values", one_core=False))[0]


def edited(script: Script, edits: Pass, at: int) -> Script | None:
    """The script after one edit and the tidying that follows from it; None if that takes the check too."""
    draft = script.draft()
    unbound_before = unbound(draft.tree)
    list(edits(draft))[at][1]()
    drop_orphans(draft, unbound_before)
    sweep(draft)
    return draft.script()


def outcome_of(run: Run) -> str:
    """The failure and the values that caused it, without their place in the script."""
    compared = [(each.gap, each.left, each.right) for each in run.comparisons[-1:]]
    return repr((run.raised and run.raised.type, compared or (run.raised and run.raised.message)))


def _blamed(audited: Run) -> tuple[str, str] | None:
    return (audited.fault.operator, audited.fault.phase) if audited.fault else None
