import pytest

from repro.engine import triage_report
from repro.intake.parse import parse_report
from tests.probe.torch.support import torch_probe  # noqa: F401

IMPORTS = {
    "mxnet": "import mxnet as mx, numpy as np\nfrom mxnet import nd",
    "torch": "import torch, numpy as np\nfrom torch import nn",
    "numpy": "import numpy as np",
}


@pytest.fixture
def judge(runner, request):
    """The verdict on a report made of a sentence, a script and its pasted output."""

    def run(words, script, output, version="1.9.1", framework="mxnet"):
        if framework == "torch":
            request.getfixturevalue("torch_probe")  # skips where there is no CPU build
        release = f"mxnet {version}" if framework == "mxnet" and version else ""
        blocks = f"```python\n{IMPORTS[framework]}\n{script}\n```\n\n```\n{output}\n```"
        return triage_report(parse_report(f"# Wrong result\n\n{words}\n\n{blocks}\n\n{release}"), runner=runner)

    return run
