"""What a cause's `judge` receives and returns."""

import math
from dataclasses import dataclass

from repro.experiment.cell import Role
from repro.experiment.emulation import Emulation
from repro.experiment.evidence import Anchor, Evidence
from repro.experiment.matrix import result_of
from repro.experiment.run import Check, Run
from repro.experiment.symptom.base import GROSS, rounding_level
from repro.experiment.tally import Tally
from repro.figures import figure
from repro.verdict import Confidence

FAR_SMALLER = 1000
WHOLLY_WRONG = 1e6
SAME_GAP = 100  # times
SPECIFIED_SHAPE = "the specified shape"
EXACT_INTEGERS = "exact integer arithmetic"


@dataclass(frozen=True)
class Shown:
    """The cause's evidence rule is met. `at_most` is what the evidence itself allows."""

    evidence: tuple[str, ...]
    at_most: Confidence = Confidence.CONFIRMED
    operator: str | None = None
    line: int | None = None
    workaround: str = ""


@dataclass(frozen=True)
class Excluded:
    reason: str


# None: the runs say nothing either way.
Judgement = Shown | Excluded | None


@dataclass(frozen=True)
class Case:
    """A symptom that shows, and the means to intervene on it."""

    evidence: Evidence
    anchor: Anchor
    emulation: Emulation | None

    def test(self, *roles: Role) -> list[Tally]:
        return self.evidence.test(self.anchor, self.evidence.switches(*roles))

    def first_cure(self, *roles: Role) -> tuple[Tally | None, list[Tally]]:
        return self.evidence.first_cure(self.anchor, self.evidence.switches(*roles))

    def audit(self, overall: bool = False) -> Run:
        """Less the faults that are far too small to be the symptom's; if `overall`, against their whole result."""
        run = self.evidence.audit(self.anchor.cell)
        gap = max((reading.relative or 0 for reading in self.anchor.tally.readings), default=0)
        kept = tuple(check for check in run.checks if not _is_too_small(check, min(gap, 1), overall))
        if any(check.odd_inputs and check.status == "wrong" for check in kept) and self._was_meant(run):
            kept = tuple(check.model_copy(update={"odd_inputs": False}) for check in kept)
        return run.model_copy(update={"checks": kept})

    def _was_meant(self, audited: Run) -> bool:
        """Then the NaN or inf is an input like any other, and what later operators do with it counts."""
        return not audited.fault and self.has_same_nans_in_float64(audited) and bool(self.first_cure(Role.WIDER)[0])

    def has_same_nans_in_float64(self, audited: Run) -> bool:
        """Each operator that makes a NaN or inf from finite inputs does so there too."""
        made = {(check.operator, check.line) for check in audited.checks if check.status == "not-finite"}
        for switch in self.evidence.switches(Role.WIDER)[:1] if made else ():
            wide = self.evidence.audit(self.anchor.cell.plus(switch))
            return made <= {(check.operator, check.line) for check in wide.checks if check.status == "not-finite"}
        return False

    @property
    def within_rounding(self) -> bool:
        """The gap is no larger than the script's types explain by themselves."""
        gaps = [reading.relative for reading in self.anchor.tally.readings if reading.relative is not None]
        poisoned = any(switch.role is Role.POISON for switch in self.anchor.cell.switches)
        known = bool(gaps) and self.evidence.symptom.knows_right and not poisoned
        return known and max(gaps) <= rounding_level(self.evidence.baseline) and not (self.wants_a_gap or self.is_whole)

    @property
    def wants_a_gap(self) -> bool:
        """The script's check is that two results differ, so their agreeing closely is the fault."""
        run = self.anchor.tally.runs[0]
        failed = [(each.line, each.index) for each in run.comparisons[-1:] if run.raised and each.relative_gap < GROSS]
        cured = (tally.runs[0] for tally in self.evidence.tallies.values() if tally.cured)
        return any(
            (each.line, each.index) in failed and each.relative_gap > GROSS
            for other in cured
            for each in other.comparisons
        )

    @property
    def compares_the_symptom(self) -> bool:
        """A script may compare what agrees, and only print what does not."""
        compared = max((each.relative_gap for each in self.anchor.tally.runs[0].comparisons), default=0)
        return compared > 0 and compared * SAME_GAP >= min(self.anchor.tally.readings[0].relative or 0, 1)

    @property
    def is_whole(self) -> bool:
        """Every operator is given integers, so that nothing should round."""
        types = {dtype for site in self.evidence.baseline.trace.sites for dtype in site.dtypes}
        return bool(types) and all("int" in dtype for dtype in types)

    @property
    def is_noise(self) -> bool:
        """Within rounding; or set against zero, and no larger than what rounding leaves of values near 1."""
        from_zero = self.anchor.tally.readings[0].from_zero
        return self.within_rounding or (from_zero is not None and from_zero <= rounding_level(self.evidence.baseline))

    @property
    def is_not_finite(self) -> bool:
        reading = self.anchor.tally.readings[0]
        is_infinite = math.isinf(reading.size or 0) or math.isinf(reading.relative or 0)
        return is_infinite or self.evidence.symptom.counts_not_finite

    def result(self, tally: Tally) -> str:
        return result_of(tally, self.evidence.symptom)

    def cure(self, tally: Tally) -> str:
        """A sentence for a switch that removes the symptom."""
        if tally.p_value is None:
            return f"With {tally.label} it is gone: {self.result(tally)}."
        plain = self.evidence.tallies[self.anchor.cell.label]
        if tally.tries == tally.completed:
            counts = f"0 of {tally.completed} processes, against {plain.hits} of {plain.completed}"
        else:
            hits = figure(sum(reading.size or 0 for reading in plain.readings))
            counts = f"0 of {tally.tries} tries in {tally.completed} processes, against {hits} of {plain.tries}"
        return f"With {tally.label} it showed in {counts} without, run in turn (p = {figure(tally.p_value)})."

    def line_of(self, operator: str | None) -> int | None:
        lines = {site.line for site in self.evidence.baseline.trace.sites if site.operator == operator}
        return lines.pop() if len(lines) == 1 else None


def _is_too_small(check: Check, gap: float, overall: bool) -> bool:
    if check.status != "wrong":
        return False
    error = (overall and not check.wrong_in_float64 and check.overall) or check.error
    return error * (FAR_SMALLER if check.is_marginal else FAR_SMALLER**2) < gap


def still_wrong(tallies: list[Tally]) -> Excluded | None:
    labels = [tally.label for tally in tallies if tally.persists]
    return (
        Excluded(f"still wrong with {' and with '.join(labels)}")
        if labels and len(labels) == sum(t.proof is not None for t in tallies)
        else None
    )


def describe(check: Check) -> str:
    """The operator, with what a maintainer needs to find the call."""
    shapes = ", ".join("x".join(map(str, shape)) or "scalar" for shape in check.shapes[:4])
    name = f"`{check.operator}`" if check.operator else "graph"
    subject = (
        f"The {check.derivative or 'gradient'} of {name}"
        if check.phase == "backward"
        else name
        if check.operator
        else "The graph"
    )
    dtype = "integers" if check.against == EXACT_INTEGERS else check.dtype
    return f"{subject} on line {check.line}" + (f" ({dtype}; inputs {shapes})" if shapes else "")


def describe_fault(check: Check) -> str:
    if check.by_position:
        return f"{describe(check)} gives `{check.by_position.replace('`', '')}` for equal elements, by their position."
    if check.against == SPECIFIED_SHAPE:
        return f"{describe(check)} gives a result of another shape than its specification does."
    size = "gives NaN or inf" if check.error == float("inf") else f"is off by {figure(check.error)} of its size"
    if WHOLLY_WRONG < check.error < math.inf:  # the right value is zero, or nearly
        size = "is off by far more than its own size"
    return f"{describe(check)} {size} against {check.against}; rounding allows {figure(check.allowed)}."


def blame(
    check: Check | None, *sentences: str, at_most: Confidence = Confidence.CONFIRMED, workaround: str = ""
) -> Shown:
    operator, line = (check.operator or None, check.line or None) if check else (None, None)
    return Shown(sentences, at_most, operator, line, workaround)
