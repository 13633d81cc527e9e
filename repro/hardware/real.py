"""A framework as it is on a real GPU: nothing posed, nothing emulated, and the GPU's own switches."""

from repro.experiment.cell import Role, Switch
from repro.frameworks.base import Framework, Situation
from repro.intake.report import Report

# The rest act on the host's processor or memory, and their silence would rule out what they never touched.
ACT_ON_A_GPU = (
    Role.WIDER,
    Role.INTEGERS,
    Role.ACCUMULATOR,
    Role.SYNCHRONOUS,
    Role.GRAPH,
    Role.LAYOUT,
    Role.RESEED,
    Role.NO_DROPOUT,
)


class OnGpu(Framework):
    on_gpu = True

    def __init__(self, framework: Framework) -> None:
        self._framework = framework
        self.name, self.workarounds, self.gpu_probe = framework.name, framework.workarounds, framework.gpu_probe

    def preload(self, report: Report) -> tuple[str, ...]:
        return self._framework.preload(report)

    def switches(self, situation: Situation) -> list[Switch]:
        shared = [switch for switch in self._framework.switches(situation) if switch.role in ACT_ON_A_GPU]
        return self._framework.hardware_switches(situation) + shared
