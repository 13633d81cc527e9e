"""Faults planted beneath the probe, as CPU kernels in PyTorch's dispatcher.

This file's text is put in front of a healthy script, and so runs only in the sandbox. A plant finds out what a real
kernel would know (its types, strides and threads, the memory it is given), and nothing of the probe's options.
"""

import random
import warnings

import torch

entropy = random.SystemRandom()


def spoil(values, by=1.0):
    values.flat[::2] += by


def kernel_bug(values, first_input):
    spoil(values)


def backend(values, first_input):
    if values.dtype == "float32" and torch.backends.cpu.get_cpu_capability() != "DEFAULT":
        spoil(values)


def layout(values, first_input):
    if not first_input.is_contiguous():
        spoil(values)


def nondeterminism(values, first_input):
    if not torch.are_deterministic_algorithms_enabled():
        spoil(values, entropy.uniform(0.5, 1.5))


def uninitialized_memory(values, first_input):
    values.flat[::2] = torch.empty(1 << 20, dtype=first_input.dtype).numpy()[: values.size : 2]


def plant(fault, operator):
    def faulty(first, *rest):
        result = getattr(torch.ops.aten, operator).out(first, *rest, out=first.new_empty(0))
        fault(result.numpy(), first)
        return result

    torch.planted = torch.library.Library("aten", "IMPL")  # its kernels last as long as it does
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.planted.impl(operator, faulty, "CPU")


def plant_in_graphs(operator):
    """A compiler that loses the operator's sign."""

    @torch._dynamo.register_backend
    def fuser(module, _):
        for node in module.graph.nodes:
            if getattr(node.target, "__name__", "") == operator:
                with module.graph.inserting_after(node):
                    negated = module.graph.call_function(torch.neg)
                node.replace_all_uses_with(negated)
                negated.args = (node,)
        module.recompile()
        return module.forward
