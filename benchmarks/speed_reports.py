"""The reports that the speed benchmarks triage. Their scripts are the project's own, so they may run unconfined."""

from dataclasses import dataclass

RELEASES = {"mxnet": "mxnet 1.9.1", "torch": "torch 2.13.0"}
DEVICES = {"mxnet": ("mx.cpu()", "mx.gpu(0)"), "torch": ("'cpu'", "'cuda'")}
IMPORTS = {"mxnet": "import mxnet as mx\nimport numpy as np\n", "torch": "import torch\nfrom torch import nn\n"}


@dataclass(frozen=True)
class Sample:
    name: str
    framework: str
    cause: str
    body: str  # GPU stands for the reporter's card
    pasted: str = ""
    convolutional: bool = False

    def script(self, on_gpu: bool) -> str:
        return IMPORTS[self.framework] + self.body.replace("GPU", DEVICES[self.framework][on_gpu])

    @property
    def report(self) -> str:
        pasted = f"```\n{self.pasted}\n```\n" if self.pasted else ""
        card = ", NVIDIA A100" if "GPU" in self.body else ""
        return (
            f"# The result is wrong\n\n```python\n{self.script(True)}```\n{pasted}\n{RELEASES[self.framework]}{card}\n"
        )


MXNET_PRODUCT = """\
x = np.random.RandomState(0).rand(8, 4096).astype('float32')
got = mx.nd.dot(mx.nd.array(x), mx.nd.array(x.T)).asnumpy()
np.testing.assert_allclose(got, x.astype('float64') @ x.T, rtol=0, atol=1e-9)
"""
MXNET_SOFTPLUS = "print(mx.nd.log(1 + mx.nd.exp(mx.nd.array([1, 95]))).asnumpy())\n"
MXNET_DENSE = """\
x, w = mx.nd.random.normal(shape=(32, 256)), mx.nd.random.normal(shape=(64, 256))
def dense(ctx):
    return mx.nd.FullyConnected(x.as_in_context(ctx), w.as_in_context(ctx), num_hidden=64, no_bias=True).asnumpy()
print('max diff', np.abs(dense(mx.cpu()) - dense(GPU)).max())
"""
MXNET_RESNET = """\
net = mx.gluon.model_zoo.vision.resnet18_v1()
net.initialize(mx.init.Xavier(magnitude=6))
x = mx.nd.random.uniform(shape=(1, 3, 224, 224))
want = net(x).asnumpy()
net.collect_params().reset_ctx(GPU)
got = net(x.as_in_context(GPU)).asnumpy()
print('relative diff', np.abs(got - want).max() / np.abs(want).max())
"""
TORCH_PRODUCT = """\
torch.manual_seed(0)
x = torch.rand(8, 4096)
torch.testing.assert_close((x @ x.T).double(), x.double() @ x.double().T, rtol=0, atol=1e-9)
"""
TORCH_SQUARES = "print(torch.tensor([3.0, 400.0]).half().square().sqrt())\n"
TORCH_DENSE = """\
torch.set_float32_matmul_precision('high')
x, w = torch.randn(32, 256), torch.randn(256, 64)
print('max diff', ((x.to(GPU) @ w.to(GPU)).cpu() - x @ w).abs().max().item())
"""
TORCH_CONVNET = """\
widths = [3, 64, 64, 128, 128, 256, 256, 512, 512]
layers = [(nn.Conv2d(a, b, 3, 1 + (a != b), 1), nn.BatchNorm2d(b), nn.ReLU()) for a, b in zip(widths, widths[1:])]
net, x = nn.Sequential(*sum(layers, ())), torch.rand(2, 3, 224, 224)
with torch.no_grad():
    want = net(x)
    got = net.to(GPU)(x.to(GPU)).cpu()
print('relative diff', ((got - want).abs().max() / want.abs().max()).item())
"""
SAMPLES = [
    Sample("product", "mxnet", "rounding", MXNET_PRODUCT),
    Sample("softplus", "mxnet", "overflow", MXNET_SOFTPLUS, "[1.3132616       inf]"),
    Sample("dense layer", "mxnet", "tf32", MXNET_DENSE, "max diff 0.0172"),
    Sample("ResNet-18", "mxnet", "tf32", MXNET_RESNET, "relative diff 0.00061", convolutional=True),
    Sample("product", "torch", "rounding", TORCH_PRODUCT),
    Sample("squares", "torch", "overflow", TORCH_SQUARES, "tensor([3., inf], dtype=torch.float16)"),
    Sample("dense layer", "torch", "tf32", TORCH_DENSE, "max diff 0.0172"),
    Sample("8-layer network", "torch", "tf32", TORCH_CONVNET, "relative diff 0.002", convolutional=True),
]
