"""Measures which kernels and engine are in use, since MXNet ignores a switch that it does not know."""

from __future__ import annotations

import contextlib
import ctypes
import zlib
from typing import Any, Callable, Iterable

import mxnet as mx
import numpy as np

from .loading import announced
from .operators import unhooked


def _fingerprint(operator: Callable[..., Any], *shapes: tuple[int, ...], **attributes: Any) -> str:
    """Two kernels sum in different orders, so the last bits of a result tell them apart."""
    random = np.random.RandomState(0)
    inputs = [mx.nd.array(random.uniform(-1, 1, shape), ctx=mx.cpu()) for shape in shapes]
    return f"{zlib.crc32(operator(*inputs, **attributes).asnumpy().tobytes()):08x}"


def _threads() -> str:
    with contextlib.suppress(AttributeError):
        return str(mx.base._LIB.omp_get_max_threads())
    return str(ctypes.CDLL("libgomp.so.1").omp_get_max_threads())


def _bound_graph() -> str:
    convolution = mx.sym.Convolution(mx.sym.var("x"), kernel=(1, 1), num_filter=8)
    executor = mx.sym.Activation(convolution, act_type="relu").simple_bind(mx.cpu(), "null", x=(1, 8, 4, 4))
    return "fused" if "_sg_" in executor.debug_str() else "plain"


MEASURES: dict[str, Callable[[], str]] = {
    "engine": lambda: announced["engine"],
    "thread count": _threads,
    "convolution kernel": lambda: _fingerprint(
        mx.nd.Convolution, (1, 32, 8, 8), (32, 32, 3, 3), kernel=(3, 3), num_filter=32, no_bias=True
    ),
    "RNN kernel": lambda: _fingerprint(
        mx.nd.RNN, (4, 2, 32), (2112,), (1, 2, 32), state_size=32, num_layers=1, mode="rnn_tanh"
    ),
    "accumulator": lambda: _fingerprint(lambda values: values.astype("float16").norm(), (8192,)),
    "bound graph": _bound_graph,
}


def measure_state(names: Iterable[str]) -> dict[str, str]:
    state = {}
    with unhooked(), mx.autograd.pause():
        for name in set(names) & set(MEASURES):
            with contextlib.suppress(Exception):
                state[name] = MEASURES[name]()
    return state
