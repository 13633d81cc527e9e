"""Poses as a GPU: a tensor there is a CPU tensor whose memory is tagged with the device's name."""

from __future__ import annotations

import re
from typing import Any

import torch

from .kinds import FROM_DATA
from .operators import Op, Proceed, Tensor, map_values, tensors_in
from .tags import StorageTags, storage_of

POSED_TYPES = ("cuda", "mps", "xpu")
CPU = torch.device("cpu")
FIRST_GPU = torch.device("cuda", 0)
REPR_SUFFIX = re.compile(r"(,\s+(dtype|grad_fn|requires_grad)=.*)?\)$", re.DOTALL)


def posed_device(device: Any) -> Any:
    """With its index; None for a device that is really there."""
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    return torch.device(device.type, device.index or 0) if device.type in POSED_TYPES else None


class Placement:
    def __init__(self) -> None:
        self.tags = StorageTags()
        self.forced: Any = None  # where the running call puts what it makes, whatever its inputs are

    def device_of(self, value: Any) -> Any:
        """The posed device of any tensor in `value`; None if all are on the CPU."""
        return next(filter(None, map(self.tags.get, tensors_in(value))), None)

    def place(self, value: Any, device: Any) -> Any:
        for tensor in tensors_in(value):
            self.tags.set(tensor, device)
        return value

    def layer(self, op: Op, proceed: Proceed) -> Any:
        if op.name == "get":
            return self._attribute(op)
        special = getattr(self, f"_on_{op.name}", None)
        if special:
            return special(op, proceed)
        if op.kwargs.get("device") is not None and op.name not in ("_parse_to", "device"):
            return self._make(op, proceed)
        return proceed(op)

    def _attribute(self, op: Op) -> Any:
        name = getattr(op.function.__self__, "__name__", "")
        device = self.tags.get(op.args[0]) if name in ("device", "is_cpu", "is_cuda", "is_mps", "is_xpu") else None
        if device is None:
            return op.run()
        return device if name == "device" else name == f"is_{device.type}"

    def _make(self, op: Op, proceed: Proceed) -> Any:
        device = posed_device(op.kwargs["device"])
        on_cpu = Op(op.function, op.args, dict(op.kwargs, device=CPU)) if device else op
        if op.name in ("as_tensor", "asarray"):  # these may share the memory of their argument
            return self._moved(proceed(on_cpu), device)
        self.forced = device or CPU
        try:
            result = proceed(on_cpu)
        finally:
            self.forced = None
        return self.place(result, device) if op.name in FROM_DATA or device else result

    def _moved(self, tensor: Any, device: Any, source: Any = None) -> Any:
        """`tensor` on the device. It is a new copy of `source` already, if one is given and it differs."""
        origin = self.tags.get(tensor if source is None else source)
        if origin == device:
            return tensor
        shared = source is None or getattr(storage_of(tensor), "_cdata", 0) == getattr(storage_of(source), "_cdata", 0)
        if isinstance(tensor, torch.nn.parameter.UninitializedTensorMixin):  # it has nothing to copy yet
            return self.place(tensor, device)
        copy = self.place(tensor.clone() if shared else tensor, device)
        if copy.grad_fn is not None:
            copy.grad_fn.register_hook(lambda gradients, _: self._sent_back(gradients, origin))
        return copy

    def _sent_back(self, gradients: tuple[Any, ...], origin: Any) -> Any:
        # The backward pass runs under the function mode, which would answer `clone` and the tags for us.
        with torch._C.DisableTorchFunction():
            return map_values(tuple(gradients), lambda gradient: self.place(gradient.clone(), origin))

    def _on_cuda(self, op: Op, _: Proceed) -> Any:
        tensor, wanted = op.args[0], op.argument(1, "device")
        layout = op.kwargs.get("memory_format", torch.preserve_format)
        return self._moved(tensor.to(memory_format=layout), posed_device(op.name if wanted is None else wanted), tensor)

    _on_xpu = _on_cuda

    def _on_cpu(self, op: Op, proceed: Proceed) -> Any:
        return self._moved(proceed(op), None, op.args[0])

    def _on_to(self, op: Op, proceed: Proceed) -> Any:
        source = op.args[0]
        target = op.argument(1, "device", op.kwargs.get("other"))
        if isinstance(target, Tensor):
            device = self.tags.get(target)
        elif isinstance(target, (str, int, torch.device)):
            device = posed_device(target)
            op = op.with_argument(1, "device", CPU) if device else op
        else:
            return proceed(op)
        return self._moved(proceed(op), device, source)

    def _on_type_as(self, op: Op, proceed: Proceed) -> Any:
        return self._moved(proceed(op), self.tags.get(op.argument(1, "other")), op.args[0])

    def _on_type(self, op: Op, proceed: Proceed) -> Any:
        source, wanted = op.args[0], op.argument(1, "dtype")
        if wanted is None:
            device = self.tags.get(source)
            return op.run().replace("torch.", f"torch.{device.type}." if device else "torch.")
        if isinstance(wanted, torch.dtype):
            return proceed(op)
        name = wanted if isinstance(wanted, str) else f"{wanted.__module__}.{wanted.__name__}"
        result = proceed(op.with_argument(1, "dtype", name.replace(".cuda.", ".")))
        return self._moved(result, FIRST_GPU if ".cuda." in name else None, source)

    def _on_deepcopy(self, op: Op, proceed: Proceed) -> Any:
        return self.place(proceed(op), self.tags.get(op.args[0]))

    def _on_new_tensor(self, op: Op, proceed: Proceed) -> Any:
        return self._on_deepcopy(op, proceed) if op.kwargs.get("device") is None else self._make(op, proceed)

    _on_new = _on_new_tensor

    def _on__pack_padded_sequence(self, op: Op, proceed: Proceed) -> Any:
        values, lengths = proceed(op)
        return values, self.place(lengths, None)  # a GPU leaves these on the CPU

    _on__pad_packed_sequence = _on__pack_padded_sequence

    def _on_get_device(self, op: Op, _: Proceed) -> int:
        return int(getattr(self.tags.get(op.args[0]), "index", -1))

    def _on_pin_memory(self, op: Op, _: Proceed) -> Any:
        return op.args[0]

    def _on_record_stream(self, op: Op, _: Proceed) -> None:
        return None

    def _on_repr(self, op: Op, _: Proceed) -> str:
        device, text = self.tags.get(op.args[0]), str(op.run())
        return REPR_SUFFIX.sub(rf", device='{device}'\g<0>", text, count=1) if device else text
