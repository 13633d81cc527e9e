from tests.probe.torch.support import torch_probe, torch_result  # noqa: F401
