"""On which device the fault was seen."""

import re

from repro.intake import cues
from repro.intake.gpus import find_cards
from repro.intake.prose import parts_with_outcome
from repro.intake.report import Device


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
            elif re.search(r"(?i)\bcpu", part):
                seen.add("cpu")
    ranked: tuple[Device, ...] = ("tpu", "gpu", "cpu")
    return next((device for device in ranked if device in seen), None)


def device_of_fault(source: str, told: Device | None, framework: str | None, text: str) -> Device | None:
    if re.search(r"is_available\(|num_gpus\(", source) and re.search(
        r"(?i)CUDA available: False|\bcpu[ -]only|\d\+cpu", text
    ):
        return "cpu"
    if device := cues.device_in_code(source):
        return device
    if framework == "jax" and re.search(r"(?i)jax_platform\w*\W{1,6}cpu", text):
        return "cpu"
    # Unlike a list of the machine's cards, this row of JAX's dump names the backend in use.
    if framework == "jax" and not told and (backend := re.search(r"device info: (NVIDIA|Tesla|TPU)", text)):
        return "tpu" if backend[1] == "TPU" else "gpu"
    # Only JAX moves to an accelerator unasked. Elsewhere, a script that names none ran on the CPU.
    return "cpu" if source and told and framework != "jax" else told
