"""The posed GPU's kernels: results stay on the device, and the cell's arithmetic applies to them."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ...context import Context
from ...formats import other_neighbour
from . import flags, gemms
from .device import CPU, Placement
from .generators import GpuGenerator
from .kinds import ATTENTION, RNNS
from .modes import Modes
from .operators import HALF_TYPES, Op, Proceed, map_values, tensors_in

KEYS = torch._C.DispatchKey
SCANS = {"cumsum": torch.add, "cumprod": torch.mul}
SUMS = ("sum", "mean", "nansum", "dot", "vdot", "mv", "mm", "prod", "linalg_vector_norm", "norm", "var", "std")
REVERSIBLE = (*SCANS, *SUMS, "bmm", "addmm", "baddbmm", "_softmax", "_log_softmax", "logsumexp")
OPENED_KERNELS = ("_euclidean_dist", "_trilinear")


class Kernel(NamedTuple):
    name: str
    fresh: bool  # its results are new memory, not views or inputs that it wrote to
    random: bool
    composite: bool


@functools.lru_cache(maxsize=None)
def describe(kernel: Any) -> Kernel:
    schema = kernel._schema
    full_name = schema.name + (f".{schema.overload_name}" if schema.overload_name else "")

    def has(key: str) -> bool:
        with contextlib.suppress(RuntimeError):  # not one of the dispatcher's operators
            return bool(torch._C._dispatch_has_kernel_for_dispatch_key(full_name, getattr(KEYS, key)))
        return False

    name = schema.name.split("::")[-1]
    return Kernel(
        name,
        fresh=not any(each.alias_info for each in schema.returns),
        random=torch.Tag.nondeterministic_seeded in kernel.tags and name not in gemms.FUSED,
        composite=has("CompositeImplicitAutograd") and not has("CPU"),
    )


class Site:
    """The script's call on whose behalf kernels run, in its forward or its backward pass."""

    def __init__(self, operator: str, selected: bool) -> None:
        self.operator = operator
        self.selected = selected
        self.ran_gemm = False


def _scanned(combine: Any, values: Any, axis: int) -> Any:
    """A CPU keeps its running total in a wider type, and so is correctly rounded already. A GPU does not."""
    values, length, step = values.clone(), values.shape[axis], 1
    while step < length:
        later = values.narrow(axis, step, length - step)
        later.copy_(combine(later, values.narrow(axis, 0, length - step)))
        step *= 2
    return values


def _reversed(values: Any) -> Any:
    return values.flip(tuple(range(values.dim())))


class Kernels(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping imports the compiler, which takes seconds in every run

    def __init__(self, context: Context, modes: Modes, placement: Placement, generator: GpuGenerator) -> None:
        super().__init__()
        self._context = context
        self._modes = modes
        self._placement = placement
        self._generator = generator
        self._gemm: dict[str, Any] = context.options.get("gemm", {})
        self._exact = bool(context.options.get("exact_gpu"))
        self._idle = self.site = Site("backward", not {"line", "operator"} & set(context.options))
        self.in_backward = False

    def layer(self, op: Op, proceed: Proceed) -> Any:
        if not op.computes:
            return proceed(op)
        emulating = bool(self._gemm or self._exact)
        site = Site(op.name, emulating and self._context.selects(op.name))
        earlier = {tensor.grad_fn for tensor in op.tensors} if emulating else set()
        outer, self.site = self.site, site
        try:
            with self._plain_form(op):
                result = proceed(op)
        finally:
            self.site = outer
        if site.ran_gemm and self._context.traces:
            self._context.saw(op.name, (), gemm=True, posed=True)
        if emulating:
            self._own_backward_pass(site, result, earlier)
        return result

    def _plain_form(self, op: Op) -> Any:
        """Fused CPU kernels hide their GEMMs. And a script may allow attention only kernels that a CPU lacks."""
        if op.name == ATTENTION and self._placement.device_of(op.tensors):
            return flags.math_attention(only=bool(self._gemm.get("inputs")))
        if op.name in RNNS and self._placement.device_of(op.tensors):
            half = op.tensors[0].dtype in HALF_TYPES
            return flags.without_mkldnn() if self._gemm or self._exact or half else contextlib.nullcontext()
        return contextlib.nullcontext()

    def _own_backward_pass(self, site: Site, result: Any, earlier: set[Any]) -> None:
        """Every autograd node that the call made will name the call when it runs."""
        nodes, seen = [tensor.grad_fn for tensor in tensors_in(result)], {None, *earlier}
        while nodes:
            node = nodes.pop()
            if node not in seen and node.next_functions:
                seen.add(node)
                node.register_prehook(lambda _: setattr(self, "site", site))
                node.register_hook(lambda *_: setattr(self, "site", self._idle))
                nodes += [each for each, _ in node.next_functions]

    def __torch_dispatch__(self, kernel: Any, _: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        with self._modes.unhooked():
            return self._dispatch(kernel, describe(kernel), args, kwargs or {})

    def _dispatch(self, kernel: Any, about: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        forced = self._placement.forced
        device = self._placement.device_of((args, kwargs)) if forced is None else forced if forced != CPU else None
        if device is not None and about.composite:  # under inference_mode, where autograd has not opened it
            with self:
                return kernel.decompose(*args, **kwargs)
        if about.random and kwargs.get("generator") is None:
            what = str([getattr(each, "shape", each) for each in args])
            self._generator.note_draw(self.site.operator, what, posed=device is not None)
        if device is None:
            return kernel(*args, **kwargs)
        with self._generator.drawing() if about.random else contextlib.nullcontext():
            result = self._compute(kernel, about, args, kwargs)
        return self._placement.place(result, device) if about.fresh else result

    def _compute(self, kernel: Any, about: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tensors = list(tensors_in((args, kwargs)))
        types = {tensor.dtype for tensor in tensors if tensor.dtype.is_floating_point}
        if len(types) != 1 or any(tensor.layout != torch.strided or tensor.is_nested for tensor in tensors):
            return kernel(*args, **kwargs)
        dtype = types.pop()
        if about.name in gemms.FACTORS or about.name in gemms.FUSED:
            result = self._narrow_gemm(kernel, about, dtype, args, kwargs)
            if result is not None:
                return result
        arithmetic = about.fresh and not about.random and kwargs.get("dtype") is None
        # Float64 has no wider type to be rounded from, but a script's own can be summed in another order.
        has_order = about.name in REVERSIBLE and "widen" not in self._context.options
        can_differ = dtype != torch.float64 or has_order
        if arithmetic and self._exact and self.site.selected and can_differ and self._is_a_call():
            with contextlib.suppress(RuntimeError):
                return self._exactly(kernel, about, dtype, args, kwargs)
            self._context.missed(self.site.operator)
        return self._natively(kernel, about, dtype, args, kwargs)

    def _is_a_call(self) -> bool:
        return self.site is not self._idle

    def _natively(self, kernel: Any, about: Kernel, dtype: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if dtype not in HALF_TYPES or not about.fresh:
            # Some CPUs would honour a lowered matmul precision themselves, with bfloat16.
            plain = about.name in gemms.FACTORS and "convolution" not in about.name
            with flags.without_mkldnn() if plain else contextlib.nullcontext():
                return kernel(*args, **kwargs)
        # A GPU adds half-precision products in float32. Most CPUs have only a very slow kernel for them, or none.
        if about.name not in gemms.FACTORS:
            try:
                return kernel(*args, **kwargs)
            except RuntimeError as error:
                if "not implemented for" not in str(error) or "linalg" in about.name:
                    raise
        return gemms.through(torch.float32, dtype, kernel, args, kwargs)

    def _exactly(self, kernel: Any, about: Kernel, dtype: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Correctly rounded, which is as far from the CPU's order of summation as any other order is."""
        # A kernel with several results may keep its statistics in another type, and may update its inputs.
        if len(kernel._schema.returns) > 1 and "convolution" not in about.name:
            exact = gemms.through(torch.float64, dtype, kernel, args, kwargs)
            result = self._natively(kernel, about, dtype, args, kwargs)
            if "svd" not in about.name and "linalg" not in about.name and result[0] is not None:
                result[0].copy_(exact[0])
        elif about.name in SCANS and args[0].dim():
            in_order = dtype == torch.float64 and (args[1] + 1) % args[0].dim()  # a GPU's tree is for the last axis
            result = kernel(*args, **kwargs) if in_order else _scanned(SCANS[about.name], args[0], args[1])
        elif dtype == torch.float64:
            result = _reversed(kernel(*map_values(args, _reversed), **kwargs))
        elif self._context.options.get("other_way") and dtype == torch.float32 and about.name in SUMS:
            exact = kernel(*map_values(args, lambda each: each.double()), **kwargs)
            result = torch.from_numpy(other_neighbour(exact.numpy(), "float32"))
            self._context.acted("other_way", self.site.operator)
        else:
            result = gemms.through(
                torch.float32 if dtype in HALF_TYPES and about.name in gemms.FACTORS else torch.float64,
                dtype,
                kernel,
                args,
                kwargs,
            )
        self._context.acted("exact_gpu", self.site.operator)
        return result

    def _narrow_gemm(self, kernel: Any, about: Kernel, dtype: Any, args: tuple[Any, ...], kwargs: Any) -> Any:
        """The result in the cell's GEMM mode; None where that mode, or the script's flags, leave the kernel alone."""
        self.site.ran_gemm = True
        allowed = self._allowed_modes(about.name, str(dtype)[len("torch.") :], args)
        self._context.features.update(allowed.values())
        mode = "inputs" if "inputs" in self._gemm else "parts" if "parts" in self._gemm else "accumulate"
        skipped_pass = "forward" if self.in_backward else "backward"
        wanted = mode in allowed and str(dtype) == f"torch.{self._gemm.get('data')}" and self.site.selected
        if not wanted or self._gemm.get("passes") == skipped_pass:
            return None
        if about.name in OPENED_KERNELS and hasattr(kernel, "_op_dk"):
            with self:
                return kernel._op_dk(
                    KEYS.CompositeExplicitAutogradNonFunctional
                    if about.name == "_trilinear"
                    else KEYS.CompositeExplicitAutograd,
                    *args,
                    **kwargs,
                )
        if about.name in gemms.FUSED:
            self._context.missed(self.site.operator)
            return None
        self._context.acted("gemm", self.site.operator)
        if mode == "inputs":
            with flags.without_mkldnn() if "convolution" not in about.name else contextlib.nullcontext():
                return gemms.with_rounded_factors(kernel, about.name, args, kwargs, self._gemm["inputs"])
        return gemms.summed_narrowly(about.name, args, kwargs, self._gemm.get("parts"))

    def _allowed_modes(self, name: str, dtype: str, args: tuple[Any, ...]) -> dict[str, str]:
        """Each with the feature that tells the host that it is worth a cell."""
        kind = "conv" if "convolution" in name else "rnn" if self.site.operator in RNNS else "matmul"
        if dtype == "float32":
            return {"inputs": f"tf32 {kind}"} if flags.allows_tf32(kind) and not gemms.is_depthwise(name, args) else {}
        modes = {}
        if dtype in ("float16", "bfloat16") and name in gemms.SUMMED_IN_PARTS and self.site.operator != ATTENTION:
            if flags.allows_narrow_accumulator(dtype):
                modes["accumulate"] = f"{dtype} accumulator"
            elif flags.allows_narrow_reduction(dtype) and gemms.sum_length(name, args) >= gemms.SHORTEST_SPLIT_SUM:
                modes["parts"] = f"{dtype} reduction"
        return modes
