"""Decides which steps follow a verdict, and shares the budget between them."""

import logging
from dataclasses import replace
from functools import partial

from repro.environments.environment import EnvironmentUnavailableError
from repro.experiment.cell import Cell
from repro.followup.bench import Bench, OutOfTimeError
from repro.followup.check.correction import corrected_test
from repro.followup.check.pinning import Pinned, pin
from repro.followup.check.regression import regression_test
from repro.followup.check.trial import Trial
from repro.followup.fault import find_again
from repro.followup.minimise import minimise
from repro.followup.standalone import standalone
from repro.followup.timeline import fixed_in, trace_releases
from repro.followup.wanted import newest_is_in_question
from repro.frameworks.base import release_of
from repro.sandbox.protocol import SandboxUnavailableError
from repro.verdict import CauseId, Verdict

# Of what is left of the budget, held back for these later steps.
MINIMISING_SHARE = 0.55
TEST_SHARE = 0.15


class Steps:
    """Each step adds to `verdict` as it ends, so that a later one cannot lose it."""

    def __init__(self, bench: Bench, verdict: Verdict) -> None:
        self.verdict = verdict.model_copy(update={"follow_up_notes": ()})
        self._bench = bench
        self._doing = "listing the releases"
        self._pins: dict[Cell | None, Pinned | None] = {}

    def take(self) -> None:
        bench, options = self._bench, self._bench.options
        try:
            if not options.bisect and not options.minimize and not self._has_newer_release():
                return
            self._doing = "finding the symptom again"
            bench.progress("Finding the symptom again")
            if not (fault := find_again(bench, self.verdict)):
                self._note("The symptom did not show again in the follow-up, so nothing more was tried.")
                return
            trial = Trial(bench, fault)
            self._releases(trial)
            if options.bisect or options.minimize:
                self._script(trial)
        except OutOfTimeError:
            self._note(f"Partial: the follow-up's time budget ran out while {self._doing}.")
        except (EnvironmentUnavailableError, SandboxUnavailableError) as error:
            self._note(f"The follow-up stopped while {self._doing}. {error}")
        except (SyntaxError, RecursionError):
            self._note("The script is nested too deeply, or written for too new a Python, to be rewritten.")
        except Exception as error:  # the first answer stands, whatever becomes of this one
            logging.getLogger(__name__).exception("The follow-up failed")
            self._note(f"The bot itself failed while {self._doing}, with `{type(error).__name__}`.")

    def _add(self, **fields: object) -> None:
        self.verdict = self.verdict.model_copy(update=fields)

    def _note(self, sentence: str) -> None:
        self._add(follow_up_notes=(*self.verdict.follow_up_notes, sentence))

    def _has_newer_release(self) -> bool:
        ran = release_of(self.verdict.ran_version) or ()
        return any((release_of(each) or ()) > ran for each in self._bench.installable())

    def _pin(self, trial: Trial, right: Cell | None) -> Pinned | None:
        if right not in self._pins:
            self._pins[right] = pin(trial, right)
        return self._pins[right]

    def _releases(self, trial: Trial) -> None:
        bench, options = self._bench, self._bench.options
        if options.bisect and options.python:
            self._note("Releases were not bisected, since the script ran in an environment of your own.")
        elif options.bisect and trial.fault.cell.emulated:
            self._note(
                "Releases were not bisected: the emulated arithmetic is the same in all, and a GPU's may not be."
            )
        elif options.bisect or (newest_is_in_question(self.verdict, options) and not trial.fault.lacks_a_seed):
            self._doing = "trying other releases"
            kept = MINIMISING_SHARE if options.minimize else TEST_SHARE if options.bisect else 0
            with bench.keeping(bench.seconds_left * kept):
                timeline = trace_releases(bench, trial.fault, bench.installable(), partial(self._agrees, trial))
            self._add(timeline=timeline, fixed_in=fixed_in(timeline))

    def _agrees(self, trial: Trial, cell: Cell) -> bool:
        pinned = self._pin(trial, trial.fault.cure)
        if not pinned or pinned.own or pinned.holds_figures:
            return False
        return trial.passing(pinned.script, cell, trial.fault.tries) is not None

    def _script(self, trial: Trial) -> None:
        bench, fault, timeline = self._bench, trial.fault, self.verdict.timeline
        fixed = fault.cell.but(release=timeline.good_after) if timeline and timeline.good_after else None
        self._doing = "writing the symptom as an assertion"
        bench.progress("Writing the symptom as an assertion")
        if not (pinned := self._pin(trial, fault.cure or fixed)):
            self._note("No assertion was found that fails on the wrong result alone, so the script was left as it is.")
            return
        minimal = None
        if bench.options.minimize:
            self._doing = "minimising"
            with bench.keeping(bench.seconds_left * TEST_SHARE):
                minimal = minimise(trial, pinned)
            if minimal:
                self._add(minimal_script=minimal.source, reduction=minimal.reduction)
            else:
                self._note("No smaller script both failed in a fresh process and had the same cause.")
        self._doing = "verifying a regression test"
        bench.progress("Verifying a regression test")
        pinned = minimal.pinned if minimal else replace(pinned, script=standalone(trial, pinned.script))
        if fault.is_caused_by(CauseId.ROUNDING):
            test, lack = corrected_test(trial, pinned), "No tolerance is offered: none was found that still tests much."
        else:
            test = regression_test(trial, pinned, [cell for cell in (fixed, fault.cure) if cell])
            lack = "No regression test is offered: none failed with the fault and passed without it."
        self._add(regression_test=test)
        if not test:
            self._note(lack)
