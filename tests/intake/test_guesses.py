"""Where a name or a sentence could mean two things, nothing is guessed."""

import pytest

from repro.intake.parse import parse_report, parse_script


@pytest.mark.parametrize(
    "code",
    [
        "out1 = np.ones(2)\nprint(out2)",
        "grad_a = np.ones(2)\nprint(grad_ab)",
        "weight = np.ones(2)\nprint(weight + weights)",
        "x = np.ones(2)\nprint(xx)",
        "rates = rated = np.ones(2)\nprint(rate)",
        "print(cp.ones(2))",
        "print(xp.zeros(2))",
        "print(n.sum())",
        "print(t.norm(), torch.ones(1))",
        "print(la.norm(la))",
        "print(np.ones(n))  # with n = 3 or with n = 4",
        "print(np.ones(2) * seed)",
    ],
)
def test_a_name_with_no_single_reading_is_asked_for(code):
    report = parse_script(f"import numpy as np\n{code}")
    assert report.missing and not any(repair.startswith("Read ") for repair in report.repairs)


@pytest.mark.parametrize(
    ("code", "repaired"),
    [
        ("import torch\nprint(troch.ones(2))", "print(torch.ones(2))"),
        ("import torch\nprint('é', toch.ones(2))", "print('é', torch.ones(2))"),
        ("import numpy as np\nresult = np.ones(2)\nprint(reslt)", "print(result)"),
        ("import numpy as np\nprint(LA.inv(np.eye(2)))", "import numpy.linalg as LA"),
        ("import jax\nprint(jr.normal(jr.PRNGKey(0)))", "import jax.random as jr"),
        ("import mxnet as mx\nwith ag.record():\n    print(mx.nd.ones(1))", "import mxnet.autograd as ag"),
    ],
)
def test_a_name_with_one_reading_is_repaired_and_recorded(code, repaired):
    report = parse_script(code)
    assert repaired in report.script and report.repairs and not report.missing


def read(sentence):
    return parse_report(f"# Odd sum\n\n```python\nimport torch\nprint(torch.ones(3).cuda().sum())\n```\n\n{sentence}\n")


@pytest.mark.parametrize(
    ("sentence", "device"),
    [
        ("The CPU result is wrong, CUDA is correct.", "cpu"),
        ("It is incorrect on the CPU compared to CUDA.", "cpu"),
        ("It is wrong on the CPU and on the GPU.", "gpu"),
        ("Maybe the CPU is wrong?", "gpu"),
        ("The CPU and the GPU disagree.", "gpu"),
        ("The CPU is wrong for one input, but the GPU gives NaN for all.", "gpu"),
    ],
)
def test_the_gpu_is_the_reference_only_where_the_cpu_alone_is_faulted(sentence, device):
    assert read(sentence).device == device


@pytest.mark.parametrize(
    ("sentence", "values"),
    [
        ("I'd expect all ones.", ["1"]),
        ("They should all be zero.", ["0"]),
        ("I expect the last entry to be 3.", ["3"]),
        ("I expected a batch size of 32.", []),
        ("I expected a speedup of 2 times.", []),
        ("I'd accept 521, but not 512.", []),
        ("I did not expect a sum of 4.", []),
    ],
)
def test_expected_values(sentence, values):
    assert [claim.text for claim in read(sentence).claims if claim.role == "expected"] == values


@pytest.mark.parametrize(
    ("sentence", "intermittent"),
    [
        ("It is sometimes wrong.", True),
        ("It is sometimes wrong, depending on the shape.", False),
        ("For some shapes it is sometimes wrong, on the same input.", True),
    ],
)
def test_sometimes(sentence, intermittent):
    assert read(sentence).intermittent is intermittent
