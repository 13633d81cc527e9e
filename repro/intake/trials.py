"""The switches that the reporter says they tried, and what came of each."""

import re

from repro.intake import cues, prose, shell
from repro.intake.gpus import find_cards
from repro.intake.report import Device, Trial

_OFF = r"(?:disabl\w+|without|turn\w* off|switch\w* off|no)"
_IS_OFF = r"(?:is |was )?(?:disabled|(?:turned |switched )?off)"
_SWITCHES = {
    "tf32-off": rf"allow_tf32 ?= ?False|{_OFF} (?:the )?tf32|tf32 {_IS_OFF}|precision.{{0,20}}(?:highest|ieee)|"
    rf"use_tf32\W{{1,6}}0",
    "float64": r"(?<!matches )(?<!match )(?<!than )(?<!vs )(?<!against )(?<!from )(?:float64|fp64)|"
    r"\bf64|\.double\(\)|\b(?:in|with|to|using) double|double precision|"
    r"(?<![a-z])x64 enabled|enabl\w+.x64|with x64",
    "cudnn-off": rf"cudnn_off ?= ?True|cudnn\.enabled ?= ?False|{_OFF} cudnn\b(?!\.| auto| bench)|cudnn {_IS_OFF}",
    "cudnn-on": r"cudnn_off ?= ?False|(?:with|enabling) cudnn\b(?![._ ]?(?:is )?(?:disabled|off|enabled ?=|\d|v\d|"
    r"determ|bench|allow|auto))",
    "hybridize-off": rf"(?:{_OFF}|remov\w+|not|n't|comment\w* out)(?: \w+)? `?(?:\w+\.)?hybridi[sz]|"
    rf"hybridize\((?:active=)?False|imperative mode",
    "cpu": r"\b(?:on|with|using|to) (?:the |a |my )?`?(?:mx\.)?cpu\b|\bcpu (?:results?|version|output|is|gives|"
    r"works)\b",
    "MXNET_ENGINE_TYPE=NaiveEngine": r"naive ?engine",
    "MXNET_MKLDNN_ENABLED=0": rf"{_OFF} mkl-?dnn|mkl-?dnn {_IS_OFF}",
    "OMP_NUM_THREADS=1": r"set_num_threads\(1\)|(?:single|one)[ -]thread",
}
_PATTERNS = {setting: re.compile(pattern, re.I) for setting, pattern in _SWITCHES.items()}
# For a variable named without a value: these have only one that differs from the default.
_ONLY_VALUE = {
    "NVIDIA_TF32_OVERRIDE": "0",
    "MXNET_SAFE_ACCUMULATION": "1",
    "MXNET_ENFORCE_DETERMINISM": "1",
    "MXNET_MKLDNN_ENABLED": "0",
    "MXNET_USE_FUSION": "0",
}
_SPELLED_OUT = re.compile(rf"({shell.VARIABLE_NAME})[`'\"\]]{{0,3}} ?(?:=|to|is set to) ?[`'\"]{{0,2}}([\w:.]*\w)")


def settings_in(words: str) -> list[str]:
    """Variables as a sentence spells them: `A=0`, `A` to 0, or os.environ['A'] = '0'."""
    found = shell.variables_in(words)
    for name, value in _SPELLED_OUT.findall(words):
        if shell.is_numerics_variable(name):
            found.setdefault(name, value)
    for name in re.findall(shell.VARIABLE_NAME, words):
        if name in _ONLY_VALUE:
            found.setdefault(name, _ONLY_VALUE[name])
    return [f"{name}={value}" for name, value in found.items()]


def find_trials(
    sentences: list[str], framework: str | None, device: Device | None, newest: tuple[int, int] | None
) -> list[Trial]:
    """`newest` is the capability of the card on which the fault shows."""
    trials: dict[str, Trial] = {}
    for sentence in sentences:
        if prose.is_guess(sentence):
            continue
        for part, cured in prose.parts_with_outcome(sentence):
            if cured is None:
                continue
            named = [] if re.search(r"(?i)\b(?:without|unset\w*|remov\w+) `?[A-Z]+_", part) else settings_in(part)
            settings = named or [setting for setting, pattern in _PATTERNS.items() if pattern.search(part)]
            if newest and any(card.capability[0] < newest[0] for card in find_cards(part)):
                settings.append("older-gpu")
            for setting in settings:
                if _applies(setting, framework, device) or named:
                    trials[setting] = Trial(setting=setting, cured=cured, quote=sentence)
    return list(trials.values())


def variables_in_force(sentences: list[str]) -> dict[str, str]:
    """Variables that the prose gives as a condition of the fault: "we run with A=1", "only fails with A=1"."""
    variables: dict[str, str] = {}
    for sentence in sentences:
        if (
            "=" not in sentence
            or prose.is_guess(sentence)
            or re.search(r"(?i)\btr(?:y|ied)\b|work-?around|\bpaste\b", sentence)
        ):
            continue
        for part, outcome in prose.parts_with_outcome(sentence):
            is_condition = cues.judgement(sentence) == "wrong" or re.search(
                r"(?i)\b(?:run|ran|sets?|export|only|use)\b", part
            )
            if outcome is None and is_condition and not cues.names_baseline(part):
                variables |= shell.variables_in(part)
    return variables


def _applies(setting: str, framework: str | None, device: Device | None) -> bool:
    if setting == "cpu":
        return device in ("gpu", "tpu")
    return framework == "mxnet" or not setting.startswith(("MXNET_", "hybridize"))
