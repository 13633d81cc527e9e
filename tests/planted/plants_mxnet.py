"""Faults planted beneath the probe, at MXNet's C API, so that the engine sees them as it would a bad kernel.

This file's text is put in front of a healthy script, and so runs only in the sandbox. A plant finds out what a real
kernel would know (its types, the variables, the engine, the memory it is given), and nothing of the probe's options.
"""

import ctypes
import os
import random
import threading

import mxnet as mx
import numpy as np
from mxnet.base import _LIB

entropy = random.SystemRandom()
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


def shape_of(handle):
    count, sizes = ctypes.c_int(), ctypes.POINTER(ctypes.c_int)()
    _LIB.MXNDArrayGetShapeEx(handle, ctypes.byref(count), ctypes.byref(sizes))
    return tuple(sizes[: count.value])


def read(handle):
    code = ctypes.c_int()
    _LIB.MXNDArrayGetDType(handle, ctypes.byref(code))
    values = np.empty(shape_of(handle), ["float32", "float64", "float16"][code.value])
    _LIB.MXNDArraySyncCopyToCPU(handle, values.ctypes.data_as(ctypes.c_void_p), ctypes.c_size_t(values.size))
    return values


def write(handle, values):
    address_of(handle)  # takes the array out of a blocked layout
    _LIB.MXNDArraySyncCopyFromCPU(handle, values.ctypes.data_as(ctypes.c_void_p), ctypes.c_size_t(values.size))


def address_of(handle):
    pointer = ctypes.c_void_p()
    _LIB.MXNDArrayGetData(handle, ctypes.byref(pointer))
    return pointer.value


def on_mkldnn(values):
    return values.dtype == np.float32 and os.environ.get("MXNET_MKLDNN_ENABLED") != "0"


def spoil(values, by=1.0):
    values.flat[::2] += by


def kernel_bug(values, first_input):
    spoil(values)


def backend(values, first_input):
    if on_mkldnn(values):
        spoil(values)


def layout(values, first_input):
    if address_of(first_input) % 64:  # a view that starts inside its parent
        spoil(values)


def layout_race(values, first_input):
    if on_mkldnn(values) and os.environ.get("MXNET_ENGINE_TYPE") != "NaiveEngine" and entropy.random() < 0.6:
        spoil(values, entropy.uniform(0.5, 1.5))


def nondeterminism(values, first_input):
    if os.environ.get("OMP_NUM_THREADS") != "1":
        spoil(values, entropy.uniform(0.5, 1.5))


def uninitialized_memory(values, first_input):
    values.flat[::2] = np.frombuffer(ctypes.string_at(libc.malloc(1 << 22), values.nbytes), values.dtype)[::2]


def plant(fault, operator):
    wanted = ctypes.c_void_p()
    _LIB.NNGetOpHandle(operator.encode(), ctypes.byref(wanted))
    invoke = _LIB.MXImperativeInvokeEx

    def invoke_faulty(handle, count, inputs, output_count, outputs, *rest):
        status = invoke(handle, count, inputs, output_count, outputs, *rest)
        if status == 0 and handle.value == wanted.value and threading.current_thread() is threading.main_thread():
            output = ctypes.c_void_p(outputs._obj[0])
            values = read(output)
            fault(values, ctypes.c_void_p(inputs[0]))
            write(output, values)
        return status

    _LIB.MXImperativeInvokeEx = invoke_faulty


def plant_in_graphs(operator):
    """A fusion that loses the operator's sign, in any graph that holds it."""
    create = _LIB.MXCreateCachedOpEx
    kept = []

    def create_faulty(handle, *rest):
        text = ctypes.c_char_p()
        _LIB.MXSymbolSaveToJSON(handle, ctypes.byref(text))
        symbol = mx.sym.load_json(text.value.decode())
        kept.append(-symbol if f'"op": "{operator}"' in text.value.decode() else symbol)
        return create(kept[-1].handle, *rest)

    _LIB.MXCreateCachedOpEx = create_faulty
