"""The order in which runs of an intermittent fault are asked for. Runs are constructed here: nothing is executed."""

from pathlib import Path

from repro.causes.diagnosis import diagnose
from repro.environments.environment import Environment
from repro.experiment.cell import Role
from repro.experiment.evidence import FIRST_COUNTED_REPEAT, Evidence
from repro.experiment.run import Failure, Run, Trace
from repro.frameworks.registry import framework_for
from repro.options import Options
from repro.sandbox.protocol import Ending
from tests.support.probing import report_of

REPORT = report_of("assert False", version="1.9.1").model_copy(update={"intermittent": True})
ENVIRONMENT = Environment(python=Path(), readable=(), python_version="3.11", package="mxnet", version="1.9.1")


def a_race_on_one_core(cell):
    roles = {switch.role for switch in cell.switches}
    fails = cell.one_core and cell.repeat % 2 == 0 and not roles & {Role.SYNCHRONOUS, Role.BACKEND}
    return Run(
        cell=cell,
        ending=Ending.FINISHED,
        raised=Failure(type="AssertionError", message="", line=1) if fails else None,
        trace=Trace(state={cell.measure: cell.label} if cell.measure else {}),
    )


def experiment():
    runs = {}
    while True:
        diagnosis = diagnose(Evidence(REPORT, framework_for(REPORT), ENVIRONMENT, Options(), runs), enough_wanted=1)
        if not diagnosis.wanted:
            return diagnosis, list(runs)
        runs |= {cell: a_race_on_one_core(cell) for cell in diagnosis.wanted}


def test_a_race_that_needs_one_core_is_found_and_its_controls_run_in_turn_with_it():
    diagnosis, cells = experiment()
    assert [cause.id for cause in diagnosis.causes] == ["layout-race"]
    hunted = [cell.one_core for cell in cells if not cell.switches and 2 <= cell.repeat < FIRST_COUNTED_REPEAT]
    assert hunted == [False, True] * (len(hunted) // 2) != []
    counted = [cell for cell in cells if cell.repeat >= FIRST_COUNTED_REPEAT]
    assert all(cell.one_core for cell in counted)
    roles = [[switch.role for switch in cell.switches] for cell in counted[:9]]
    assert roles == [[], [Role.SYNCHRONOUS], [Role.BACKEND]] * 3
