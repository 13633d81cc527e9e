"""A report with a known cause, and a runner that puts the fault into the framework before its script starts."""

from dataclasses import dataclass

from repro.engine import triage_report
from repro.intake.parse import parse_report


@dataclass(frozen=True)
class Planted:
    text: str
    outcome: str
    cause: str | None
    operator: str | None
    plant: str = ""  # source to run in the sandbox, ahead of the script


class PlantingRunner:
    def __init__(self, runner, plant):
        self._runner = runner
        self._prefix = f"exec(compile({plant!r}, 'plant', 'exec'), {{}}); " if plant else ""

    def run(self, request):
        script = request.task["script"]
        task = {**request.task, "script": script and self._prefix + script}
        return self._runner.run(request.model_copy(update={"task": task}))

    def close(self):
        pass


def triage_planted(planted, runner):
    return triage_report(parse_report(planted.text), runner=PlantingRunner(runner, planted.plant))


def finding(verdict):
    """The outcome, with the cause and operator only where the verdict stands behind them."""
    top = next((cause for cause in verdict.causes[:1] if cause.confidence != "suspected"), None)
    return verdict.outcome.value, top and top.id.value, top and top.operator
