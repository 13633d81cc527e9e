"""Small reports and results, for tests whose subject is not the engine."""

from bot.work import Result
from repro.verdict import Cause, Verdict

SCRIPT = "import numpy as np\nassert np.ones(3, np.float32).sum() == 3"
NO_SCRIPT = "The float32 sum is wrong: I get 2.9 and expected 3.0."


def block(script):
    return f"```python\n{script}\n```"


REPORT = f"The float32 sum is wrong: I expected 3.0.\n\n{block(SCRIPT)}"


def result(outcome="reproduced", cause=None, confidence="confirmed", **fields):
    causes = [Cause(id=cause, confidence=confidence)] if cause else []
    return Result(verdict=Verdict(outcome=outcome, causes=causes, **fields))
