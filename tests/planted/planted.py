"""A report with a known cause, and a runner that puts the fault into the framework before its script starts."""

import random
from dataclasses import dataclass

import numpy as np

from repro.engine import triage_report
from repro.intake.parse import parse_report
from tests.support.oracle import round_all

SETUP = """\
import numpy as np

draw = np.random.RandomState({seed})
data, weight = draw.randn(4, 16).astype('float32'), (draw.randn(16, 16) / 4).astype('float32')
"""
ENDINGS = ["print('max diff', np.abs(got - want).max())", "np.testing.assert_allclose(got, want, atol=1e-4)"]
CHECK = "np.testing.assert_allclose(got, want, rtol=0, atol=1e-4)"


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


def chooser(kinds):
    """Gives `planted(kind, seed)`, from a function for each kind."""

    def planted(kind, seed):
        return kinds[kind](None if kind in ("healthy", "unexplained") else kind, seed, random.Random(f"{kind} {seed}"))

    return planted


def claim_for(cause):
    varies = cause in ("layout-race", "nondeterminism")
    return "The result is sometimes wrong, and changes from run to run." if varies else "The result is wrong."


def report(script, about, pasted="", claim="The result is wrong."):
    output = f"```\n{pasted}\n```\n" if pasted else ""
    return f"# Result differs from numpy\n\n{claim}\n\n```python\n{script}```\n\n{output}\n{about}\n"


def around(draw, operator, others):
    """The operator among two others, at any place."""
    operators = draw.sample([name for name in others if name != operator], 2)
    operators.insert(draw.randrange(3), operator)
    return operators


def gap_when_rounded(seed, steps, operator, to):
    """The figure to paste. It comes from numpy and the oracle's rounding, not from the probe."""
    inputs = np.random.RandomState(seed)
    data, weight = inputs.randn(4, 16).astype("float32"), (inputs.randn(16, 16) / 4).astype("float32")
    exact, narrow = data.astype("float64"), data.astype("float64")
    for name, formula in steps.items():
        exact = eval(formula, {"np": np, "x": exact, "w": weight})
        x, w = (round_all(narrow, to), round_all(weight, to)) if name == operator else (narrow, weight)
        narrow = eval(formula, {"np": np, "x": x.astype("float64"), "w": w})
    return np.abs(exact - narrow).max()
