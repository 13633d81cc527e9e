"""Reads the numbers out of printed or pasted text."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from repro.experiment.run import Output

DECORATION = re.compile(
    r"<NDArray[^>\n]{0,80}>|(?:, *)?grad_fn=<[^>\n]{0,80}>"
    r"|(?:, *)?\b(?:device|dtype|ctx|requires_grad|weak_type)=[\w.:'\"@]+(?:\(\d+\))?"
    r"|@?\b(?:cpu|gpu)\(\d+\)|\bcuda:\d+|\b(?:shape|size)=\([\d, ]*\)|\[\d\d:\d\d:\d\d\]|\b\d+\.\d+\.\d+\S*"
)
NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:(?:\d{1,40}\.\d{0,80}|\.\d{1,80}|\d{1,400})(?:e[-+]?\d{1,3})?|nan|inf|true|false)(?!\w)",
    re.IGNORECASE,
)
_PART = r"(?:(?:\d{1,40}\.\d{0,80}|\.\d{1,80}|\d{1,40})(?:e[-+]?\d{1,3})?|nan|inf)"
COMPLEX = re.compile(rf"(?<![\w.])({_PART}) {{0,20}}([-+]) {{0,20}}({_PART})j(?!\w)")
# A checksum stands for the values that it was made from. One of 40 digits is more often a commit.
DIGEST = re.compile(
    r"(?<![\w.+/-])(?=[0-9]*[a-f])(?=[a-f]*\d)(?!\d+e\d{1,3}\b)(?:[0-9a-f]{8,32}|[0-9a-f]{64})(?![\w./-])"
)
NAMES_A_CHECKSUM = re.compile(r"hash|checksum|digest|fingerprint|md5|\bsha(?:\d|\b)|crc", re.IGNORECASE)
COUNT_OF = re.compile(r"(?<![\w.])(\d{1,12}) ?(?:of|out of|/) ?(\d{1,12})(?![\w.])")
TIMING = re.compile(r"\b(?:time|elapsed|took|speed|latency|throughput|ms|secs?|seconds)\b", re.IGNORECASE)
GAP_WORDS = re.compile(
    r"(?<!finite.)(?<!central.)(?<!auto)diff(?!us|erentia)|(?<![a-z])err|\bgap\b|mismatch|delta|deviation|allclose",
    re.IGNORECASE,
)
SIZE_WORDS = re.compile(r"value|scale|ref|magnitude|size|tol|loss|output|result|expected|actual", re.IGNORECASE)
COUNT_WORDS = re.compile(r"\b(?:bad|wrong|fail|corrupt|broken|incorrect|missing|duplicat)", re.IGNORECASE)
DISTINCT = re.compile(
    r"\b(?:distinct|unique) (?:results|outputs|answers|sums|hashes|gradients|losses)|"
    r"\b(?:distinct|unique|different) \w+ (?:in|over|from) +(?:runs|calls|repeats|tries)",
    re.IGNORECASE,
)
GOOD_WORDS = re.compile(r"\b(?:ok|correct|right|match|agree|equal|identical|passed|counted|kept)", re.IGNORECASE)
FAULT_WORDS = re.compile(rf"{COUNT_WORDS.pattern}|{GAP_WORDS.pattern}", re.IGNORECASE)
BREAK = re.compile(r"[,;|(]|\b(?:in|at|of|for|with|among|after)\b(?!.*[:=])")
BAD_WORDS = re.compile(rf"{FAULT_WORDS.pattern}|\b(?:not|no|zeros?)\b|n't", re.IGNORECASE)
# NaN or inf as a word of the label, as in "has nan: 3".
NAMED_VALUE = re.compile(
    r"\b(?:nan|inf)s?\b(?= ?[:?]|[a-z /-]{0,40}[:?](?! *\[?[-+]?\d*\.\d)| (?:count|in|values?|entries)\b)",
    re.IGNORECASE,
)
# A flag in a label, as in "fused=True bad rows: 3".
SETTING = re.compile(r"(?<=\w=)(?:True|False)\b(?=[^=]*: *\[*[-+]?(?:\d|True|False))")
WHOLE_REFERENCE = re.compile(r"\b(?:expected|want|exact)[:= ]+-?\d{1,40}(?=[,;)]?(?: |$))", re.IGNORECASE)
INNERMOST_ARRAY = re.compile(r"\[[-+\d.e, ]*\]")
MAX_ROWS = 300
SMALLER_THAN_VALUES = 20
# Fewer digits than this may be a short form of an exact value, such as "16.", and not a rounded one.
MIN_ROUNDED_DIGITS = 3

RowKey = tuple[int, int, int]  # the statement, the top-level line that reached it, and a count


@dataclass(frozen=True)
class PrintedRow:
    """A line of output, or an array over several lines."""

    text: str
    words: frozenset[str]
    values: tuple[float, ...]
    precision: tuple[float, ...]  # half a unit of each number's last digit
    kind: str  # "real", "count" or "truth"
    gap_columns: tuple[int, ...] = ()  # the values that are differences, and so should be zero
    trials: int = 1
    named_gap: bool = False  # its own words say so, and not only the script's arithmetic
    counts_not_finite: bool = False  # by its statement, whatever its words

    @property
    def gap(self) -> bool:
        return bool(self.gap_columns)

    @property
    def arrays(self) -> int:
        """How many stand side by side."""
        depths = itertools.accumulate((each == "[") - (each == "]") for each in self.text)
        return sum(each == "[" and depth == 1 for each, depth in zip(self.text, depths, strict=True))


def split_rows(text: str, gaps: int = 0) -> list[PrintedRow]:
    rows = (_read_row(line, gaps) for line in _logical_lines(DECORATION.sub("", text)))
    return [row for row in rows if row][:MAX_ROWS]


@lru_cache(maxsize=4096)
def rows_of(outputs: tuple[Output, ...]) -> dict[RowKey, PrintedRow]:
    rows: dict[RowKey, PrintedRow] = {}
    seen: Counter[tuple[int, int]] = Counter()
    # A long log matters at its start and at its end.
    half = MAX_ROWS // 2
    for output in outputs if len(outputs) <= MAX_ROWS else outputs[:half] + outputs[-half:]:
        for row in split_rows(output.text, output.gaps or int(output.not_finite)):
            seen[output.line, output.top] += 1
            if len(rows) < 2 * MAX_ROWS:
                rows[output.line, output.top, seen[output.line, output.top]] = replace(
                    row, counts_not_finite=output.not_finite
                )
    return rows


def _logical_lines(text: str) -> Iterator[str]:
    pending: list[str] = []
    depth = 0
    for line in text.splitlines():
        pending.append(line)
        depth += line.count("[") - line.count("]")
        if depth <= 0:
            yield " ".join(pending)
            pending, depth = [], 0
    if pending:
        yield " ".join(pending)


def _as_two_reals(found: re.Match[str]) -> str:
    real, imaginary = (f"{part}." if part.isdigit() else part for part in (found[1], found[3]))
    return f"{real} {found[2]}{imaginary}"


def _with_checksums(line: str) -> str:
    """Under another label, such digits name a job or a file."""
    if not NAMES_A_CHECKSUM.search(line) and re.search(r"[A-Za-z]{2}", DIGEST.sub("", line)):
        return line
    return DIGEST.sub(lambda digest: f"{int(digest[0][:8], 16) / 16**8:.10f}", line)


def _read_row(line: str, gaps: int) -> PrintedRow | None:
    if TIMING.search(line):
        return None
    text, line = " ".join(line.split()), _with_checksums(COMPLEX.sub(_as_two_reals, line))
    line = INNERMOST_ARRAY.sub(_all_real, NAMED_VALUE.sub("bad", line))
    line = WHOLE_REFERENCE.sub(r"\g<0>.", line) if re.search(r"\d\.\d", line) else line
    count = COUNT_OF.search(line)
    tokens = NUMBER.findall(COUNT_OF.sub(r"\1", SETTING.sub("", line)))
    truths = [token for token in tokens if token.lower() in ("true", "false")]
    # Beside real numbers, whole ones are labels: a step, a seed, a size.
    reals = [token for token in tokens if token not in truths and not token.lstrip("+-").isdigit()]
    if not tokens:
        return None
    label = NUMBER.sub(" ", line)
    kind = "real" if reals else "truth" if truths else "count"
    chosen = reals or truths or ([count[1]] if count else tokens)
    values = tuple(float(token.lower() == "true") if kind == "truth" else float(token) for token in chosen)
    if kind == "count" and count and GOOD_WORDS.search(label) and not BAD_WORDS.search(label):
        values = (abs(float(count[2]) - values[0]),)  # "97 of 100 agree" leaves 3 that do not
    if kind == "count" and DISTINCT.search(label):
        values, gaps = (max(0.0, values[0 if line.lstrip()[0].isdigit() else -1] - 1),), 1  # one is what is wanted
    columns = tuple(range(len(values)))
    if not (gaps or GAP_WORDS.search(label) or (kind == "count" and (count or COUNT_WORDS.search(label)))):
        columns = ()
    elif kind == "real" and len(values) > 1 and "[" not in line:
        columns = _gap_columns(line, values, max(0, gaps - len(truths)))
    elif kind == "count" and len(values) > 1 and "[" not in line:
        columns = _counted_columns(line) or columns
    return PrintedRow(
        text=text,
        words=frozenset(re.findall(r"[^\W\d]\w*", label.lower())) - {"array", "tensor", "devicearray", "np"},
        values=values,
        precision=tuple(_half_unit(token) if kind == "real" else 0.0 for token in chosen),
        kind=kind,
        gap_columns=columns,
        named_gap=bool(GAP_WORDS.search(label)),
        trials=max(1, int(count[2])) if count else 1,
    )


def _all_real(array: re.Match[str]) -> str:
    """Half-precision types print a whole number with no point."""
    return re.sub(r"(?<=[\[ ,])(-?\d+)(?=[] ,])", r"\1.", array[0]) if "." in array[0] else array[0]


def _gap_columns(line: str, values: tuple[float, ...], gaps: int) -> tuple[int, ...]:
    """A difference is often printed beside the values that it lies between, or beside their size."""
    ends = [found.end() for found in NUMBER.finditer(line) if not re.fullmatch(r"(?i)[-+]?\d+|true|false", found[0])]
    labels = [line[start:end] for start, end in itertools.pairwise([0, *ends])][: len(values)]
    named = tuple(index for index, label in enumerate(labels) if GAP_WORDS.search(label))
    if not 0 < gaps < len(values):
        return tuple(index for index, label in enumerate(labels) if index in named or not SIZE_WORDS.search(label))
    if len(named) == gaps:
        return named
    if len(not_finite := tuple(at for at, value in enumerate(values) if not math.isfinite(value))) == gaps:
        return not_finite
    by_size = sorted(range(len(values)), key=lambda index: abs(values[index]))
    stand_out = abs(values[by_size[gaps - 1]]) * SMALLER_THAN_VALUES <= abs(values[by_size[gaps]])
    return tuple(sorted(by_size[:gaps])) if stand_out else named


def _counted_columns(line: str) -> tuple[int, ...]:
    """The numbers that a word such as "wrong" belongs to. The others are a size or a step."""
    first, *between, last = NUMBER.split(line)
    words_trail = bool(re.search(r"[^\W\d]", last)) and not re.search(r"[^\W\d]", first)
    columns = []
    for at, label in enumerate([first, *between, last]):
        for word in FAULT_WORDS.finditer(label):
            before, after = label[: word.start()], label[word.end() :]
            leads = not BREAK.search(after) and (not words_trail or BREAK.search(before) or re.search("[:=]", after))
            columns.append(at if at == 0 or (leads and at <= len(between)) else at - 1)
    return tuple(sorted(set(columns)))


def _half_unit(token: str) -> float:
    _, digits, exponent = Decimal(token).as_tuple()
    return 0.5 * 10.0 ** min(exponent, 300) if isinstance(exponent, int) and len(digits) >= MIN_ROUNDED_DIGITS else 0.0


def distance(first: tuple[float, ...], second: tuple[float, ...]) -> float:
    """The largest difference, a lone number standing for all; inf where only one side is finite."""
    if len(second) == 1:
        second *= len(first)
    gaps = (
        0.0 if a == b or (math.isnan(a) and math.isnan(b)) else abs(a - b) for a, b in zip(first, second, strict=False)
    )
    return max((math.inf if math.isnan(gap) else gap for gap in gaps), default=0.0)


def magnitude(*rows: tuple[float, ...]) -> float:
    return max((abs(value) for row in rows for value in row if math.isfinite(value)), default=0.0)


def matches(ours: PrintedRow, pasted: PrintedRow, slack: float = 0) -> bool:
    """At the precision printed, plus `slack` of the row's size for another processor's last bits."""
    room = slack * magnitude(pasted.values)
    pairs = zip(ours.values, pasted.values, ours.precision, pasted.precision, strict=False)
    return all(distance((a,), (b,)) <= max(mine, theirs) * 1.001 + room for a, b, mine, theirs in pairs)
