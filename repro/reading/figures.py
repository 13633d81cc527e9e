"""The numbers in pasted output, and which two outputs are worth comparing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from repro.intake.report import Claim
from repro.reading.signs import code

MAX_OUTPUTS = 24
MAX_CHARACTERS = 50_000

_NUMBER = re.compile(r"(?i)(?<![\w.])[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,3})?|nan|inf)(?!\w)")
_ROW = re.compile(r"\[([^\[\]]*)\]")
_DECORATION = re.compile(
    r"<NDArray[^<>\n]{0,80}>|\b(?:device|dtype|grad_fn|ctx)=[^\s,)]{1,60}|\b(?:[cg]pu\(\d+\)|cuda:\d+)|"
    r"(?:Size|shape)\W{1,4}[(\[][\d, ]{0,60}[)\]]"
)
_NOT_A_RESULT = re.compile(r"(?i)\b(?:time[ds]?|elapsed|took|sec(?:ond)?s?|ms|speed|latency|version|shape)\b")
_LABEL = re.compile(
    r"(?i)\W{0,4}(?:(?:result|output|out)[ _])?(?:on )?(?:(?P<device>cpu|gpu|cuda|tpu)|"
    r"(?P<reference>expected|desired|reference|ref|want|exact|numpy)|got|actual|mxnet|torch|jax|tvm|ort)(?![a-z])"
)
_ARRAY = re.compile(r"(?:[\w ]{1,40}[:=] ?)?(?:tensor\(|[aA]rray\(|\[)")
_GPU_TAG = re.compile(r"device='cuda|@gpu\(")


@dataclass(frozen=True)
class Output:
    rows: tuple[tuple[float, ...], ...]
    resolution: float  # the last printed place: a smaller difference cannot be seen
    claim: Claim
    wording: str  # what stands around the numbers

    @property
    def values(self) -> list[float]:
        return [value for row in self.rows for value in row]

    @property
    def side(self) -> tuple[object, ...]:
        return self.claim.role, self.claim.judged, self.claim.device, self.claim.setting

    @property
    def trust(self) -> tuple[bool, bool, bool, bool]:
        claim = self.claim
        return claim.role == "expected", claim.judged == "right", claim.judged != "wrong", claim.device == "cpu"


@dataclass(frozen=True)
class Pair:
    reference: Output
    suspect: Output

    @property
    def names(self) -> tuple[str, str]:
        reference, suspect = self.reference.claim, self.suspect.claim
        return _name(reference, suspect) or "the other output", _name(suspect, reference) or "the reported output"


def _name(claim: Claim, other: Claim) -> str | None:
    """By whatever sets it apart from the other."""
    if claim.role == "expected":
        return "the expected output"
    if claim.device and claim.device != other.device:
        return f"the {claim.device.upper()} output"
    if claim.setting and claim.setting != other.setting:
        return f"the output with {code(claim.setting)}"
    return f"the output marked {claim.judged}" if claim.judged else None


def outputs_of(claims: Sequence[Claim]) -> list[Output]:
    parts = [part for claim in claims[:MAX_OUTPUTS] if not claim.raised for part in _sides(claim)]
    return [output for part in parts[:MAX_OUTPUTS] if (output := _output(part))]


def pairs_of(outputs: Sequence[Output]) -> list[Pair]:
    """Each output at most once, with the partner that is most surely the same quantity."""
    pairs: list[Pair] = []
    taken: set[int] = set()
    candidates = [(i, j) for i, j in combinations(range(len(outputs)), 2) if _comparable(outputs[i], outputs[j])]
    for i, j in sorted(candidates, key=lambda indices: _distance(outputs[indices[0]], outputs[indices[1]])):
        if not taken & {i, j}:
            taken |= {i, j}
            pairs.append(Pair(*sorted((outputs[i], outputs[j]), key=lambda o: (o.trust, -len(o.rows)), reverse=True)))
    return pairs


def _comparable(first: Output, second: Output) -> bool:
    widths = {len(row) for row in (*first.rows, *second.rows)}
    tables = len(widths) == 1 and widths != {1} and len(first.rows) != len(second.rows)
    if first.side == second.side:
        return tables and first.wording == second.wording
    return tables or len(first.values) == len(second.values)


def _distance(first: Output, second: Output) -> tuple[bool, ...]:
    devices = {first.claim.device, second.claim.device} - {None}
    same_statement = first.claim.line == second.claim.line
    return first.side == second.side, first.wording != second.wording, len(devices) < 2, not same_statement


def _sides(claim: Claim) -> list[Claim]:
    """One paste often holds both sides, told apart by labels or by the arrays' own device tags."""
    blocks = [""]
    depth, has_numbers = 0, False
    for line in claim.text[:MAX_CHARACTERS].split("\n"):
        opens = _LABEL.match(line) or (has_numbers and _ARRAY.match(line))
        if opens and blocks[-1] and depth <= 0 and len(blocks) < MAX_OUTPUTS:
            blocks.append("")
            has_numbers = False
        blocks[-1] += line + "\n"
        depth += line.count("[") - line.count("]")
        has_numbers = has_numbers or bool(_NUMBER.search(_DECORATION.sub("", line)))
    tagged = any(map(_GPU_TAG.search, blocks))
    parts = [claim.model_copy(update=_side_of(block, tagged)) for block in blocks]
    return parts if len({(part.role, part.device) for part in parts}) > 1 else [claim]


def _side_of(block: str, tagged: bool) -> dict[str, str]:
    label = _LABEL.match(block)
    side = {"text": block[label.end() :] if label else block}
    if label and label["reference"]:
        side["role"] = "expected"
    elif label and label["device"]:
        side["device"] = label["device"].lower().replace("cuda", "gpu")
    elif tagged:
        side["device"] = "gpu" if _GPU_TAG.search(block) else "cpu"
    return side


def _output(claim: Claim) -> Output | None:
    lines = _DECORATION.sub(" ", claim.text[:MAX_CHARACTERS]).split("\n")
    text = "\n".join(line for line in lines if not _NOT_A_RESULT.search(line))
    rows = [numbers for row in _ROW.findall(text) or text.split("\n") if (numbers := _NUMBER.findall(row))]
    if not rows:
        return None
    return Output(
        rows=tuple(tuple(map(float, row)) for row in rows),
        resolution=min(_last_place(number) for row in rows for number in row),
        claim=claim,
        wording=" ".join(re.findall(r"[^\W\d]{2,}", _NUMBER.sub("", text))),
    )


def _last_place(number: str) -> float:
    digits, _, exponent = number.lower().partition("e")
    return float(f"1e{int(exponent or 0) - len(digits.partition('.')[2])}")
