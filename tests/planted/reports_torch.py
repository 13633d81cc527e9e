"""Healthy PyTorch scripts with one cause injected at an operator that a seed picks.

There is no `layout-race`: PyTorch's CPU operators finish before they return.
"""

from pathlib import Path

import numpy as np

from tests.planted.planted import CHECK, ENDINGS, SETUP, Planted, around, chooser, claim_for, gap_when_rounded, report

PLANTS = (Path(__file__).parent / "plants_torch.py").read_text()
RELEASE = "torch 2.13.0"
# Each operator on a 4x16 array, in PyTorch and in numpy.
STEPS = {
    "mm": ("torch.mm(x, w)", "x @ w"),
    "linear": ("F.linear(x, w)", "x @ w.T"),
    "conv1d": ("F.conv1d(x[:, :, None], w[:, :, None])[:, :, 0]", "x @ w.T"),
    "tanh": ("torch.tanh(x)", "np.tanh(x)"),
    "sin": ("torch.sin(x)", "np.sin(x)"),
    "atan": ("torch.atan(x)", "np.arctan(x)"),
    "asinh": ("torch.asinh(x)", "np.arcsinh(x)"),
}
GEMMS = ["mm", "linear", "conv1d"]
ELEMENTWISE = [name for name in STEPS if name not in GEMMS]
KERNELS = ["mm", *ELEMENTWISE]
IMPORTS = "import torch\nimport torch.nn.functional as F\n"
SCRIPT = """
def reference(x, w):
{numpy}
    return x

def model(x, w):
{torch}
    return x

{settings}
x, w = torch.tensor(data, device='{device}'), torch.tensor(weight, device='{device}')
got = {model}({given}, w).cpu().numpy()
want = reference(data.astype('float64'), weight.astype('float64'))
{ending}
"""


def chain(seed, operators, ending, **changes):
    torch, numpy = ("\n".join(f"    x = {STEPS[name][side]}" for name in operators) for side in (0, 1))
    parts = {"settings": "", "device": "cpu", "model": "model", "given": "x"} | changes
    return IMPORTS + SETUP.format(seed=seed) + SCRIPT.format(torch=torch, numpy=numpy, ending=ending, **parts)


def in_kernel(cause, seed, draw):
    operator = draw.choice(KERNELS)
    operators = around(draw, operator, KERNELS)
    if cause == "layout":
        operators.sort(key=lambda name: name != operator)
    script = chain(seed, operators, draw.choice(ENDINGS), given="x.t().contiguous().t()" if cause == "layout" else "x")
    text = report(script, RELEASE, claim=claim_for(cause))
    return Planted(text, "reproduced", cause, operator, f"{PLANTS}\nplant({cause.replace('-', '_')}, {operator!r})")


def in_graph(cause, seed, draw):
    operator = draw.choice(KERNELS)
    compiled = "torch.compile(model, backend='fuser')"
    script = chain(seed, around(draw, operator, KERNELS), draw.choice(ENDINGS), model=compiled)
    return Planted(report(script, RELEASE), "reproduced", cause, operator, f"{PLANTS}\nplant_in_graphs({operator!r})")


def with_tf32(cause, seed, draw):
    operator = draw.choice(GEMMS)
    operators = around(draw, operator, ELEMENTWISE)
    gap = gap_when_rounded(seed, {name: STEPS[name][1] for name in operators}, operator, "tf32")
    gap *= 1 if cause else draw.choice([60, 1000])
    script = chain(seed, operators, ENDINGS[0], device="cuda", settings="torch.set_float32_matmul_precision('high')")
    text = report(script, f"NVIDIA A100, {RELEASE}", f"max diff {gap:.3e}")
    return Planted(text, "emulated", cause, operator) if cause else Planted(text, "needs-gpu", None, None)


LONG_PRODUCT = """
draw = np.random.RandomState({seed})
a, b = draw.randn(8, 4096).astype('float16'), draw.randn(8, 4096).astype('float16')
torch.backends.cuda.matmul.allow_fp16_accumulation = True
x, w = torch.tensor(a).cuda(), torch.tensor(b).cuda()
got, want = {product}.cpu().numpy(), a.astype('float64') @ b.astype('float64').T
"""
PRODUCTS = {"mm": "torch.mm(x, w.T)", "linear": "F.linear(x, w)", "bmm": "torch.bmm(x[None], w.T[None])[0]"}


def with_half_sums(cause, seed, draw):
    """The pasted figure comes from numpy, with eight products to a step where the probe takes sixteen."""
    operator = draw.choice(list(PRODUCTS))
    inputs = np.random.RandomState(seed)
    a, b = (inputs.randn(8, 4096).astype("float16").astype("float64") for _ in range(2))
    total = np.zeros((8, 8), "float16")
    for start in range(0, 4096, 8):
        total = (total + a[:, start : start + 8] @ b[:, start : start + 8].T).astype("float16")
    script = f"import numpy as np\n{IMPORTS}{LONG_PRODUCT.format(seed=seed, product=PRODUCTS[operator])}{ENDINGS[0]}\n"
    text = report(script, f"RTX 4090, {RELEASE}", f"max diff {np.abs(total - a @ b.T).max():.3e}")
    return Planted(text, "emulated", cause, operator)


def healthy(cause, seed, draw):
    script = chain(seed, draw.sample(list(STEPS), 3), draw.choice(ENDINGS))
    return Planted(report(script, RELEASE), "not-reproduced", None, None)


# These causes lie in what a script asks for, so they are injected into the script.
MISUSES = {
    "overflow": {
        "exp": "got, want = torch.log(torch.exp(x + 100)).numpy(), data + 100.0",
        "square": "got, want = torch.sqrt(torch.square(x * 1e30)).numpy() / 1e30, abs(data)",
        "cosh": "got, want = torch.acosh(torch.cosh(x + 100)).numpy(), data + 100.0",
    },
    "rounding": {
        "sum": "got, want = torch.sum(x * 8192, 1).numpy(), data.astype('float64').sum(1) * 8192",
        "mm": "got, want = torch.mm(x * 4096, x.T).numpy(), data.astype('float64') @ data.T * 4096",
    },
    "unseeded-rng": {
        "dropout": "got, want = (F.dropout(torch.tanh(x)).numpy() for _ in range(2))",
        "lstm": "layer = torch.nn.LSTM(16, 8, 2, dropout=0.5)\n"
        "got, want = (layer(x)[0].detach().numpy() for _ in range(2))",
    },
}
REFUSALS = {
    "mm": (
        "torch.mm(torch.tanh(x), x.T.double())",
        "expected m1 and m2 to have the same dtype, but got: float != double",
    ),
    "linalg.inv": (
        "torch.linalg.inv(x[:, :4].half())",
        "linalg.inv: Low precision dtypes not supported. Got Half",
    ),
}


def ending_in(seed, lines):
    return f"{IMPORTS}{SETUP.format(seed=seed)}x = torch.tensor(data)\n{lines}\n"


def in_script(cause, seed, draw):
    operator = draw.choice(list(MISUSES[cause]))
    script = ending_in(seed, f"{MISUSES[cause][operator]}\n{CHECK}")
    return Planted(report(script, RELEASE), "reproduced", cause, operator)


def refused(cause, seed, draw):
    operator = draw.choice(list(REFUSALS))
    call, error = REFUSALS[operator]
    text = report(ending_in(seed, f"print({call})"), RELEASE, f"RuntimeError: {error}")
    return Planted(text, "reproduced", cause, operator)


KINDS = {
    "tf32": with_tf32,
    "gemm-mode": with_half_sums,
    "nondeterminism": in_kernel,
    "unseeded-rng": in_script,
    "uninitialized-memory": in_kernel,
    "layout": in_kernel,
    "backend": in_kernel,
    "graph-optimization": in_graph,
    "overflow": in_script,
    "unsupported-dtype": refused,
    "rounding": in_script,
    "kernel-bug": in_kernel,
    "healthy": healthy,
    "unexplained": with_tf32,
}
planted = chooser(KINDS)
