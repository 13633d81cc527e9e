"""The probe leans on PyTorch's private names, which the oldest release that it serves may lack."""

from repro.engine import triage_report
from repro.environments.recipes import RECIPES
from repro.intake.parse import parse_report
from tests.probe.torch.support import torch_environment

OLDEST = f"{RECIPES['torch'].oldest}.0"
REPORT = """\
# The gradient is NaN
```python
import torch
x = torch.tensor([1.0, 95.0], requires_grad=True)
torch.log(1 + x.exp()).sum().backward()
print(x.grad)
```
```
tensor([0.7311,    nan])
```
"""


def test_a_gradient_is_observed_widened_and_audited(runner):
    torch_environment(OLDEST, exactly=True)
    report = parse_report(REPORT + f"torch {OLDEST}")
    verdict = triage_report(report, runner=runner)
    assert verdict.ran_version == OLDEST
    assert [(cause.id, cause.operator) for cause in verdict.causes] == [("overflow", "exp")]
