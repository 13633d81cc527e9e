"""Two memory fills can give different results by chance. Runs are constructed here, so that the chance always falls."""

from pathlib import Path

from repro.causes.diagnosis import diagnose
from repro.environments.environment import Environment
from repro.experiment.cell import Role
from repro.experiment.evidence import Evidence
from repro.experiment.run import Check, Output, Run, Trace
from repro.frameworks.registry import framework_for
from repro.intake.parse import parse_report
from repro.options import Options
from repro.sandbox.protocol import Ending

ENVIRONMENT = Environment(python=Path(), readable=(), python_version="3.11", package="mxnet", version="1.9.1")
SCRIPT = "```python\nimport mxnet as mx\nprint('total', mx.nd.ones(3).sum().asscalar())\n```"


def fill_of(cell):
    return next((switch.label for switch in cell.switches if switch.role is Role.POISON), "")


def run_of(cell, text, error=0.0):
    check = Check(operator="sum", line=2, phase="forward", status="wrong", dtype="float32", error=error, allowed=1e-6)
    return Run(
        cell=cell,
        ending=Ending.FINISHED,
        outputs=(Output(line=2, top=2, text=text),),
        checks=(check,) if error and cell.audit else (),
        trace=Trace(
            state={cell.measure: cell.label} if cell.measure else {},
            acted={switch.counts: {"sum": 1} for switch in cell.switches if switch.counts},
        ),
    )


def confidence_in_stale_memory(pasted, run):
    report, runs = parse_report(f"# Wrong result\n\n{SCRIPT}\n\n{pasted}\n\nmxnet 1.9.1"), {}
    while True:
        diagnosis = diagnose(Evidence(report, framework_for(report), ENVIRONMENT, Options(), runs), enough_wanted=1)
        if not diagnosis.wanted:
            return next((cause.confidence for cause in diagnosis.causes if cause.id == "uninitialized-memory"), None)
        runs |= {cell: run(cell) for cell in diagnosis.wanted}


def test_a_result_that_follows_the_fill_is_stale_memory():
    def run(cell):
        return run_of(cell, "total 5.0" if "zeros" in fill_of(cell) else "total 3.0")

    assert confidence_in_stale_memory("```\ntotal 3.0\n```", run) == "confirmed"


def test_a_result_that_flips_in_zeroed_memory_is_only_suspected():
    def run(cell):
        return run_of(cell, "total 5.0" if "zeros" in fill_of(cell) and cell.repeat < 2 else "total 3.0")

    assert confidence_in_stale_memory("```\ntotal 3.0\n```", run) == "suspected"


def test_fills_that_change_only_the_audits_error_show_nothing():
    def run(cell):
        return run_of(cell, "total 3.0", error=1.5 if "zeros" in fill_of(cell) else 0.5)

    assert confidence_in_stale_memory("", run) is None


def test_fills_that_change_the_audits_error_and_the_output_are_stale_memory():
    def run(cell):
        return (
            run_of(cell, "total 5.0", error=1.5) if "zeros" in fill_of(cell) else run_of(cell, "total 3.0", error=0.5)
        )

    assert confidence_in_stale_memory("", run) in ("likely", "confirmed")
