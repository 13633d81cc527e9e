"""Reads pasted exceptions and failed comparisons."""

import re
from collections.abc import Iterator

from repro.reading.signs import FAIR, STRONG, Sign, code
from repro.verdict import CauseId

MESSAGE_CHARACTERS = 400
MAX_MESSAGES = 50
ROUNDING_RELATIVE = 1e-5

_TYPE = (
    r"(?:\w{1,10}(?:\.|::)){0,2}(?:b?float\d*|half|double|u?int\d+|[bf]f?p?(?:16|32|64)|long|char|byte|bool|complex\w*)"
)
_TENSOR = rf"\(?(?:tensor\(|torch\.(?:cuda\.)?)?['\"]?{_TYPE}(?:Tensor)?['\"]?\){{0,2}}"
_START = re.compile(r"(?:Error|Exception|Warning)\]? ?:|Check failed|Error in operator")
_MISMATCH = re.compile(
    rf"(?i)expected (?:(?:scalar |d)?type )?{_TENSOR},? (?:but )?(?:got|found) (?:d?type )?{_TENSOR}|"
    rf"expected {_TENSOR} v\.?s\.? given {_TENSOR}|Input type {_TENSOR} and \w+ type {_TENSOR}|"
    rf"(?:the )?same dtypes?,? (?:but )?got:? {_TENSOR}(?:,| and| !=) {_TENSOR}|"
    rf"Actual: {_TENSOR} ?, expected: {_TENSOR}|bound to different types {_TENSOR} and {_TENSOR}|"
    rf"(?:mismatched types|d?types? mismatch)\W{{1,4}}{_TENSOR}(?:,| and| vs\.?) {_TENSOR}|"
    rf"result type {_TENSOR} can't be cast to the desired output type {_TENSOR}"
)
_REFUSAL = re.compile(
    rf"(?i)\"?(?P<operator>\w{{1,60}})\"? not implemented for {_TENSOR}|Unknown type enum (?P<enum>\d+)|"
    rf"(?:unsupported|does not support|doesn't support|not supported for|only supports?)"
    rf"(?: (?:data |scalar ?|input |d)?types?)?:? {_TENSOR}(?!\w)|\b{_TYPE} (?:is|are) (?:not supported|unsupported)|"
    rf"Type {_TENSOR} of input parameter .{{0,80}}? is invalid"
)
_OVERFLOW = re.compile(r"cannot be converted to type \S{1,30} without overflow|overflow encountered in \w+(?: \w+)?")
_OPERATOR = re.compile(
    r"File \"<string>\", line \d+, in (\w+)|Error in operator (\w+)|\b(?:Optype|of operator) \((\w+)\)"
)
_MISMATCHED = re.compile(r"Mismatched elements: (\d+ / \d+)")
_RELATIVE = re.compile(r"(?:Max|Greatest) relative difference[a-z ]{0,20}: (\d+(?:\.\d*)?(?:e[-+]?\d+)?)")

_MXNET_TYPES = {
    "0": "float32",
    "1": "float64",
    "2": "float16",
    "4": "int32",
    "6": "int64",
    "7": "bool",
    "12": "bfloat16",
}


def traceback_signs(text: str) -> Iterator[Sign]:
    text = " ".join(text.split())  # mail wraps long lines anywhere
    starts = [found.start() for found in _START.finditer(text)][:MAX_MESSAGES]
    named = _OPERATOR.search(text)
    operator = next(filter(None, named.groups())) if named else None
    for message in (text[start : start + MESSAGE_CHARACTERS] for start in starts):
        if (found := _MISMATCH.search(message)) and _types_differ(found[0]):
            sentence = f"The traceback has an operator given two different types: {code(found[0])}."
            yield Sign(sentence, CauseId.UNSUPPORTED_DTYPE, STRONG, operator)
        if found := _REFUSAL.search(message):
            meaning = f", which is {_MXNET_TYPES[found['enum']]}" if found["enum"] in _MXNET_TYPES else ""
            sentence = f"The traceback has an operator that refuses a type: {code(found[0])}{meaning}."
            yield Sign(sentence, CauseId.UNSUPPORTED_DTYPE, STRONG, found["operator"] or operator)
        if found := _OVERFLOW.search(message):
            yield Sign(f"The output reports an overflow: {code(found[0])}.", CauseId.OVERFLOW, FAIR)
    yield from _failed_comparison(text)


def _types_differ(mismatch: str) -> bool:
    """torch words a tensor on the wrong device in the same way."""
    types = re.findall(r"(\w+)Tensor", mismatch)
    return len(types) != 2 or types[0] != types[1]


def _failed_comparison(text: str) -> Iterator[Sign]:
    gaps = [float(gap) for gap in _RELATIVE.findall(text)]
    if not gaps:
        return
    count = _MISMATCHED.search(text)
    sentence = f"The failed comparison is off by at most {max(gaps):.1e} (relative)"
    sentence += f", in {count[1]} elements" if count else ""
    if 0 < max(gaps) <= ROUNDING_RELATIVE:
        yield Sign(f"{sentence}: its tolerance is tighter than float32 rounding.", CauseId.ROUNDING, FAIR)
    else:
        yield Sign(f"{sentence}.")
