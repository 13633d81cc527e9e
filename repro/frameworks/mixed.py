"""A script that uses several frameworks gets the switches of them all."""

from dataclasses import replace

from repro.environments.recipes import RECIPES
from repro.experiment.cell import Switch
from repro.experiment.run import Failure
from repro.frameworks.base import Framework, Situation
from repro.intake.report import Report


class Mixed(Framework):
    """The report's own framework comes first, and its word counts where they differ."""

    def __init__(self, members: dict[str, Framework]) -> None:
        self._members = members
        first = next(iter(members.values()))
        self.name, self.newest_release = first.name, first.newest_release
        self.gpu_probe, self.workarounds = first.gpu_probe, first.workarounds
        self.adapters = _numpy_last([name for member in members.values() for name in member.adapters])

    def preload(self, report: Report) -> tuple[str, ...]:
        return _numpy_last([name for member in self._members.values() for name in member.preload(report)])

    def poses_gpu(self, report: Report) -> bool:
        return any(member.poses_gpu(report) for member in self._members.values())

    def switches(self, situation: Situation) -> list[Switch]:
        """Options are neutral, so one switch acts on every framework that knows its option."""
        kept: dict[str, Switch] = {}
        for member, own in self._situations(situation):
            for switch in member.switches(own):
                if not any(
                    (switch.options, switch.variables) == (each.options, each.variables) for each in kept.values()
                ):
                    label = f"{switch.label} in {member.name}" if switch.label in kept else switch.label
                    kept[label] = switch.model_copy(update={"label": label})
        return list(kept.values())

    def hardware_switches(self, situation: Situation) -> list[Switch]:
        offered = [switch for member, own in self._situations(situation) for switch in member.hardware_switches(own)]
        return list({switch.label: switch for switch in offered}.values())

    def why_no_tf32(self, situation: Situation) -> str | None:
        pairs = self._situations(situation)
        reasons = [member.why_no_tf32(own) for member, own in pairs if member.poses_gpu(own.report)]
        return reasons[0] if reasons and all(reasons) else None

    def turns_tf32_off(self, situation: Situation, words: str) -> bool:
        return all(member.turns_tf32_off(own, words) for member, own in self._situations(situation))

    def has_other_kernel(self, operator: str) -> bool:
        return any(member.has_other_kernel(operator) for member in self._members.values())

    def caveats(self, situation: Situation) -> tuple[str, ...]:
        return tuple(caveat for member, own in self._situations(situation) for caveat in member.caveats(own))

    def why_unrunnable(self, situation: Situation, failure: Failure) -> str | None:
        return next(
            filter(None, (each.why_unrunnable(own, failure) for each, own in self._situations(situation))), None
        )

    def _situations(self, situation: Situation) -> list[tuple[Framework, Situation]]:
        return [
            (member, situation if name == situation.report.framework else _about(name, situation))
            for name, member in self._members.items()
        ]


def _about(name: str, situation: Situation) -> Situation:
    """The situation with another framework's versions in place of those of the report's own."""
    package, reported = RECIPES[name].package, situation.report.environment
    version = situation.environment.packages.get(package)
    reported = reported.model_copy(update={"package": None, "version": reported.pins.get(package)})
    return replace(
        situation,
        report=situation.report.model_copy(update={"environment": reported}),
        environment=situation.environment.model_copy(update={"package": package, "version": version}),
    )


def _numpy_last(names: list[str]) -> tuple[str, ...]:
    return tuple(sorted(dict.fromkeys(names), key=lambda name: name == "numpy"))
