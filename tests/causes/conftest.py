import pytest

from repro.engine import triage_report
from repro.intake.parse import parse_report
from tests.probe.torch.support import PRELUDE, torch_probe  # noqa: F401

JAX_RELEASE = "0.10.2"
IMPORTS = {
    "mxnet": "import mxnet as mx, numpy as np\nfrom mxnet import nd",
    "torch": "import torch, numpy as np\nfrom torch import nn",
    "jax": "import jax, jax.numpy as jnp, numpy as np",
    "numpy": "import numpy as np",
}


@pytest.fixture
def judge(runner, request):
    """The verdict on a report made of a sentence, a script and its pasted output."""

    def run(words, script, output, version="1.9.1", framework="mxnet"):
        if framework == "torch":
            request.getfixturevalue("torch_probe")  # skips where there is no CPU build
        release = {"mxnet": f"mxnet {version}" if version else "", "jax": f"jax {JAX_RELEASE}"}.get(framework, "")
        blocks = f"```python\n{IMPORTS[framework]}\n{script}\n```\n\n```\n{output}\n```"
        return triage_report(parse_report(f"# Wrong result\n\n{words}\n\n{blocks}\n\n{release}"), runner=runner)

    return run


@pytest.fixture
def report(judge, torch_probe):  # noqa: F811
    """The verdict on a PyTorch script, with its own output pasted unless another is given."""

    def run(words, script, output=None):
        output = output or "".join(each.text for each in torch_probe(script).outputs)
        return judge(words, PRELUDE + script, output, framework="torch")

    return run


@pytest.fixture
def report_on_jax(judge, probe):
    def run(words, script):
        outputs = probe(f"{IMPORTS['jax']}\n{script}", framework="jax", version=JAX_RELEASE).outputs
        return judge(words, script, "".join(each.text for each in outputs), framework="jax")

    return run
