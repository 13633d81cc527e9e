"""The posed GPU's arithmetic, against numpy and a rounding that is worked out bit by bit."""

import struct

import numpy as np
import pytest

from tests.probe.torch.support import FIRST_LINE

TF32 = {"gemm": {"data": "float32", "inputs": "tf32"}}
ALLOW = "torch.backends.cuda.matmul.allow_tf32 = True"
# Above float32's own rounding, and a hundred times below TF32's.
CLOSE = {"rtol": 0, "atol": 5e-6}
FINE = 1 + 3 / 4096  # TF32 cannot hold it


def keep_bits(value, kept):
    (bits,) = struct.unpack("I", struct.pack("f", value))
    step = 1 << (23 - kept)
    whole, rest = divmod(bits, step)
    whole += 2 * rest > step or (2 * rest == step and whole % 2 == 1)
    return struct.unpack("f", struct.pack("I", whole * step))[0]


def tf32(values):
    return np.vectorize(keep_bits)(values, 10)


def bf16(values):
    return np.vectorize(keep_bits)(values, 7)


def unchanged(values):
    return values


def drawn(*shapes):
    random = np.random.default_rng(7)
    return [random.uniform(-1, 1, shape).astype(np.float32).astype(np.float64) for shape in shapes]


def on_gpu(**arrays):
    return "".join(
        f"{name} = torch.tensor({values.tolist()}, device='cuda', requires_grad=True)\n"
        for name, values in arrays.items()
    )


@pytest.mark.parametrize(
    ("passes", "forward", "backward"),
    [("both", tf32, tf32), ("forward", tf32, unchanged), ("backward", unchanged, tf32)],
)
def test_linear_in_each_pass(torch_result, passes, forward, backward):
    x, w, b, head = drawn((5, 12), (7, 12), (7,), (5, 7))
    script = on_gpu(x=x, w=w, b=b, head=head) + f"{ALLOW}\ny = F.linear(x, w, b)\ny.backward(head)\n"
    got = torch_result(script + "show(y, x.grad, w.grad, b.grad)", {"gemm": {**TF32["gemm"], "passes": passes}})
    wanted = [forward(x) @ forward(w).T + b, backward(head) @ backward(w), backward(head).T @ backward(x), head.sum(0)]
    for mine, theirs in zip(got, wanted, strict=True):
        np.testing.assert_allclose(mine, theirs, **CLOSE)


def test_convolution_and_its_gradients(torch_result):
    x, w, b, head = drawn((2, 3, 6), (4, 3, 2), (4,), (2, 4, 5))
    script = (
        on_gpu(x=x, w=w, b=b, head=head) + "y = F.conv1d(x, w, b)\ny.backward(head)\nshow(y, x.grad, w.grad, b.grad)"
    )
    windows = np.lib.stride_tricks.sliding_window_view(tf32(x), 2, axis=2)
    spread = np.einsum("nop,oik->nipk", tf32(head), tf32(w))
    wanted = [
        np.einsum("nipk,oik->nop", windows, tf32(w)) + b[:, None],
        np.pad(spread[..., 0], ((0, 0), (0, 0), (0, 1))) + np.pad(spread[..., 1], ((0, 0), (0, 0), (1, 0))),
        np.einsum("nop,nipk->oik", tf32(head), windows),
        head.sum((0, 2)),
    ]
    for mine, theirs in zip(torch_result(script, TF32), wanted, strict=True):
        np.testing.assert_allclose(mine, theirs, **CLOSE)


def test_attention(torch_result):
    q, k, v, head = drawn(*[(1, 1, 6, 4)] * 4)
    script = on_gpu(q=q, k=k, v=v, head=head) + f"{ALLOW}\ny = F.scaled_dot_product_attention(q, k, v, scale=1.0)\n"
    y, v_gradient = torch_result(script + "y.backward(head)\nshow(y[0, 0], v.grad[0, 0])", TF32)
    weights = np.exp(tf32(q[0, 0]) @ tf32(k[0, 0]).T)
    weights = tf32(weights / weights.sum(1, keepdims=True))
    np.testing.assert_allclose(y, weights @ tf32(v[0, 0]), **CLOSE)
    np.testing.assert_allclose(v_gradient, weights.T @ tf32(head[0, 0]), **CLOSE)


def test_an_rnn_follows_cudnns_flag_in_both_passes(torch_result):
    x, w, u, head = drawn((2, 3, 4), (5, 4), (5, 5), (3, 5))
    script = on_gpu(x=x, w=w, u=u, head=head) + (
        "net = nn.RNN(4, 5, bias=False).cuda()\nnet.weight_ih_l0.data, net.weight_hh_l0.data = w.data, u.data\n"
        "y = net(x)[0][-1]\ny.backward(head)\nshow(y, x.grad[-1])"
    )
    y, x_gradient = torch_result(script, TF32)
    first = np.tanh(tf32(x[0]) @ tf32(w).T)
    second = np.tanh(tf32(x[1]) @ tf32(w).T + tf32(first) @ tf32(u).T)
    np.testing.assert_allclose(y, second, **CLOSE)
    np.testing.assert_allclose(x_gradient, tf32(head * (1 - second**2)) @ tf32(w), **CLOSE)


NARROWED = f"""
x, eye = torch.full((4, 4), {FINE}, device="cuda"), torch.eye(4, device="cuda")
def narrowed():
    return [(y != {FINE}).any().item() for y in (x @ eye, F.conv1d(x[None], eye[..., None]))]
"""


@pytest.mark.parametrize(
    ("version", "setting", "matmul", "convolution"),
    [
        ("2.13.0", "", False, True),
        ("1.12.0", "", False, True),
        ("1.11.0", "", True, True),
        ("1.7.1", "", True, True),
        ("1.9.0", "torch.backends.cuda.matmul.allow_tf32 = False", False, True),
        (None, "torch.set_float32_matmul_precision('high')", True, True),
        (None, "torch.backends.cudnn.allow_tf32 = False", False, False),
        (None, "torch.backends.cudnn.enabled = False", False, False),
        (None, "torch.backends.cuda.matmul.fp32_precision = 'tf32'", True, True),
        (None, "torch.backends.cudnn.conv.fp32_precision = 'ieee'", False, False),
        (None, f"{ALLOW}; torch.backends.cuda.matmul.fp32_precision = 'ieee'", False, True),
        (None, "import os; os.environ['NVIDIA_TF32_OVERRIDE'] = '0'", False, False),
    ],
)
def test_tf32_follows_the_release_and_the_flags(torch_result, version, setting, matmul, convolution):
    assert torch_result(f"{NARROWED}{setting}\nshow(*narrowed())", TF32, version=version) == [matmul, convolution]


def test_flags_are_read_at_each_call_and_under_inference_mode(torch_result):
    script = NARROWED + f"before = narrowed()\n{ALLOW}\nwith torch.inference_mode():\n    show(before, narrowed())"
    assert torch_result(script, TF32) == [[False, True], [True, True]]


def test_the_cpu_keeps_float32_in_both_passes(torch_result):
    script = f"""
        {ALLOW}
        x = torch.full((4, 4), {FINE}, requires_grad=True)
        y = x @ torch.eye(4)
        y.cuda().backward(x.detach().cuda())
        show(y[0, 0], x.grad[0, 0])
    """
    assert torch_result(script, TF32) == [FINE, FINE]


def test_one_call_site_with_its_backward_pass(torch_result):
    script = f"""
        {ALLOW}
        a, b = (torch.full((4, 4), {FINE}, device="cuda", requires_grad=True) for _ in "ab")
        first = a @ torch.eye(4, device="cuda")
        second = b @ torch.eye(4, device="cuda")
        (first + second).backward(a.detach())
        show(first[0, 0], a.grad[0, 0], second[0, 0], b.grad[0, 0])
    """
    coarse = keep_bits(FINE, 10)
    assert torch_result(script, {**TF32, "line": FIRST_LINE + 3}) == [FINE, FINE, coarse, coarse]


def test_gemms_inside_other_operators_are_narrowed_under_their_callers_name(torch_probe):
    script = f"""
        {ALLOW}
        x = torch.randn(30, 8, device="cuda")
        torch.einsum("ij,kj->ik", x, x), torch.cdist(x, x), nn.LSTM(8, 8).cuda()(x), nn.GRU(8, 8).cuda()(x)
        with torch.no_grad():
            nn.TransformerEncoderLayer(8, 2, batch_first=True).cuda().eval()(x[None])
    """
    run = torch_probe(script, TF32)
    assert not run.trouble and not run.trace.missed
    assert set(run.trace.acted["gemm"]) == {"einsum", "cdist", "lstm", "gru", "linear", "scaled_dot_product_attention"}


HALF_PRODUCT = """
torch.manual_seed(0)
a, b = torch.randn(3, 512).to(torch.{0}), torch.randn(512, 2).to(torch.{0})
{1}
show(a.float(), b.float(), (a.cuda() @ b.cuda()).float())
"""


def test_a_split_reduction_rounds_each_part(torch_result):
    options = {"gemm": {"data": "bfloat16", "accumulate": "bfloat16", "parts": 4}}
    a, b, got = map(np.array, torch_result(HALF_PRODUCT.format("bfloat16", ""), options))
    total = np.zeros((3, 2))
    for start in range(0, 512, 128):
        total = bf16(total + bf16(a[:, start : start + 128] @ b[start : start + 128]))
    assert (got == total).all() and (got != bf16(a @ b)).any()
    off = "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False"
    assert torch_result(HALF_PRODUCT.format("bfloat16", off), options)[2] == bf16(a @ b).tolist()


def test_a_float16_accumulator_needs_its_flag(torch_result):
    options = {"gemm": {"data": "float16", "accumulate": "float16"}}
    on = "torch.backends.cuda.matmul.allow_fp16_accumulation = True"
    a, b, got = map(np.array, torch_result(HALF_PRODUCT.format("float16", on), options))
    total = np.zeros((3, 2), np.float16)
    for start in range(0, 512, 16):
        total = (total + a[:, start : start + 16] @ b[start : start + 16]).astype(np.float16)
    assert (got == total).all()
    assert torch_result(HALF_PRODUCT.format("float16", ""), options)[2] == (a @ b).astype(np.float16).tolist()


def test_another_order_is_the_correctly_rounded_result(torch_result):
    x, w = drawn((4, 300), (300, 3))
    (got,) = torch_result(on_gpu(x=x, w=w) + "show(x @ w)", {"exact_gpu": True})
    assert got == (x @ w).astype(np.float32).tolist()
