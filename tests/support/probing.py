"""Runs a script in the real sandbox under chosen probe options. Fixtures `runner` and `probe` are in conftest."""

import json
import textwrap

from repro.environments.provide import environment_for
from repro.experiment.cell import Cell, Role, Switch
from repro.experiment.lab import Lab
from repro.frameworks.registry import framework_for
from repro.intake.report import Report, ReportedEnvironment
from repro.options import Options
from repro.sandbox.protocol import Ending


def report_of(script, framework="mxnet", version=None, device=None, **environment):
    return Report(
        numerical=True,
        framework=framework,
        imports=(framework,) if framework else (),
        script=textwrap.dedent(script),
        device=device,
        environment=ReportedEnvironment(version=version, **environment),
    )


def run_cell(runner, report, cell):
    lab = Lab(
        report, framework_for(report), Options(), runner, lambda release: environment_for(report, release=release)
    )
    lab.run_all([cell])
    return lab.runs[cell]


def run_options(runner, script, options=None, *, audit=None, seed=0, **about):
    """`about` goes to `report_of`."""
    switches = (Switch(label=json.dumps(options), role=Role.LOCATE, options=options),) if options else ()
    return run_cell(runner, report_of(script, **about), Cell(switches=switches, audit=audit, seed=seed))


def printed_json(run):
    """What the script printed last, with `print(json.dumps(...))`."""
    assert run.ending is Ending.FINISHED and not run.raised, (run.trouble, run.raised, run.stderr)
    return json.loads(run.outputs[-1].text)
