"""How a script differentiates, and how to do the same to one operator."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import torch

from ...audit.derivatives import FORWARD, REVERSE, Calculus
from .operators import active_transforms, from_numpy, is_transformed, tensors_in

MODES = {"Jvp": FORWARD, "Grad": REVERSE}
MAX_NODES_SEARCHED = 10_000
ORDER = "reprobot order"
_functorch = torch._C._functorch


def active_modes() -> tuple[str, ...]:
    """The ways in which `torch.func` or a dual level is differentiating right now, innermost first."""
    dual = (FORWARD,) if torch.autograd.forward_ad._current_level >= 0 else ()
    return tuple(MODES[name] for name in reversed(active_transforms()) if name in MODES) or dual


def is_differentiated(tensor: Any) -> bool:
    if active_transforms():
        return is_transformed(tensor)
    try:
        return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    except RuntimeError:  # inside a derivative's own formula
        return False


def unwrapped(tensor: Any) -> Any:
    """The plain tensor inside the transforms; of a batch, its first member. Call it with `torch.func` disabled."""
    if not is_transformed(tensor):
        return tensor
    inner = unwrapped(_functorch.get_unwrapped(tensor))
    return inner.select(_functorch.maybe_get_bdim(tensor), 0) if _functorch.is_batchedtensor(tensor) else inner


def order_of(outputs: Any) -> int:
    """How many derivatives were taken on the way to these tensors."""
    nodes, seen, order = [each.grad_fn for each in tensors_in(outputs)], {None}, 0
    while nodes and len(seen) < MAX_NODES_SEARCHED:
        node = nodes.pop()
        if node not in seen:
            seen.add(node)
            order = max(order, node.metadata.get(ORDER, 0))
            nodes += [each for each, _ in node.next_functions]
    return order


def mark_order(derivatives: Any, order: int) -> None:
    for each in tensors_in(derivatives):
        if each.grad_fn is not None:
            each.grad_fn.metadata[ORDER] = order


def _gradients(function: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    return torch.func.grad(function, argnums=tuple(range(len(inputs))))(*inputs)


CALCULUS = Calculus(
    tensor=lambda values: from_numpy(values, torch.float64),
    tangent=lambda function, inputs, direction: torch.func.jvp(function, tuple(inputs), tuple(direction))[1],
    gradients=_gradients,
)
