"""Compares the outputs that the reporter pasted."""

import math
from collections.abc import Iterator, Sequence

from repro.intake.report import Report
from repro.reading.figures import Output, Pair, outputs_of, pairs_of
from repro.reading.setting import Setting
from repro.reading.signs import FAIR, STRONG, WEAK, Sign
from repro.verdict import CauseId

# Gaps, relative to the largest reference value.
FLOAT32_ROUNDING = 2e-6  # some tens of units in the last place
TEN_BIT_INPUTS = (2e-5, 3e-3)  # products of inputs with a 10-bit mantissa: TF32 or float16
HALF_ROUNDING = {"float16": 2e-3, "bfloat16": 1.6e-2}  # two units in the last place
SAME_ROW = 1e-3

FLOAT16_MAX = 65504
# Stale bytes read as float32 have any exponent, and computed results seldom do.
ORDINARY = (1e-25, 1e20)
MIN_PERMUTED_VALUES = 4
MAX_ROWS = 200

Row = tuple[float, ...]


def output_signs(report: Report, setting: Setting) -> Iterator[Sign]:
    outputs = outputs_of(report.claims)
    pairs = pairs_of(outputs)
    alike = [pair for pair in pairs if len(pair.reference.values) == len(pair.suspect.values)]
    unlike = [pair for pair in pairs if pair not in alike]
    if unlike:
        yield from _extra_rows(unlike[0])
    # Only the worst is the complaint: reporters also paste pairs that agree, for contrast.
    if alike:
        yield from _same_shape(max(alike, key=lambda pair: _gap(pair.reference.values, pair.suspect.values)), setting)
    yield from _stale_bytes(outputs)


def _extra_rows(pair: Pair) -> Iterator[Sign]:
    """A buffer of fixed size, filled only in part, shows as right rows among rows that cannot be."""
    reference, rows = pair.reference.rows[:MAX_ROWS], pair.suspect.rows[:MAX_ROWS]
    gaps = [min(_gap(expected, row) for expected in reference) for row in rows]
    agreeing = [number for number, gap in enumerate(gaps, 1) if gap <= SAME_ROW]
    if not agreeing:
        return
    reference_name, name = pair.names
    worst = max(gaps[number - 1] for number in agreeing)
    precision = f"to {worst:.0e} (relative)" if worst else "exactly"
    agreement = f"Of the {len(rows)} rows in {name}, {_rows(agreeing)} found in {reference_name}, {precision}"
    others = {number: row for number, row in enumerate(rows, 1) if number not in agreeing}
    reasons = {number: reason for number, row in others.items() if (reason := _impossible(row, reference))}
    if len(agreeing) < len(reference) or 2 * len(reasons) <= len(others):
        yield Sign(f"{agreement}.")
        return
    yield Sign(f"{agreement}, so the arithmetic is sound.", CauseId.UNINITIALIZED_MEMORY, WEAK)
    sentence = f"{_rows(list(reasons)).capitalize()} extra and impossible: {next(iter(reasons.values()))}."
    yield Sign(f"{sentence} Rows that were never written look like this.", CauseId.UNINITIALIZED_MEMORY, FAIR)


def _impossible(row: Row, reference: Sequence[Row]) -> str | None:
    for column, (value, known) in enumerate(zip(row, zip(*reference, strict=True), strict=True), 1):
        if _is_wild(value) and not any(map(_is_wild, known)):
            return f"column {column} holds {value:.4g}"
        if all(each.is_integer() for each in known) and not value.is_integer():
            return f"column {column} holds {value:.4g} where the right rows have whole numbers"
        if all(0 < each < 1 for each in known) and not -0.5 <= value <= 1.5:  # boxes may overhang a little
            return f"column {column} holds {value:.4g} where the right rows lie between 0 and 1"
    return None


def _same_shape(pair: Pair, setting: Setting) -> Iterator[Sign]:
    expected, got = pair.reference.values, pair.suspect.values
    reference_name, name = pair.names
    if not all(map(math.isfinite, expected)):
        return
    if not all(map(math.isfinite, got)):
        yield _not_finite(pair, setting)
    elif any(map(_is_wild, got)) and not any(map(_is_wild, expected)):
        sentence = f"{name} holds {next(filter(_is_wild, got)):.4g} where {reference_name} is ordinary."
        yield Sign(_recased(sentence), CauseId.UNINITIALIZED_MEMORY, FAIR if sum(map(_is_wild, got)) > 1 else WEAK)
    elif got != expected and len(set(got)) >= MIN_PERMUTED_VALUES and sorted(got) == sorted(expected):
        # Whole numbers in another order are usually indices, and ties may come in any order.
        weight = WEAK if all(value.is_integer() for value in got) else FAIR
        yield Sign(_recased(f"{name} holds the values of {reference_name} in another order."), CauseId.LAYOUT, weight)
    else:
        yield from _size_of_gap(pair, setting)


def _not_finite(pair: Pair, setting: Setting) -> Sign:
    lost = [
        (want, got)
        for want, got in zip(pair.reference.values, pair.suspect.values, strict=True)
        if not math.isfinite(got)
    ]
    want, got = max(lost, key=lambda values: abs(values[0]))
    reference_name, name = pair.names
    sentence = _recased(f"{name} has {got} where {reference_name} has {want:.6g}")
    if setting.float16 and abs(want) > FLOAT16_MAX:
        return Sign(f"{sentence}, beyond float16's largest value, {FLOAT16_MAX}.", CauseId.OVERFLOW, STRONG)
    if setting.float16 or math.isinf(got):
        return Sign(f"{sentence}.", CauseId.OVERFLOW, FAIR if setting.float16 and math.isinf(got) else WEAK)
    return Sign(f"{sentence}.")


def _size_of_gap(pair: Pair, setting: Setting) -> Iterator[Sign]:
    expected, got = pair.reference.values, pair.suspect.values
    reference_name, name = pair.names
    scale, gap = max(map(abs, expected)), _gap(expected, got)
    # "About 0.3" against 0.30001 is no measurement; two pastes of the same kind are.
    coarser = max(pair.reference.resolution, pair.suspect.resolution)
    if not scale or not gap or (gap * scale < coarser and pair.reference.resolution != pair.suspect.resolution):
        return
    sentence = _recased(f"{name} differs from {reference_name} by {gap:.1e} of the largest value")
    half = "bfloat16" if setting.bfloat16 else "float16"
    if all(value.is_integer() for value in (*expected, *got)):
        yield Sign(f"{sentence}.")
    elif setting.half and gap <= HALF_ROUNDING[half]:
        yield Sign(f"{sentence}, the size of {half} rounding.", CauseId.ROUNDING, FAIR)
    elif gap <= FLOAT32_ROUNDING:
        yield Sign(f"{sentence}, the size of float32 rounding.", CauseId.ROUNDING, WEAK if setting.float64 else FAIR)
    elif TEN_BIT_INPUTS[0] <= gap <= TEN_BIT_INPUTS[1] and setting.accelerated and setting.multiplies:
        cause = CauseId.GEMM_MODE if setting.tf32 is False else CauseId.TF32
        yield Sign(f"{sentence}, the size of products with a 10-bit mantissa.", cause, WEAK)
    else:
        yield Sign(f"{sentence}{_wrong_rows(pair)}.")


def _wrong_rows(pair: Pair) -> str:
    expected, got = pair.reference.rows, pair.suspect.rows
    if len(got) < 2 or list(map(len, expected)) != list(map(len, got)):
        return ""
    agreeing = [number for number, rows in enumerate(zip(expected, got, strict=True), 1) if _gap(*rows) <= SAME_ROW]
    return f", though {_rows(agreeing)} the same to {SAME_ROW:.0e}" if agreeing else ""


def _stale_bytes(outputs: Sequence[Output]) -> Iterator[Sign]:
    """Needs no reference: one array with values at both ends of the range."""
    for output in outputs:
        wild = [abs(value) for value in output.values if _is_wild(value)]
        if wild and min(wild) < 1 < max(wild) and output.claim.role == "got":
            sentence = (
                f"One output holds both {min(wild):.1e} and {max(wild):.1e}, as stale bytes do when read as floats."
            )
            yield Sign(sentence, CauseId.UNINITIALIZED_MEMORY, FAIR)
            return


def _gap(expected: Sequence[float], got: Sequence[float]) -> float:
    differences = [abs(want - value) for want, value in zip(expected, got, strict=True)]
    if not all(map(math.isfinite, differences)):
        return math.inf
    return max(differences) / (max(map(abs, expected)) or 1)


def _is_wild(value: float) -> bool:
    return math.isfinite(value) and value != 0 and not ORDINARY[0] <= abs(value) <= ORDINARY[1]


def _rows(numbers: Sequence[int]) -> str:
    if len(numbers) == 1:
        return f"row {numbers[0]} is"
    if len(numbers) == 2:
        return f"rows {numbers[0]} and {numbers[1]} are"
    if numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"rows {numbers[0]} to {numbers[-1]} are"
    return f"{len(numbers)} rows are"


def _recased(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]
