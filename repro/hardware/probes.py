"""Known-answer probes: what a card's GEMMs really do, beside what emulation assumes of it."""

from repro.causes.gpu_probe import probed_formats
from repro.environments.environment import Environment, EnvironmentUnavailableError
from repro.experiment.cell import Cell, Role
from repro.experiment.lab import Lab
from repro.frameworks.base import Framework, Situation
from repro.frameworks.registry import FRAMEWORKS
from repro.hardware.builds import gpu_build
from repro.hardware.card import Card
from repro.hardware.real import OnGpu
from repro.intake.report import Report, ReportedEnvironment
from repro.options import Options
from repro.sandbox.protocol import Runner


def known_answers(card: Card, runner: Runner) -> list[tuple[str, str, str]]:
    """(probe, hardware, emulation) for each framework that has a GPU build here."""
    rows = []
    for name, framework in FRAMEWORKS.items():
        try:
            build = gpu_build(name, None)
        except EnvironmentUnavailableError:
            continue
        if framework.gpu_probe:
            rows += _compare(name, framework, build, card, runner)
    return rows


def _compare(
    name: str, framework: Framework, build: Environment, card: Card, runner: Runner
) -> list[tuple[str, str, str]]:
    about = ReportedEnvironment(version=build.version, gpu=card.name, capability=card.capability)
    report = Report(
        numerical=True, framework=name, imports=(name,), script=framework.gpu_probe, device="gpu", environment=about
    )
    real, posed = (Lab(report, each, Options(), runner, lambda _: build) for each in (OnGpu(framework), framework))
    for lab in (real, posed):
        lab.run_all([Cell()])
    modes = framework.switches(Situation(report, build, posed.runs[Cell()].trace))
    default = Cell(switches=tuple(mode for mode in modes if mode.role is Role.TF32)[:1])
    posed.run_all([default])
    runs = (real.runs[Cell()], posed.runs[default])
    hardware, emulation = (probed_formats("".join(output.text for output in run.outputs)) for run in runs)
    return [
        (
            f"{name} {operator}",
            hardware.get(operator, runs[0].trouble or "no answer"),
            emulation.get(operator, runs[1].trouble or "no answer"),
        )
        for operator in dict.fromkeys([*hardware, *emulation]) or ["probe"]
    ]
