"""Each switch changes what it should, and leaves the script's inputs alone."""

import numpy as np
import pytest

WIDE = {"widen": "float64"}
MODEL = """
    net = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(8, 2))
    nn.init.xavier_normal_(net[0].weight)
    x, noise = torch.randn(4, 1, 4, 4), torch.empty(3, dtype=torch.bfloat16).uniform_()
    y = net(x + torch.rand_like(x))
    y.square().sum().backward()
    show(x, noise.float(), net[0].weight, net[4].bias, y, net[1].running_mean, net[0].weight.grad, y.dtype)
"""


def test_float64_keeps_the_inputs_and_widens_all_else(torch_result):
    plain, wide = torch_result(MODEL), torch_result(MODEL, WIDE)
    assert wide[:4] == plain[:4] and wide[-1] == "torch.float64"
    for mine, theirs in zip(wide[4:-1], plain[4:-1], strict=True):
        assert mine != theirs
        np.testing.assert_allclose(mine, theirs, atol=1e-4)


def test_float64_reaches_sums_made_in_place_and_through_views(torch_result):
    script = """
        total, shared = torch.zeros(2, dtype=torch.half), torch.from_numpy(np.ones(1, np.float32))
        for _ in range(300):
            total[0] += 1025
        shared.mul_(3)
        show(total, shared, torch.tensor([1.0]).view(torch.int32), torch.ones(2).sum(dtype=torch.half).dtype)
    """
    assert torch_result(script, WIDE) == [[307500, 0], [3], [0x3F800000], "torch.float64"]


def test_literals_are_widened_only_on_request(torch_result):
    script = "show(torch.tensor(0.1), torch.tensor(1e5, dtype=torch.float64).half(), torch.linspace(0, 0.1, 2)[1])"
    narrow = float(np.float32(0.1))
    assert torch_result(script, WIDE) == [narrow, np.inf, narrow]
    assert torch_result(script, {**WIDE, "widen_inputs": True}) == [0.1, 1e5, 0.1]


def test_one_operator_is_widened_alone(torch_probe):
    run = torch_probe("x = torch.ones(2)\nshow(x.exp().dtype, x.sin().dtype)", {**WIDE, "operator": "exp"})
    assert run.trace.acted["widen"] == {"exp": 1} and run.outputs[0].text.count("float32") == 2


def test_narrow_integers_are_widened(torch_result):
    script = "x = torch.tensor([200], dtype=torch.uint8)\nshow(x + x)"
    assert (torch_result(script), torch_result(script, {"integers": "int64"})) == ([[144]], [[400]])


def test_contiguous_copies_are_written_back(torch_probe):
    run = torch_probe("x = torch.zeros(2, 3)\nx.T[1:].add_(1)\nshow(x, x.T.stride())", {"contiguous": True})
    assert run.outputs[0].text.strip() == "[[[0.0, 1.0, 1.0], [0.0, 1.0, 1.0]], [1, 3]]"
    assert run.trace.acted["contiguous"] == {"add_": 1}


KERNELS = """
    x, layer = torch.randn(2, 8, 12, 12), nn.TransformerEncoderLayer(12, 2, batch_first=True).eval()
    with torch.no_grad(), torch.profiler.profile(record_shapes=False) as profile:
        F.conv2d(x, torch.ones(8, 8, 3, 3)), F.scaled_dot_product_attention(x, x, x), layer(x[0])
    show(*{event.name for event in profile.events()})
"""


@pytest.mark.parametrize(
    ("option", "kernel"),
    [("no_mkldnn", "mkldnn_convolution"), ("math_attention", "flash_attention"), ("no_fast_path", "encoder_layer_fwd")],
)
def test_a_backend_switch_takes_its_kernel_away(torch_result, option, kernel):
    assert kernel in str(torch_result(KERNELS)) and kernel not in str(torch_result(KERNELS, {option: True}))


def test_the_script_cannot_undo_a_thread_switch(torch_result):
    script = """
        torch.set_num_threads(2)
        torch.ones(2).sum()
        show(torch.get_num_threads(), torch.are_deterministic_algorithms_enabled())
    """
    assert torch_result(script, {"one_thread": True}) == [1, False]
    assert torch_result(script, {"deterministic": True}) == [2, True]


@pytest.mark.parametrize("option", ["reseed", "no_dropout"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_randomness_is_taken_from_layers_and_not_from_inputs(torch_result, option, device):
    script = f"""
        x, other = torch.randn(2, 6, 8).to("{device}"), torch.randn(2, 6, 8).to("{device}")
        layers = [nn.Dropout(), nn.LSTM(8, 8, 2, dropout=0.5), nn.TransformerEncoderLayer(8, 2)]
        layers = [layer.to("{device}") for layer in layers]
        layers.append(lambda x: F.scaled_dot_product_attention(x, x, x, None, 0.5))
        show([torch.equal(layer(x)[0], layer(x)[0]) for layer in layers], torch.equal(x, other))
    """
    assert torch_result(script) == [[False] * 4, False]
    assert torch_result(script, {option: True}) == [[True] * 4, False]


def test_operators_have_the_names_that_users_know(torch_probe):
    script = """
        x, ids = torch.ones(1, 2, 4, 4), torch.tensor([0])
        nn.Conv2d(2, 2, 1)(x), nn.Linear(4, 4)(x), x @ x, x % 2, 1 - x, x[0].T, torch.linalg.det(x), nn.MaxPool2d(2)(x)
        x[ids] += 1
    """
    expected = {"conv2d", "linear", "matmul", "remainder", "sub", "linalg.det", "max_pool2d", "index_put_"}
    assert torch_probe(script).trace.operators >= expected


def test_a_data_loader_runs_without_workers(torch_probe):
    script = "show(*torch.utils.data.DataLoader(range(4), 2, num_workers=3, persistent_workers=True, pin_memory=True))"
    run = torch_probe(script)
    assert run.outputs[0].text.strip() == "[[0, 1], [2, 3]]"
    assert run.trace.substitutions == ("A `DataLoader` ran with `num_workers=0`, not 3.",)


def test_downloaded_weights_get_stand_ins_that_every_copy_shares(torch_probe):
    script = """
        first, second = nn.Linear(4, 4), nn.Linear(4, 4)
        for net in (first, second):
            net.load_state_dict(torch.hub.load_state_dict_from_url("https://example.invalid/net.pth"))
        assert torch.equal(first(torch.ones(4)), second(torch.ones(4)))
    """
    run = torch_probe(script)
    assert not run.trouble and "stand-in weights" in run.trace.features and "net.pth" in run.trace.substitutions[0]


def test_torchscript_runs_and_can_be_turned_off(torch_probe):
    script = """
        @torch.jit.script
        def double(x):
            return x * 2
        layer = torch.jit.script(nn.MultiheadAttention(2, 1))
        traced = torch.jit.trace(lambda x: x + int(x[0]), torch.ones(1))
        show(double(torch.ones(1)), traced(torch.zeros(1)))
    """
    assert torch_probe(script).outputs[0].text.strip() == "[[2.0], [1.0]]"
    assert torch_probe(script, {"eager": True}).outputs[0].text.strip() == "[[2.0], [0.0]]"


def test_the_script_cannot_undo_a_gpu_switch(torch_result):
    script = """
        flags = torch.backends
        flags.cudnn.enabled = flags.cudnn.benchmark = flags.cuda.matmul.allow_fp16_accumulation = True
        F.conv1d(torch.ones(1, 1, 4).half(), torch.ones(1, 1, 2).half())
        matmul = flags.cuda.matmul
        show(flags.cudnn.enabled, flags.cudnn.benchmark, matmul.allow_fp16_accumulation,
             matmul.allow_fp16_reduced_precision_reduction)
    """
    assert torch_result(script) == [True] * 4
    assert torch_result(script, {"no_cudnn": True, "deterministic": True, "wide_sums": True}) == [False] * 4


def test_a_gradient_scaler_does_not_break_float64(torch_result):
    script = """
        w, scaler = nn.Parameter(torch.ones(1)), torch.amp.GradScaler("cpu")
        optimizer = torch.optim.SGD([w], lr=0.25)
        scaler.scale(w.square().sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        show(w.item())
    """
    assert torch_result(script, {"widen": "float64"}) == torch_result(script) == [0.5]
