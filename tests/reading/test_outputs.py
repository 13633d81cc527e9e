import pytest

from repro.intake.report import Claim, Report, ReportedEnvironment
from repro.reading import read_report

AMPERE, TURING = (8, 6), (7, 5)


def read(*claims, script="y = f(x)", capability=None, framework="mxnet", version=None):
    environment = ReportedEnvironment(capability=capability, version=version)
    fields = {"text": script, "script": script, "framework": framework, "environment": environment}
    return read_report(Report(numerical=True, claims=claims, device="gpu", **fields))


def compare(cpu, gpu, **fields):
    return read(Claim(text=gpu, device="gpu"), Claim(text=cpu, device="cpu"), **fields)


def ids(reading):
    return [cause.id for cause in reading.causes]


MATCHES = "[[4, 17, 0.8125331], [9, 2, 0.5500214]]"


def test_right_rows_among_impossible_ones_were_never_written():
    gpu = "[[4, 17, 0.8125332],\n [9, 2, 0.5500214],\n [0.31, -7.7, 12.9],\n [1, 1, 88.25]]\ntook 0.31 s"
    (cause,) = compare(MATCHES, gpu).causes
    assert (cause.id, cause.confidence) == ("uninitialized-memory", "suspected")
    assert "Rows 3 and 4 are extra and impossible: column 1 holds 0.31" in cause.evidence[0]
    assert "rows 1 and 2 are found in the CPU output, to 6e-09" in cause.evidence[1]


def test_plausible_extra_rows_are_only_a_finding():
    reading = compare(MATCHES, "[[4, 17, 0.8125331], [9, 2, 0.5500214], [3, 5, 0.4999999]]")
    assert ids(reading) == []
    assert "rows 1 and 2 are found" in reading.findings[0]


@pytest.mark.parametrize(
    ("cpu", "gpu", "fields", "expected"),
    [
        ("[1.2345678 9.8765432]", "[1.2345679 9.8765421]", {}, ["rounding"]),
        ("[1.234 9.875]", "[1.234 9.883]", {"script": "x.half()"}, ["rounding"]),
        ("[12.34567 98.76543]", "[12.35101 98.74012]", {"script": "nd.dot(a, b)", "capability": AMPERE}, ["tf32"]),
        ("[12.34567 98.76543]", "[12.35101 98.74012]", {"script": "nd.dot(a, b)", "capability": TURING}, []),
        ("[12.34567 98.76543]", "[12.35101 98.74012]", {"script": "nd.dot(a, b)"}, []),
        ("[12.34567 98.76543]", "[12.35101 98.74012]", {"script": "nd.exp(a)", "capability": AMPERE}, []),
        ("[12.34567 98.76543]", "[47.00000 11.20000]", {"script": "nd.dot(a, b)", "capability": AMPERE}, []),
        ("[70312.5 3.]", "[inf 3.]", {"script": "x.astype('float16')"}, ["overflow"]),
        ("[0.5 3.]", "[nan 3.]", {}, []),
        ("[0.5 1.5 2.5]", "[0.5 4.5916e-41 1.8e+31]", {}, ["uninitialized-memory"]),
        ("[[0.1 0.2 0.3] [0.4 0.5 0.6]]", "[[0.1 0.4 0.2] [0.5 0.3 0.6]]", {}, ["layout"]),
        ("[0 1 2 3]", "[1 0 2 3]", {}, []),
        ("[10000000 2]", "[10000001 2]", {}, []),
        ("0.3", "0.30000001", {}, []),
        ("[1.5]", "[1.5]", {}, []),
    ],
)
def test_two_outputs(cpu, gpu, fields, expected):
    assert ids(compare(cpu, gpu, **fields)) == expected


@pytest.mark.parametrize(("version", "expected"), [("1.9.0", ["tf32"]), ("2.4.1", [])])
def test_torch_multiplies_matrices_in_tf32_only_in_some_versions(version, expected):
    paste = Claim(
        text="tensor([[12.3457],\n        [98.7654]])\ntensor([[12.3510],\n        [98.7401]], device='cuda:0')"
    )
    reading = read(paste, script="a @ b", capability=AMPERE, framework="torch", version=version)
    assert ids(reading) == expected
    assert "The GPU output differs from the CPU output by 2.6e-04" in str(reading)


@pytest.mark.parametrize(
    "paste",
    ["cpu: 5.000001\ngpu: 5.000002", "got      [5.000002]\nexpected [5.000001]", "CPU\n[5.000001]\nGPU\n[5.000002]"],
)
def test_both_sides_in_one_paste(paste):
    assert ids(read(Claim(text=paste))) == ["rounding"]


def test_unlabelled_numbers_are_not_compared():
    assert read(Claim(text="5.000001"), Claim(text="5.000002")).causes == ()


def test_a_pair_that_agrees_does_not_explain_one_that_does_not():
    reading = read(Claim(text="cpu sum 5.000001\ngpu sum 5.000002\ncpu max 2.5\ngpu max 7.5"))
    assert ids(reading) == []
    assert "by 2.0e+00" in reading.findings[0]
