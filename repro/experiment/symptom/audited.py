"""The symptom of a report whose output cannot be judged: an operator is out of bounds."""

from repro.experiment.run import Check, Run
from repro.experiment.symptom.base import Reading, Symptom
from repro.figures import figure
from repro.verdict import State


class OperatorFault(Symptom):
    needs_audit = True

    def __init__(self, fault: Check | None, stated: bool) -> None:
        self._operator = fault.operator if fault else None
        self._against = fault.against if fault else None
        self.stated, self.knows_right = stated, fault is not None
        self.description = f"{f'`{fault.operator}`' if fault else 'an operator'} errs by more than rounding allows"

    def read(self, run: Run) -> Reading:
        fault = run.fault
        # An operator that is only just out of bounds is no sign that the reporter's fault is here.
        if fault and (fault.operator == self._operator or not fault.is_marginal):
            state = State.SHOWS if self._operator in (None, fault.operator) else State.OTHER
            flaw = "depends on the position" if fault.by_position else f"is off by {figure(fault.error)}"
            text = f"`{fault.operator}` {flaw}"
            return Reading(state, text, fault.error, signature=text, relative=fault.error)
        checked = [check for check in run.checks if check.operator == self._operator]
        # An operator with no float64 kernel may still have passed the very check that it failed.
        if run.trouble or any(check.status == "unchecked" and check.against != self._against for check in checked):
            return Reading(State.FAILED, run.trouble or "could not be checked")
        subject = "that could be checked " if run.first_check("unchecked") else ""
        return Reading(State.ABSENT, f"every operator {subject}is within its bound", 0.0)
