"""How figures are written for people."""

import math
import re


def figure(value: float) -> str:
    """Two significant digits, as in 6.4e-5, 0.15 or 270."""
    if not math.isfinite(value) or value == 0:
        return "NaN or inf" if value else "0"
    if 0.01 <= abs(value) < 1e5:
        return f"{value:.0f}" if abs(value) >= 10 else f"{value:.2g}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.1e}")


def rounded_up(value: float) -> float:
    """To one significant digit, for a tolerance."""
    if not 0 < value < math.inf:
        return value
    unit = 10.0 ** math.floor(math.log10(value))
    return math.ceil(value / unit) * unit


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}{'es' if noun.endswith(('s', 'ch')) else 's'}"
