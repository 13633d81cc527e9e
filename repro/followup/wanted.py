"""Which verdicts are followed up."""

from repro.frameworks.base import release_of
from repro.frameworks.registry import framework_for
from repro.intake.report import Report
from repro.options import Options
from repro.verdict import CauseId, Outcome, Verdict

EXPECTED_BEHAVIOUR = (CauseId.ROUNDING, CauseId.TF32, CauseId.GEMM_MODE)


def wants_follow_up(verdict: Verdict, options: Options) -> bool:
    """Asks no index, so `follow_up` may still find that the release which ran is the newest."""
    if verdict.outcome not in (Outcome.REPRODUCED, Outcome.EMULATED) or not verdict.script:
        return False
    return options.bisect or options.minimize or newest_is_in_question(verdict, options)


def explain_no_follow_up(verdict: Verdict, options: Options) -> Verdict:
    """The verdict, with a note if a step was asked for and the runs gave it nothing to start from."""
    if not (options.bisect or options.minimize) or not verdict.matrix or wants_follow_up(verdict, options):
        return verdict
    note = "The symptom did not show, so there was nothing to bisect or to minimise."
    return verdict.model_copy(update={"follow_up_notes": (note,)})


def newest_is_in_question(verdict: Verdict, options: Options) -> bool:
    is_fault = verdict.outcome is Outcome.REPRODUCED and not _is_expected(verdict)
    # A report that names no version has run on the newest.
    is_old = verdict.reported_version or options.release
    if not options.newest or not is_fault or not is_old or verdict.timeline or options.python:
        return False
    newest = release_of(framework_for(Report(numerical=True, framework=verdict.framework)).newest_release)
    return newest is None or newest > (release_of(verdict.ran_version) or ())


def _is_expected(verdict: Verdict) -> bool:
    """No release could do otherwise."""
    cause = verdict.causes[0].id if verdict.causes else None
    if cause is CauseId.OVERFLOW:
        return not any(check.result_fits for check in verdict.operator_checks)
    return cause in EXPECTED_BEHAVIOUR
