"""On which device the fault was seen."""

import re
from collections.abc import Iterator

from repro.intake import cues
from repro.intake.gpus import find_cards
from repro.intake.prose import is_guess, outcome_of, parts_with_outcome
from repro.intake.report import Claim, Device

_CLAUSES = re.compile(
    r"(?i)[,;()]|\s(?:but|while|whereas|although|however|and(?= (?:on |the )*(?:cpu|gpu|cuda) \w+s\b))\s"
)
_YARDSTICK = re.compile(r"(?i)\b(?:compared (?:to|with)|unlike|relative to)\b")
_JAX_ON_CPU = r"jax_platform\w*\W{1,6}cpu"
_FAULT = re.compile(r"(?i)\b(?:nans?|overflows?|underflows?|inaccurate|loses|is off)\b")


def device_in_prose(sentences: list[str]) -> Device | None:
    """Where the sentences put the fault. A device on which all is well does not count."""
    opening = " ".join(part for first in sentences[:1] for part, outcome in parts_with_outcome(first) if not outcome)
    if re.search(r"(?i)\b(?:on|in) (?:the )?cpu|^\W?cpu\b", opening) and cues.device_in_label(opening) == "cpu":
        return "cpu"
    seen: set[Device] = set()
    for sentence in sentences:
        for part, outcome in parts_with_outcome(sentence):
            if outcome or re.search(r"(?i)\b(?:without|no|not tried)\b.{0,12}\b(?:gpu|cuda)", part):
                continue
            if re.search(r"(?i)\bcpu ?/ ?(?:gpu ?/ ?)?tpu\b", part):  # it shows everywhere, so a CPU will do
                seen.add("cpu")
            elif re.search(r"(?i)\btpus?\b", part):
                seen.add("tpu")
            elif re.search(
                r"(?i)\b(?:on|with|using) (?:\w+ ){0,2}(?:gpus?|cuda)\b|\bgpu (?:result|output|give|return)|"
                r"^(?:nvidia )?gpu$|onnxruntime-gpu",
                part,
            ) or find_cards(part):
                seen.add("gpu")
            elif re.search(r"(?i)\bcpu", re.sub(_JAX_ON_CPU, "", part, flags=re.I)):
                seen.add("cpu")
    if not seen and re.search(r"(?i)\bzeros? on (?:the )?(?:gpu|cuda)", " ".join(sentences[:1])):
        return "gpu"  # elsewhere a zero is a gap that has closed
    ranked: tuple[Device, ...] = ("tpu", "gpu", "cpu")
    return next((device for device in ranked if device in seen), None)


def device_of_fault(source: str, told: Device | None, framework: str | None, text: str) -> Device | None:
    if re.search(r"is_available\(|num_gpus\(", source) and re.search(
        r"(?i)CUDA available: False|\bcpu[ -]only|\d\+cpu", text
    ):
        return "cpu"
    if device := cues.device_in_code(source):
        return device
    # Only JAX moves to an accelerator unasked. Elsewhere, a script that names none ran on the CPU.
    return _jax_device(source, told, text) if framework == "jax" else "cpu" if source and told else told


def _jax_device(source: str, told: Device | None, text: str) -> Device | None:
    if re.search(_JAX_ON_CPU, source, re.I) or re.search(rf"{_JAX_ON_CPU}\W? +python", text, re.I):
        return "cpu"
    # Unlike a list of the machine's cards, this row of JAX's dump names the backend in use.
    is_aside = told == "cpu" and not re.search(rf"\A.*\bcpu\b|{_JAX_ON_CPU}", text, re.I)
    if (is_aside or not told) and (backend := re.search(r"device info: (NVIDIA|Tesla|TPU)", text)):
        return "tpu" if backend[1] == "TPU" else "gpu"
    # Beside an accelerator, a sentence that names the variable tells of a second run.
    return told or ("cpu" if re.search(_JAX_ON_CPU, text, re.I) else None)


def gpu_is_the_reference(sentences: list[str], claims: list[Claim], source: str) -> bool:
    """Whether the report faults the CPU, and nowhere the GPU that its script also uses."""
    lines = source.split("\n")
    verdicts = {verdict for sentence in sentences if not is_guess(sentence) for verdict in _verdicts(sentence)}
    verdicts |= {(_device_of(claim, lines), claim.judged) for claim in claims if claim.role == "got"}
    if ("gpu", "wrong") in verdicts or ("cpu", "right") in verdicts:
        return False
    opens_with_cpu = any(device == "cpu" for first in sentences[:1] for device, _ in _verdicts(first))
    return ("cpu", "wrong") in verdicts or (("gpu", "right") in verdicts and opens_with_cpu)


def with_gpu_as_reference(claims: list[Claim], source: str) -> list[Claim]:
    lines = source.split("\n")
    return [
        claim.model_copy(update={"judged": "right"})
        if claim.role == "got" and not claim.raised and _only_from_gpu(claim, lines)
        else claim
        for claim in claims
    ]


def _verdicts(sentence: str) -> Iterator[tuple[Device | None, str | None]]:
    for part in _CLAUSES.split(re.sub(r"\((\w+)\)", r"\1", sentence)):
        # In "wrong on CPU compared to CUDA", the second is only the yardstick.
        subject = _YARDSTICK.split(part)[0]
        is_wrong = cues.judgement(subject) == "wrong" or (_FAULT.search(subject) and not outcome_of(subject))
        is_right = outcome_of(subject) and not re.search(r"\bzero\b|\b0\b", subject)  # zero may be the fault
        device = cues.device_in_label(subject)
        yield device, "wrong" if is_wrong else "right" if is_right else None


def _device_of(claim: Claim, lines: list[str]) -> Device | None:
    if claim.device or _only_from_gpu(claim, lines):
        return claim.device or "gpu"
    statement = lines[claim.line - 1] if claim.line else ""
    # Only a tensor shows its device. A plain number may come from either.
    return (
        "cpu"
        if re.match(r"tensor\(", claim.text) and "cuda" not in claim.text and ".cpu()" not in statement and claim.line
        else None
    )


def _only_from_gpu(claim: Claim, lines: list[str]) -> bool:
    if claim.device:
        return claim.device == "gpu"
    return bool(claim.line and cues.device_in_code(lines[claim.line - 1]))
