"""Reads what a fix changes, which tells what its author found at fault."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from repro.reading.patches import Change, changes_in
from repro.reading.signs import FAIR, STRONG, WEAK, Sign, code, listed
from repro.verdict import CauseId

SMALL_ADDITION_LINES = 20

GEMM_CALL = re.compile(r"\b(?:(?:cu|hip|roc)blas|cblas|mkl|dnnl)\w{0,12}(?:[gG]emm|Matmul)\w*")
MATH_MODE = re.compile(
    r"\b(?:CUBLAS|CUDNN)_\w{0,40}(?:MATH|COMPUTE|TENSOR_OP|REDUCED_PRECISION)\w*|\bcu(?:blas|dnn)Set\w{0,20}Math\w+|"
    r"\ballow_[bf][fp]16_\w+"
)
_TF32 = re.compile(r"(?i)\b\w{0,40}(?:tf32|tensorfloat32|float32_matmul_precision)\w*(?: ?= ?\w+)?")
_CONVERSION = re.compile(r"(?i)\b\w{0,30}(?:reorder|convert_?layout|to_?(?:mkldnn|dense|nchw|nhwc))\w*")
_ORDERING = re.compile(
    r"\b\w{0,40}(?:Async|_async|WaitToRead|WaitToWrite|WaitForVar|wait_to_read|mutex|lock_guard|unique_lock|"
    r"__syncthreads|__syncwarp|StreamSynchronize|StreamWaitEvent|record_?[sS]tream)\b"
)
_STRIDES = re.compile(r"\b(?:is_)?contiguous\(|\b\w{0,20}(?:memory_format|MemoryFormat)\b|\bstrides?\(")
_DISPATCH = re.compile(r"\b(?:AT_DISPATCH_\w+|\w{1,20}_TYPE_SWITCH\w*|REGISTER_\w{0,30}KERNEL_TYPED)|\bcase\b")
_NARROW_TYPE = re.compile(r"\b(?:k|ScalarType::)(?:B[fF]loat16|Half|Float16|Double|Float64|Int64|Long)\b|\bMLFloat16\b")
_ACCUMULATOR = re.compile(r"\b(?:AType|AccType|AccReal|acc_type|accscalar_t|opmath_t\w*|acc_t)\b")
_UNFILLED = re.compile(r"\b(?:new_)?empty(?:_like)?\(|\bmalloc\(")
_ZEROED = re.compile(r"\b(?:new_)?(?:zeros|full)(?:_like)?\(|\bcalloc\(|\b(?:cudaM|m)emset\w*\(|\b(?:zero|fill)_\(")
_ATOMIC = re.compile(r"\b\w{0,10}[aA]tomicAdd\w*")
_DETERMINISM = re.compile(r"\b(?:use_deterministic_algorithms|cudnn\.deterministic|MXNET_ENFORCE_DETERMINISM)\b")
_TOLERANCE = re.compile(r"\b([ra]tol|tol|tolerance) ?= ?(\d+(?:\.\d*)?(?:e-?\d+)?)")
_SKIP = re.compile(r"@(?:unittest\.skip|pytest\.mark\.(?:skip|xfail|flaky))")


class _Uses:
    """How the uses of some names differ between the two sides. Lines that only moved cancel out."""

    def __init__(self, pattern: re.Pattern[str], changes: Sequence[Change]) -> None:
        added = Counter(name for change in changes for line in change.added for name in pattern.findall(line))
        removed = Counter(name for change in changes for line in change.removed for name in pattern.findall(line))
        self.gained = {name.rstrip("(") for name in added - removed}
        self.lost = {name.rstrip("(") for name in removed - added}
        self.changed = self.gained | self.lost


def diff_signs(diff: str) -> Iterator[Sign]:
    changes = changes_in(diff)
    source = [change for change in changes if not change.is_test]
    # New code uses any of these names for its own ends. Only an edit to existing code is a fix.
    edited = [change for change in source if change.removed or len(change.added) <= SMALL_ADDITION_LINES]
    yield from _precision(edited, [change for change in changes if change.is_test])
    yield from _memory(edited)
    yield from _types(edited)
    yield from _tolerances(changes)


def _precision(source: Sequence[Change], tests: Sequence[Change]) -> Iterator[Sign]:
    if tf32 := _Uses(_TF32, source).changed:
        yield Sign(f"The diff changes where TF32 is used: {listed(tf32)}.", CauseId.TF32, STRONG)
    elif tf32 := _Uses(_TF32, tests).gained:
        yield Sign(f"The diff makes a test allow for TF32: {listed(tf32)}.", CauseId.TF32, FAIR)
    elif modes := _Uses(MATH_MODE, source).changed:
        yield Sign(f"The diff changes the math mode of matrix products: {listed(modes)}.", CauseId.GEMM_MODE, STRONG)
    calls = _Uses(GEMM_CALL, source)
    if calls.gained and calls.lost:
        yield Sign(f"The diff replaces {listed(calls.lost)} with {listed(calls.gained)}.", CauseId.GEMM_MODE, FAIR)
    elif calls.gained:
        yield Sign(f"The diff adds a call to {listed(calls.gained)}.", CauseId.GEMM_MODE, WEAK)
    if wider := _Uses(_ACCUMULATOR, source).gained:
        in_gemm = any(re.search(r"(?i)gemm|matmul|blas", change.path) for change in source)
        cause = CauseId.GEMM_MODE if in_gemm else CauseId.ROUNDING
        yield Sign(f"The diff accumulates in a wider type: {listed(wider)}.", cause, FAIR)


def _memory(source: Sequence[Change]) -> Iterator[Sign]:
    ordering = _Uses(_ORDERING, source).gained
    converting = [change for change in source if any(map(_CONVERSION.search, (*change.added, *change.removed)))]
    if ordered := _Uses(_ORDERING, converting).gained:
        sentence = f"The diff orders a layout conversion after other accesses to the array: {listed(ordered)}."
        yield Sign(sentence, CauseId.LAYOUT_RACE, STRONG)
        return
    if ordering:
        yield Sign(f"The diff adds synchronisation: {listed(ordering)}.", CauseId.NONDETERMINISM, WEAK)
    if strides := _Uses(_STRIDES, source).gained | _Uses(_CONVERSION, source).gained:
        yield Sign(f"The diff handles another memory layout: {listed(strides)}.", CauseId.LAYOUT, FAIR)
    zeroed, unfilled = _Uses(_ZEROED, source).gained, _Uses(_UNFILLED, source).lost
    if zeroed:
        instead = f" in place of {listed(unfilled)}" if unfilled else ""
        sentence = f"The diff fills a buffer before use, with {listed(zeroed)}{instead}."
        small = sum(len(change.added) for change in source) <= SMALL_ADDITION_LINES
        yield Sign(sentence, CauseId.UNINITIALIZED_MEMORY, STRONG if unfilled else FAIR if small else WEAK)
    if unordered := _Uses(_ATOMIC, source).lost | _Uses(_DETERMINISM, source).gained:
        yield Sign(f"The diff fixes the order of additions: {listed(unordered)}.", CauseId.NONDETERMINISM, FAIR)


def _types(source: Sequence[Change]) -> Iterator[Sign]:
    dispatching = [change for change in source if any(map(_DISPATCH.search, change.added))]
    switches = _Uses(_DISPATCH, dispatching)
    replaced = switches.gained - {"case"} if switches.lost - {"case"} else set()
    if types := _Uses(_NARROW_TYPE, dispatching).gained or replaced:
        yield Sign(f"The diff changes which types an operator takes: {listed(types)}.", CauseId.UNSUPPORTED_DTYPE, FAIR)


def _tolerances(changes: Sequence[Change]) -> Iterator[Sign]:
    """A looser test hides a gap without explaining it."""
    for change in changes:
        before, after = _largest_tolerances(change.removed), _largest_tolerances(change.added)
        place = f" in {code(change.path)}" if change.path else ""
        for name in sorted(before.keys() & after.keys()):
            if after[name] > before[name]:
                yield Sign(f"The diff loosens `{name}` from {before[name]:g} to {after[name]:g}{place}.")
            elif after[name] < before[name]:
                yield Sign(f"The diff tightens `{name}` from {before[name]:g} to {after[name]:g}{place}.")
        if _Uses(_SKIP, [change]).lost:
            yield Sign(f"The diff turns a skipped test back on{place}.")


def _largest_tolerances(lines: Sequence[str]) -> dict[str, float]:
    found = [(name, float(value)) for line in lines for name, value in _TOLERANCE.findall(line)]
    return dict(sorted(found, key=lambda pair: pair[1]))
