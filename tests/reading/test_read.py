import random
import shlex

import pytest

from repro.intake.parse import parse_report
from repro.intake.report import Claim, Report, ReportedEnvironment, Trial
from repro.reading import read_diff, read_report


def read(text="", **fields):
    return read_report(Report(numerical=True, text=text, **fields))


def ids(reading):
    return [cause.id for cause in reading.causes]


@pytest.mark.parametrize(
    ("message", "operator"),
    [
        ("RuntimeError: \"histc_cpu\" not implemented for 'Half'", "histc_cpu"),
        ("RuntimeError: expected scalar type Float but\nfound BFloat16", None),
        ("RuntimeError: mat1 and mat2 must have the same dtype, but got Half and Float", None),
        ("RuntimeError: Input type (torch.cuda.HalfTensor) and weight type (torch.cuda.FloatTensor) should be", None),
        ('File "<string>", line 9, in argsort\nMXNetError: Unknown type enum 2', "argsort"),
        ("MXNetError: Error in operator fc1: Expected 'float16' v.s. given 'float32' at 'weight'", "fc1"),
        ("TypeError: lax.add requires arguments to have the same dtypes, got bfloat16, float32.", None),
        (
            "[ONNXRuntimeError] : 2 : Unexpected input data type. Actual: (tensor(double)) , expected: (tensor(float))",
            None,
        ),
        ("TypeError: array type float16 is unsupported in linalg", None),
    ],
)
def test_dtype_errors(message, operator):
    (cause,) = read(message).causes
    assert (cause.id, cause.operator) == ("unsupported-dtype", operator)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("MXNetError: Incompatible attr in node: expected [2,3], got [3,2]", []),
        ("TypeError: unsupported operand type(s) for +: 'float' and 'str'", []),
        (
            "RuntimeError: Input type (torch.cuda.FloatTensor) and weight type (torch.FloatTensor) should be the same",
            [],
        ),
        ("RuntimeError: value cannot be converted to type at::Half without overflow", ["overflow"]),
        ("AssertionError:\nMismatched elements: 3 / 64\nMax relative difference: 2.4e-07", ["rounding"]),
        ("AssertionError:\nMismatched elements: 3 / 64\nMax relative difference: 0.6", []),
        ("After I swapped cublasHgemm for cublasGemmEx the mismatch went away.", ["gemm-mode"]),
        ("Swapping cublasHgemm for cublasGemmEx probably fixes it.", []),
        ("Swapping in cublasGemmEx has not fixed it.", []),
        ("> Swapping in cublasGemmEx fixes it.\n\nNot for me.", []),
        ("Calling .contiguous() changes nothing, but in eager mode the result is correct.", ["graph-optimization"]),
        ("I guess it is TF32 or a race. Adding `.contiguous()` fixes it.", ["layout"]),
        ("Fixes a data race when two readers reorder the same weight.", ["layout-race"]),
        ("Fix fp16 overflow in the variance", ["overflow"]),
        ("The loss is different from what I get elsewhere. Could it be TF32, overflow or uninitialised memory?", []),
    ],
)
def test_tracebacks_and_statements(text, expected):
    assert ids(read(text)) == expected


@pytest.mark.parametrize(
    ("trials", "fields", "expected"),
    [
        ({"NVIDIA_TF32_OVERRIDE=0": True, "cudnn-off": True}, {}, ["tf32"]),
        ({"tf32-off": True}, {"environment": ReportedEnvironment(capability=(7, 0))}, []),
        ({"older-gpu": True}, {"environment": ReportedEnvironment(capability=(9, 0))}, ["tf32"]),
        ({"older-gpu": True, "tf32-off": False}, {"environment": ReportedEnvironment(capability=(9, 0))}, []),
        ({}, {"environment": ReportedEnvironment(capability=(9, 0))}, []),
        ({"MXNET_MKLDNN_ENABLED=0": True}, {}, ["backend"]),
        (
            {"MXNET_MKLDNN_ENABLED=0": True, "MXNET_ENGINE_TYPE=NaiveEngine": True},
            {"intermittent": True},
            ["layout-race"],
        ),
        ({"OMP_NUM_THREADS=1": True}, {"intermittent": True}, ["nondeterminism"]),
        ({"float64": True, "cpu": True}, {}, []),
    ],
)
def test_trials(trials, fields, expected):
    tried = tuple(Trial(setting=setting, cured=cured, quote="") for setting, cured in trials.items())
    assert ids(read("The Convolution is off.", trials=tried, device="gpu", **fields)) == expected


def test_requests_ask_for_what_is_absent_and_nothing_else():
    files = ("my model.pt", "x`; rm -r y.npy")
    requests = read(framework="torch", device="gpu", script="pass", needed_files=files).requests
    commands = [request.split("`")[1] for request in requests]
    assert shlex.split(commands[0])[-2:] == ["inputs.zip", "my model.pt"]
    for command, expected in zip(commands[1:], ["numpy.save", "print(", "collect_env", "nvidia-smi"], strict=True):
        assert expected in command
    complete = ReportedEnvironment(version="2.4.0", gpu="A100")
    assert (
        read(framework="torch", device="gpu", script="pass", environment=complete, claims=(Claim(text="1"),)).requests
        == ()
    )


def test_from_text_to_reading():
    text = """# Segmentation logits shift on our new servers

We moved a private mxnet 1.9.1 model from a V100 to an A100, and the first Convolution now gives
different values on the GPU.
I suspect a race in the engine. Setting NVIDIA_TF32_OVERRIDE=0 makes the difference go away.
"""
    reading = read_report(parse_report(text))
    assert ids(reading) == ["tf32"]
    assert not any("NVIDIA_TF32_OVERRIDE" in request for request in reading.requests)


def test_no_text_breaks_the_reader():
    generator = random.Random(0)
    pieces = [
        *"[]]\n\n ,-+.`",
        "1e999",
        "1e-999",
        "nan",
        "inf",
        "0",
        "2.5",
        "cpu ",
        "gpu ",
        "expected ",
        "tensor(",
        "Error: ",
    ]
    pieces += ["@@ -1 +1 @@", "diff --git a/x b/x", "+++ ", "rtol=1", "```"]
    for _ in range(500):
        texts = ["".join(generator.choices(pieces, k=generator.randrange(30))) for _ in range(3)]
        claims = tuple(
            Claim(text=text, device=device) for text, device in zip(texts, ["cpu", "gpu", None], strict=True)
        )
        causes = (*read("".join(texts), claims=claims).causes, *read_diff(texts[0]))
        assert all(cause.confidence == "suspected" and cause.evidence for cause in causes)
