import pytest

from repro.intake.report import Report
from repro.reading import read_diff, read_report


def diff(removed, added, path="src/kernels/pool.cc"):
    lines = [*(f"-  {line}" for line in removed), *(f"+  {line}" for line in added)]
    header = [f"diff --git a/{path} b/{path}", f"--- a/{path}", f"+++ b/{path}", "@@ -10,3 +10,3 @@ void Run() {"]
    return "\n".join([*header, "   int n = 0;", *lines, "   return;", ""])


FIXES = [
    ("gemm-mode", ["cublasHgemm(h, a, b, c);"], ["cublasGemmEx(h, a, b, c);"]),
    ("gemm-mode", ["auto mode = CUBLAS_COMPUTE_16F;"], ["auto mode = CUBLAS_COMPUTE_32F;"]),
    ("tf32", ["cublasSetMathMode(h, CUBLAS_TF32_TENSOR_OP_MATH);"], ["cublasSetMathMode(h, CUBLAS_DEFAULT_MATH);"]),
    ("layout-race", ["bias.ReorderInPlace();"], ["std::lock_guard<std::mutex> guard(m);", "bias.ReorderInPlace();"]),
    ("layout", ["auto in = input;"], ["auto in = input.contiguous();"]),
    ("unsupported-dtype", ["AT_DISPATCH_FLOATING_TYPES(t, f);"], ["AT_DISPATCH_FLOATING_TYPES_AND(kHalf, t, f);"]),
    ("unsupported-dtype", [], ["case kBfloat16: Launch<bf16>(); break;"]),
    ("uninitialized-memory", ["auto out = at::empty_like(x);"], ["auto out = at::zeros_like(x);"]),
    ("nondeterminism", ["atomicAdd(out + i, v);"], ["partial[block] = v;"]),
    ("rounding", ["scalar_t total = 0;"], ["opmath_t total = 0;"]),
]


@pytest.mark.parametrize(("expected", "removed", "added"), FIXES)
@pytest.mark.parametrize("flatten", [False, True])
def test_a_fix_names_its_cause(expected, removed, added, flatten):
    text = diff(removed, added)
    (cause,) = read_diff(" ".join(text.split()) if flatten else text)
    assert (cause.id, cause.confidence) == (expected, "suspected")
    assert cause.evidence[0].startswith("The diff ")


@pytest.mark.parametrize(
    "text",
    [
        "",
        diff(["cublasSgemm(h, a, b);"], ["cublasSgemm(handle, a, b);"]),
        diff(["// calls cublasHgemm"], ["// calls cublasGemmEx with TF32"]),
        diff([], ["Set allow_tf32 = False."], path="docs/precision.md"),
        diff(["x = torch.empty(3)"], ["x = torch.zeros(3).contiguous()"], path="test/test_pool.py"),
        diff([], ["auto out = at::zeros_like(x).contiguous();"] * 40),
    ],
    ids=["empty", "renamed argument", "comment", "documentation", "test data", "new code"],
)
def test_other_changes_name_nothing(text):
    assert read_diff(text) == ()


def test_a_looser_tolerance_is_a_finding_and_no_cause():
    patch = diff(["check(a, b, rtol=1e-5)"], ["check(a, b, rtol=1e-2)"], path="tests/test_pool.py")
    reading = read_report(Report(numerical=True, text=f"This makes CI green.\n```diff\n{patch}```\nThanks."))
    assert reading.causes == ()
    assert reading.findings == ("The diff loosens `rtol` from 1e-05 to 0.01 in `tests/test_pool.py`.",)
