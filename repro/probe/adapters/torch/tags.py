"""Facts about a tensor's memory, which its views share and which last as long as it does."""

from __future__ import annotations

from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from .operators import is_transformed

FIRST_SWEEP = 4096
_untyped_storage = getattr(torch._C._TensorBase, "untyped_storage", None) or torch._C._TensorBase._storage


def storage_of(tensor: Any) -> Any:
    while is_transformed(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    try:
        if tensor.layout != torch.strided:
            tensor = tensor._values() if tensor.is_sparse else tensor.detach().values()
        with torch._C.DisableTorchFunction():  # a lazy module's parameter refuses the question
            return _untyped_storage(tensor)
    except (RuntimeError, NotImplementedError):  # an opaque tensor
        return None


class StorageTags:
    """A weak reference keeps the address of a dead storage from being used again."""

    def __init__(self) -> None:
        self._tags: dict[int, tuple[Any, Any]] = {}
        self._sweep_at = FIRST_SWEEP

    def get(self, tensor: Any) -> Any:
        return self.of_storage(storage_of(tensor)) if self._tags else None

    def set(self, tensor: Any, tag: Any) -> None:
        self.set_storage(storage_of(tensor), tag)

    def of_storage(self, storage: Any) -> Any:
        return None if storage is None else self._tags.get(storage._cdata, (None, None))[1]

    def set_storage(self, storage: Any, tag: Any) -> None:
        if storage is None:
            return
        if tag is None:
            self._tags.pop(storage._cdata, None)
            return
        self._tags[storage._cdata] = (StorageWeakRef(storage), tag)
        if len(self._tags) > self._sweep_at:
            self._tags = {key: held for key, held in self._tags.items() if not held[0].expired()}
            self._sweep_at = max(FIRST_SWEEP, 2 * len(self._tags))
