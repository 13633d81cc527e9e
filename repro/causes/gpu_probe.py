"""Reads the output of the probe that a reporter ran on their own GPU.

The probe multiplies 1 + 3/4096, 1 + 1/512 and 2^17 by an identity matrix. The first survives only in float32, the
second is lost in bfloat16, and the third does not fit in float16.
"""

import math
import re
from collections.abc import Iterable

LINE = re.compile(r"repro-probe (\w{1,40})((?: +(?:[-+]?[\d.]+(?:e[-+]?\d+)?|-?inf|nan)){3})")
TOLERANCE = 1e-5


def probed_formats(text: str) -> dict[str, str]:
    """The format of GEMM inputs, by operator."""
    formats = {}
    for operator, numbers in LINE.findall(text):
        try:
            fine, coarse, large = map(float, numbers.split())
        except ValueError:
            continue
        if not math.isfinite(large) or large == 65504:
            formats[operator] = "float16"
        elif large == 2**17 and coarse == 1:
            formats[operator] = "bfloat16"
        elif large == 2**17 and abs(coarse - (1 + 1 / 512)) < TOLERANCE:
            formats[operator] = "float32" if abs(fine - (1 + 3 / 4096)) < TOLERANCE else "tf32"
    return formats


def formats_for(operators: Iterable[str], text: str) -> set[str]:
    """Convolutions and matrix products have a library each. Where both were probed, only their own line counts."""
    kinds, probed = set(map(_is_convolution, operators)), probed_formats(text)
    return {name for operator, name in probed.items() if _is_convolution(operator) in kinds} or set(probed.values())


def _is_convolution(operator: str) -> bool:
    return "conv" in operator.lower()
