"""The posed GPU's surface."""

import pytest

from tests.support.probing import printed_json

ON_GPU = [
    "x.cuda()",
    "x.to('cuda')",
    "x.to(0)",
    "x.to(device=torch.device('cuda:0'), dtype=torch.half)",
    "x.to('cuda', torch.float64, non_blocking=True)",
    "x.to(g)",
    "x.type_as(g)",
    "x.type('torch.cuda.HalfTensor')",
    "x.type(torch.cuda.FloatTensor)",
    "torch.cuda.FloatTensor(2, 2)",
    "torch.zeros(2, device='cuda')",
    "torch.zeros(2, device=g.device)",
    "torch.tensor([1.0], device='cuda')",
    "torch.as_tensor(np.ones(2), device='cuda')",
    "torch.randn_like(g)",
    "torch.ones_like(x, device='cuda')",
    "g.new_tensor([1, 2])",
    "g.new_zeros(3)",
    "(g @ g).relu().sum()",
    "g.T[0]",
    "g.half()",
    "g * torch.tensor(2.0)",
    "g.max(0).indices",
    "g.to_sparse()",
    "copy.deepcopy(g)",
    "saved(g)",
    "saved(x, map_location='cuda')",
    "torch.vmap(torch.sin)(g)",
    "nn.Linear(2, 2).cuda().weight",
    "nn.Linear(2, 2, device='cuda').bias",
    "nn.BatchNorm1d(2).to('cuda').running_mean",
    "copy.deepcopy(nn.Linear(2, 2).cuda()).weight",
    "nn.LSTM(2, 2).cuda()(g)[0]",
    "nn.MultiheadAttention(2, 1).cuda()(g, g, g)[0]",
    "torch.rand(2, device='cuda', generator=torch.Generator('cuda').manual_seed(1))",
]
ON_CPU = [
    "x",
    "g.cpu()",
    "g.to('cpu')",
    "g.to(x)",
    "g.type(torch.FloatTensor)",
    "torch.zeros_like(g, device='cpu')",
    "torch.empty(2, 2).copy_(g)",
    "saved(g, map_location='cpu')",
    "nn.Linear(2, 2).cuda().cpu().weight",
]


@pytest.mark.parametrize("mode", ["enable_grad", "inference_mode"])
def test_tensors_know_their_device(torch_result, mode):
    script = f"""
        import copy, io
        def saved(tensor, **how):
            file = io.BytesIO()
            torch.save(tensor, file)
            file.seek(0)
            return torch.load(file, **how)
        def place(expression):
            try:
                value = eval(expression)
            except Exception as error:
                return repr(error)
            return [str(value.device), value.is_cuda]
        with torch.{mode}():
            x = torch.ones(2, 2)
            g = x.cuda()
            show({{each: place(each) for each in {ON_GPU + ON_CPU!r}}})
    """
    expected = dict.fromkeys(ON_GPU, ["cuda:0", True]) | dict.fromkeys(ON_CPU, ["cpu", False])  # noqa: RUF024
    assert torch_result(script, device="gpu") == [expected]


def test_a_move_copies_and_a_stay_does_not(torch_result):
    script = """
        x = torch.zeros(2)
        g = x.cuda()
        g += 1
        show(x, g.cuda() is g, g.to("cuda") is g, repr(g.half()), g.type(), g.get_device())
    """
    text = "tensor([1., 1.], device='cuda:0', dtype=torch.float16)"
    assert torch_result(script) == [[0, 0], True, True, text, "torch.cuda.FloatTensor", 0]


def test_gradients_are_on_the_device_of_their_tensor(torch_result):
    script = """
        class Twice(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                return x * 2
            @staticmethod
            def backward(ctx, head):
                return head * torch.full((2,), 2.0, device="cuda") * head.is_cuda
        x, w = torch.ones(2, requires_grad=True), torch.ones(2, device="cuda", requires_grad=True)
        Twice.apply(x.cuda() * w).cpu().sum().backward()
        show(x.grad.device, w.grad.device, w.grad)
    """
    assert torch_result(script) == ["cpu", "cuda:0", [2, 2]]


def test_the_default_device(torch_result):
    script = """
        with torch.device("cuda"):
            inside = nn.Linear(2, 2).weight.device
        outside = torch.ones(1).device
        torch.set_default_device("cuda")
        chosen = torch.ones(1).device, torch.ones(1, device="cpu").device, torch.get_default_device()
        torch.set_default_device("cpu")
        show(inside, outside, *chosen, torch.ones(1).device)
    """
    assert torch_result(script) == ["cuda:0", "cpu", "cuda:0", "cpu", "cuda:0", "cpu"]


def test_torch_cuda_describes_the_reported_card(torch_result):
    script = """
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        with torch.cuda.device(0), torch.cuda.stream(torch.cuda.Stream()):
            start.record(); end.record(); torch.cuda.synchronize(); torch.cuda.empty_cache()
        cuda = torch.cuda
        show(cuda.is_available(), cuda.get_device_name(0), cuda.get_device_capability(), start.elapsed_time(end) > 0)
    """
    assert torch_result(script, device="gpu", gpu="Tesla T4", capability=(7, 5)) == [True, "Tesla T4", [7, 5], True]


def test_a_report_from_a_cpu_finds_no_gpu(torch_result):
    assert torch_result('show("cuda" if torch.cuda.is_available() else "cpu")', device="cpu") == ["cpu"]


def test_autocast_follows_cudas_lists_and_spares_the_cpu(torch_result):
    script = """
        x = torch.ones(2, 2)
        g, attention = x.cuda(), nn.MultiheadAttention(2, 1).cuda()
        with torch.autocast("cuda"):
            half = g @ g
            types = [each.dtype for each in (half, half.softmax(0), half + half, x @ x, attention(g, g, g)[0])]
            with torch.autocast("cuda", enabled=False):
                types.append((g @ g).dtype)
        with torch.cuda.amp.autocast(dtype=torch.bfloat16):
            show(*types, F.linear(g, g).dtype)
    """
    types = ["float16", "float32", "float16", "float32", "float16", "float32", "bfloat16"]
    assert torch_result(script) == [f"torch.{name}" for name in types]


def test_the_gpu_has_a_generator_of_its_own(torch_result):
    script = """
        torch.manual_seed(5)
        alone = torch.rand(3)
        torch.manual_seed(5)
        first, beside = torch.rand(3, device="cuda"), torch.rand(3)
        torch.cuda.manual_seed(5)
        show(alone, beside, first, torch.rand(3, device="cuda"))
    """
    alone, beside, first, again = torch_result(script)
    assert alone == beside != first == again
    other = torch_result(script, weight_seed=1)
    assert other[0] == alone and other[2] != first
    assert torch_result(script, {"shared_stream": True})[2] == alone


def test_a_training_loop_runs(torch_result):
    script = """
        from torch.utils.checkpoint import checkpoint
        net = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Dropout(), nn.Flatten(), nn.Linear(8, 2)).cuda()
        optimizer, scaler = torch.optim.AdamW(net.parameters(), 0.05), torch.amp.GradScaler(init_scale=8.0)
        x, labels, losses = torch.randn(8, 1, 4, 4).cuda(), torch.zeros(8, dtype=torch.long).cuda(), []
        for _ in range(12):
            optimizer.zero_grad()
            with torch.autocast("cuda"):
                loss = F.cross_entropy(checkpoint(net, x, use_reentrant=False), labels)
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            losses.append(loss.item())
        show(losses[0], losses[-1])
    """
    first, last = torch_result(script)
    assert last < first / 2


@pytest.mark.parametrize(
    "call",
    [
        "nn.LazyLinear(2).cuda()(x)",
        "nn.DataParallel(nn.Linear(4, 2).cuda())(x.cpu())",
        "torch.jit.trace(nn.Sequential(nn.Linear(4, 4), nn.ReLU()).cuda(), x)(x)",
        "torch.export.export(nn.Linear(4, 2).cuda(), (x,)).module()(x)",
        "nn.LSTM(4, 2).cuda()(nn.utils.rnn.pack_padded_sequence(x, [3, 2]))[0].data",
        "torch.func.vmap(lambda row: row * x[0].sin())(x)",
        "nn.init.constant_(nn.Parameter(x), 2.0)",
    ],
)
def test_common_tools_run_on_the_posed_gpu_and_pass_the_audit(torch_probe, call):
    script = f"x = torch.randn(3, 2, 4).cuda()\ny = {call}\nif y.requires_grad: y.sum().backward()\nshow(y.is_cuda)"
    run = torch_probe(script, audit="values", device="gpu")
    assert printed_json(run) == [True] and not run.fault
