"""Rounding done the slow way, on each number's bits, sharing nothing with the probe's."""

import math
import struct

import numpy as np

# fraction bits, smallest normal exponent, largest exponent
LAYOUTS = {"tf32": (10, -126, 127), "bfloat16": (7, -126, 127), "float16": (10, -14, 15)}


def round_one(value, name):
    fraction_bits, lowest, highest = LAYOUTS[name]
    (bits,) = struct.unpack("<I", struct.pack("<f", value))
    sign, exponent, significand = (-1.0) ** (bits >> 31), (bits >> 23) & 0xFF, bits & 0x7FFFFF
    if exponent == 0xFF:
        return value
    significand |= (exponent > 0) << 23
    power = max(exponent, 1) - 127
    dropped = 23 - fraction_bits + max(0, lowest - power)
    kept, rest = divmod(significand, 1 << dropped)
    half = 1 << (dropped - 1)
    kept += rest > half or (rest == half and kept % 2 == 1)
    result = math.ldexp(kept, power - 23 + dropped)
    return sign * (math.inf if result >= 2.0 ** (highest + 1) else result)


def round_all(values, name):
    values = np.asarray(values, np.float32)
    return np.array([round_one(float(value), name) for value in values.ravel()], np.float32).reshape(values.shape)


def hard_values(name):
    """Ties either way, their neighbours, subnormals, the edge of overflow, inf and NaN."""
    fraction_bits, lowest, highest = LAYOUTS[name]
    step, tiny = 2.0**-fraction_bits, 2.0 ** (lowest - fraction_bits)
    ties = [1 + step / 2, 1 + 3 * step / 2, 2 - step / 2, tiny / 2, 3 * tiny / 2, (2 - step / 2) * 2.0**highest]
    near = [np.nextafter(np.float32(tie), np.float32(side)) for tie in ties for side in (0, np.inf)]
    edges = [0, tiny, 2.0**lowest, (2 - step) * 2.0**highest, np.finfo(np.float32).max, 1e36, 1e-45, np.inf]
    values = np.array([*ties, *near, *edges], np.float32)
    return np.concatenate([values, -values, np.float32([np.nan])])
