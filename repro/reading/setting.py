"""The circumstances that decide what a sign means: the types, the operators and the card."""

import re
from dataclasses import dataclass

from repro.intake.report import Report
from repro.reading.signs import AGAINST, WEAK, Sign
from repro.verdict import CauseId

FIRST_TF32_CAPABILITY = (8, 0)

_FLOAT16 = re.compile(r"(?i)(?<![a-z])(?:float16|fp16|half[- ]precision|autocast)|\.half\b")
_BFLOAT16 = re.compile(r"(?i)bfloat16|\bbf16")
_FLOAT64 = re.compile(r"(?i)float64|\.double\b")
_CONVOLUTION = re.compile(r"(?i)conv(?:olution|[123]d|_?transpose)|\bconv\b|\b(?:lstm|gru|rnn)\b|resnet|\bvgg")
_MATMUL = re.compile(
    r"(?i)matmul|gemm|einsum|matrix (?:product|multipl)|[._](?:dot|mm|bmm|addmm|linear|dense)\b|"
    r"fullyconnected|[\w)] @ \w"
)
_ASKS_FOR_TF32 = re.compile(r"matmul\.allow_tf32 ?= ?True|matmul_precision\(.(?:high|medium)\b|precision ?= ?.tf32")
_TORCH_MATMUL_TF32 = re.compile(r"1\.(?:7|8|9|10|11)(?:\.|$)")


@dataclass(frozen=True)
class Setting:
    float16: bool
    bfloat16: bool
    float64: bool
    multiplies: bool  # a matrix product or a convolution is involved
    accelerated: bool
    tf32: bool | None  # whether TF32 would be in use; None where the card is unknown

    @property
    def half(self) -> bool:
        return self.float16 or self.bfloat16


def setting_of(report: Report) -> Setting:
    # The script says which types are used; prose also names those that were only tried or guessed at.
    subject = report.script or report.text
    float16, bfloat16 = bool(_FLOAT16.search(subject)), bool(_BFLOAT16.search(subject))
    convolves, matmul = bool(_CONVOLUTION.search(report.text)), bool(_MATMUL.search(report.text))
    by_default = report.framework != "torch" or bool(_TORCH_MATMUL_TF32.match(report.reported_version or ""))
    eligible = convolves or (matmul and (by_default or bool(_ASKS_FOR_TF32.search(report.text))))
    capability = report.environment.capability
    tf32: bool | None = False
    if eligible and report.device == "gpu" and not (float16 or bfloat16):
        tf32 = capability >= FIRST_TF32_CAPABILITY if capability else None
    return Setting(
        float16=float16,
        bfloat16=bfloat16,
        float64=bool(_FLOAT64.search(subject)),
        multiplies=convolves or matmul,
        accelerated=report.device in ("gpu", "tpu"),
        tf32=tf32,
    )


def hardware_signs(report: Report, setting: Setting) -> list[Sign]:
    capability = report.environment.capability
    if capability and capability < FIRST_TF32_CAPABILITY:
        return [Sign("The reported card has no TF32.", CauseId.TF32, AGAINST)] if setting.multiplies else []
    if setting.tf32:
        return [Sign("The reported card has TF32, which this set-up uses for float32 products.", CauseId.TF32, WEAK)]
    return []
