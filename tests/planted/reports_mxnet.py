"""Healthy MXNet scripts with one cause injected at an operator that a seed picks."""

from pathlib import Path

from tests.planted.planted import CHECK, ENDINGS, SETUP, Planted, around, chooser, claim_for, gap_when_rounded, report

PLANTS = (Path(__file__).parent / "plants_mxnet.py").read_text()
# Each operator on a 4x16 array, in MXNet and in numpy.
STEPS = {
    "FullyConnected": ("F.FullyConnected(x, w, num_hidden=16, no_bias=True)", "x @ w.T"),
    "Convolution": (
        "F.Convolution(x.reshape((4, 16, 1, 1)), w.reshape((16, 16, 1, 1)) + 0, kernel=(1, 1), num_filter=16,"
        " no_bias=True).reshape((4, 16)) + 0",
        "x @ w.T",
    ),
    "dot": ("F.dot(x, w)", "x @ w"),
    "tanh": ("F.tanh(x)", "np.tanh(x)"),
    "sin": ("F.sin(x)", "np.sin(x)"),
    "Activation": ("F.Activation(x, act_type='softsign')", "x / (1 + abs(x))"),
    "log_softmax": ("F.log_softmax(x)", "x - np.log(np.exp(x).sum(1, keepdims=True))"),
}
GEMMS = ["FullyConnected", "Convolution", "dot"]
ON_MKLDNN = ["FullyConnected", "Convolution", "Activation", "log_softmax"]
RELEASE = "mxnet 1.9.1"
IMPORTS = "import mxnet as mx\n"
SCRIPT = """
def reference(x, w):
{numpy}
    return x

def model(F, x, w):
{mxnet}
    return x

class Model(mx.gluon.HybridBlock):
    def hybrid_forward(self, F, x, w):
        return model(F, x, w)

net = Model()
net.hybridize({hybridize})
ctx = mx.{device}()
got = net({given}, mx.nd.array(weight, ctx)).asnumpy()
want = reference(data.astype('float64'), weight.astype('float64'))
{ending}
"""
VIEW = "mx.nd.array(np.append(0, data))[1:].reshape((4, 16))"


def chain(seed, operators, ending, *, hybridize=False, device="cpu", given="mx.nd.array(data, ctx)"):
    mxnet, numpy = ("\n".join(f"    x = {STEPS[name][side]}" for name in operators) for side in (0, 1))
    body = SCRIPT.format(mxnet=mxnet, numpy=numpy, hybridize=hybridize, device=device, given=given, ending=ending)
    return IMPORTS + SETUP.format(seed=seed) + body


def in_kernel(cause, seed, draw):
    on_backend = cause in ("backend", "layout-race")
    operator = draw.choice(ON_MKLDNN if on_backend else [name for name in STEPS if name != "Convolution"])
    # A planted race is not one that waiting can locate, so its operator is the only one on that backend.
    others = ["dot", "tanh", "sin"] if cause == "layout-race" else STEPS
    operators = around(draw, operator, others)
    if cause == "layout":
        operators.sort(key=lambda name: name != operator)
    script = chain(seed, operators, draw.choice(ENDINGS), **({"given": VIEW} if cause == "layout" else {}))
    text = report(script, f"{RELEASE}\n\n```\nexport OMP_NUM_THREADS=2\n```", claim=claim_for(cause))
    return Planted(text, "reproduced", cause, operator, f"{PLANTS}\nplant({cause.replace('-', '_')}, {operator!r})")


def in_graph(cause, seed, draw):
    operator = draw.choice(list(STEPS))
    script = chain(seed, around(draw, operator, STEPS), draw.choice(ENDINGS), hybridize=True)
    return Planted(report(script, RELEASE), "reproduced", cause, operator, f"{PLANTS}\nplant_in_graphs({operator!r})")


def on_gpu(cause, seed, draw):
    operator = draw.choice(GEMMS)
    operators = around(draw, operator, ["tanh", "sin", "Activation"])
    steps = {name: STEPS[name][1] for name in operators}
    gap = gap_when_rounded(seed, steps, operator, "float16" if cause == "gemm-mode" else "tf32")
    gap *= 1 if cause else draw.choice([60, 1000])
    volta = "Tesla V100, mxnet-cu102 1.9.1\n\n```\nexport MXNET_CUDA_TENSOR_OP_MATH_ALLOW_CONVERSION=1\n```"
    about = volta if cause == "gemm-mode" else "NVIDIA A100, mxnet-cu112 1.9.1"
    script = chain(seed, operators, ENDINGS[0], hybridize=draw.random() < 0.5, device="gpu")
    text = report(script, about, f"max diff {gap:.3e}")
    return Planted(text, "emulated", cause, operator) if cause else Planted(text, "needs-gpu", None, None)


def healthy(cause, seed, draw):
    script = chain(seed, draw.sample(list(STEPS), 3), draw.choice(ENDINGS), hybridize=draw.random() < 0.5)
    return Planted(report(script, RELEASE), "not-reproduced", None, None)


# These causes lie in what a script asks for, so they are injected into the script.
MISUSES = {
    "overflow": {
        "exp": "got, want = mx.nd.log(mx.nd.exp(x + 100)).asnumpy(), data + 100.0",
        "square": "got, want = mx.nd.sqrt(mx.nd.square(x * 1e30)).asnumpy() / 1e30, abs(data)",
        "cosh": "got, want = mx.nd.arccosh(mx.nd.cosh(x + 100)).asnumpy(), data + 100.0",
    },
    "rounding": {
        "sum": "got, want = mx.nd.sum(x * 8192, axis=1).asnumpy(), data.astype('float64').sum(1) * 8192",
        "dot": "got, want = mx.nd.dot(x * 4096, x.T).asnumpy(), data.astype('float64') @ data.T * 4096",
    },
    "unseeded-rng": {
        "Dropout": "got, want = (mx.nd.Dropout(mx.nd.tanh(x), mode='always').asnumpy() for _ in range(2))",
        "RNN": "layer = mx.gluon.rnn.RNN(8, 2, dropout=0.5, input_size=4)\nlayer.initialize(mx.init.Normal(1))\n"
        "with mx.autograd.record():\n    got, want = (layer(x.reshape((4, 4, 4))).asnumpy() for _ in range(2))",
    },
}
REFUSALS = {
    "broadcast_add": "mx.nd.broadcast_add(mx.nd.tanh(x), x.astype('float16'))",
    "broadcast_mul": "mx.nd.broadcast_mul(x.astype('float64'), mx.nd.sin(x))",
}


def in_script(cause, seed, draw):
    operator = draw.choice(list(MISUSES[cause]))
    script = f"{IMPORTS}{SETUP.format(seed=seed)}x = mx.nd.array(data)\n{MISUSES[cause][operator]}\n{CHECK}\n"
    # MKLDNN's RNN ignores dropout.
    text = report(script, f"{RELEASE}\n\n```\nexport MXNET_USE_MKLDNN_RNN=0\n```")
    return Planted(text, "reproduced", cause, operator)


def refused(cause, seed, draw):
    operator = draw.choice(list(REFUSALS))
    script = f"{IMPORTS}{SETUP.format(seed=seed)}x = mx.nd.array(data)\nprint({REFUSALS[operator]}.asnumpy())\n"
    error = "MXNetError: Check failed: assign(&dattr, vec.at(i)): Incompatible attr in node  at 1-th input"
    return Planted(report(script, RELEASE, f"{error}: expected float32, got float16"), "reproduced", cause, operator)


KINDS = {
    "tf32": on_gpu,
    "gemm-mode": on_gpu,
    "layout-race": in_kernel,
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
    "unexplained": on_gpu,
}
planted = chooser(KINDS)
