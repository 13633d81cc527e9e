"""Judges the causes in turn. A pure function of the stored runs, which also says which runs it lacks."""

from dataclasses import dataclass, field, replace

from repro.causes.base import Case, Excluded, Shown
from repro.causes.registry import IN_ORDER, CauseModule
from repro.experiment.cell import Cell, Role
from repro.experiment.evidence import Evidence, RunsNeededError
from repro.experiment.search import Search, search
from repro.verdict import Cause, CauseId, Confidence, Exclusion

STRENGTH = [Confidence.SUSPECTED, Confidence.LIKELY, Confidence.CONFIRMED]
# Where one of these is only suspected, rounding is its rival, and reading the figures anew does not settle that.
PATHS = {CauseId.GRAPH_OPTIMIZATION, CauseId.BACKEND}
NO_VALUE = "The error names no value and no type, so the fault may not be a numerical one."


@dataclass
class Diagnosis:
    search: Search | None = None  # None until the search for the symptom has ended
    causes: list[Cause] = field(default_factory=list)
    ruled_out: list[Exclusion] = field(default_factory=list)
    open: list[CauseId] = field(default_factory=list)  # those that wait for a run
    wanted: list[Cell] = field(default_factory=list)

    @property
    def is_settled(self) -> bool:
        return any(cause.confidence is not Confidence.SUSPECTED for cause in self.causes)


def diagnose(evidence: Evidence, enough_wanted: int | None = None) -> Diagnosis:
    """While planning, stop once `enough_wanted` cells are wanted: an earlier cause may make the later ones moot."""
    first = _diagnose(evidence, enough_wanted)
    if first.wanted or first.is_settled or not _may_be_misread(evidence, first.search):
        return first
    if {cause.id for cause in first.causes} >= {CauseId.ROUNDING, CauseId.GRAPH_OPTIMIZATION}:
        return first
    symptom, tallies = evidence.symptom, evidence.tallies
    try:
        for other in evidence.other_symptoms():
            evidence.read_as(other)
            second = _diagnose(evidence, enough_wanted)
            if second.is_settled and second.causes[0].id not in PATHS & {cause.id for cause in first.causes}:
                return _as_inferred(second)
            if second.wanted:
                raise RunsNeededError(second.wanted)
    except RunsNeededError as lack:
        first.wanted += lack.cells
    evidence.symptom, evidence.tallies = symptom, tallies
    return first


def _may_be_misread(evidence: Evidence, found: Search | None) -> bool:
    if found and found.anchor:
        return not found.anchor.cell.switches and not evidence.symptom.is_error
    is_open = evidence.symptom.across_runs or not evidence.symptom.knows_right or evidence.varies
    return is_open and evidence.report.device not in ("gpu", "tpu")


def _as_inferred(diagnosis: Diagnosis) -> Diagnosis:
    """A second reading is a guess at what the reporter meant."""
    for at, cause in enumerate(diagnosis.causes):
        if cause.confidence is Confidence.CONFIRMED:
            diagnosis.causes[at] = cause.model_copy(update={"confidence": Confidence.LIKELY})
    return diagnosis


def _diagnose(evidence: Evidence, enough_wanted: int | None) -> Diagnosis:
    diagnosis = Diagnosis()
    try:
        diagnosis.search = search(evidence)
    except RunsNeededError as lack:
        diagnosis.wanted += lack.cells
        return diagnosis
    if diagnosis.search.anchor is None:
        return diagnosis
    case = Case(evidence, diagnosis.search.anchor, diagnosis.search.emulation)
    try:
        if case.anchor.steady:  # the reference row of every matrix
            evidence.test(case.anchor, evidence.switches(Role.WIDER)[:1])
    except RunsNeededError as lack:
        diagnosis.wanted += lack.cells
    settled = False
    for cause in IN_ORDER:
        # TF32's nearest rival comes after it, and the reader should see what became of that.
        if settled and not (cause.ID is CauseId.GEMM_MODE and case.anchor.cell.emulated):
            break
        needed = list(diagnosis.wanted)
        settled |= _judge(cause, case, diagnosis)
        # Looking ahead is worth a fork, but not another import of the framework.
        if enough_wanted and needed and any(cell.needs_own_parent for cell in diagnosis.wanted[len(needed) :]):
            diagnosis.wanted = needed
            break
        if enough_wanted and len(set(diagnosis.wanted)) >= enough_wanted:
            break
    diagnosis.causes.sort(key=lambda cause: -STRENGTH.index(cause.confidence))
    return diagnosis


def _judge(module: CauseModule, case: Case, diagnosis: Diagnosis) -> bool:
    """True if the matter is settled."""
    if diagnosis.causes and case.anchor.cell.emulated and module.ID not in (CauseId.GEMM_MODE, CauseId.ROUNDING):
        return False
    try:
        judgement = module.judge(case)
    except RunsNeededError as lack:
        diagnosis.wanted += lack.cells
        diagnosis.open.append(module.ID)
        return False
    if isinstance(judgement, Excluded):
        diagnosis.ruled_out.append(Exclusion(id=module.ID, reason=judgement.reason))
    if not isinstance(judgement, Shown):
        return False
    if not case.evidence.symptom.is_about_values and module.ID is not CauseId.UNSUPPORTED_DTYPE:
        judgement = replace(judgement, evidence=(*judgement.evidence, NO_VALUE), at_most=Confidence.SUSPECTED)
    diagnosis.ruled_out = [each for each in diagnosis.ruled_out if each.id is not module.ID]
    rival_open = bool(diagnosis.open or diagnosis.causes)
    confidence = min(judgement.at_most, _ceiling(case, rival_open), key=STRENGTH.index)
    workaround = judgement.workaround or case.evidence.framework.workarounds.get(module.ID, module.WORKAROUND)
    diagnosis.causes.append(
        Cause(
            id=module.ID,
            confidence=confidence,
            operator=judgement.operator,
            line=judgement.line,
            evidence=judgement.evidence,
            workaround=workaround,
        )
    )
    return judgement.at_most is not Confidence.SUSPECTED


def _ceiling(case: Case, rival_open: bool) -> Confidence:
    if rival_open:
        return Confidence.SUSPECTED
    evidence = case.evidence
    remapped = evidence.framework.poses_gpu(evidence.report) and not case.anchor.tally.readings[0].exact
    stand_in = evidence.environment.stand_in or evidence.situation.uses("stand-in weights")
    indirect = case.anchor.cell.switches or remapped or stand_in or not evidence.symptom.stated
    return Confidence.LIKELY if indirect else Confidence.CONFIRMED
