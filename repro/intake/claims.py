"""Pasted outputs as claims, each with the statement, device and verdict that the report gives it."""

import re
import textwrap
from collections.abc import Iterator
from itertools import takewhile

from repro.intake import cues, outputs
from repro.intake.comments import commented_claims
from repro.intake.listing import Line, Segment
from repro.intake.report import Claim, Raised
from repro.intake.script import Script
from repro.intake.syntax import split_comment

MAX_LABEL_CHARACTERS = 60

_SETUP_HEADING = re.compile(r"(?i)environment|versions?\b|system info|build info|platform|hardware|\bos\b|package used")
_ACTUAL_HEADING = re.compile(r"(?i)\W*(?:actual|observed|current)\b(?!.*expected)")
_DERIVES = re.compile(r"(?i)\b(?:which|that|this) (?:gives|returns)\W*$")
_SETUP_LEAD = re.compile(r"(?i)pip3? (?:list|freeze|show)|conda list|nvidia-smi|lscpu|diagnos|collect_env")
# A label that the script does not print is the reporter's own, and moves to a line of its own.
_INLINE_LABEL = re.compile(r"(?im)^((?:output|result)s?|(?:expected|actual)(?: [a-z]+){0,2}|got) ?: +~?")
_BRACKETED_WISH = re.compile(r"(?im) \((?:expect(?:ed)?|should be):? ([^()\n]{1,80})\)$")
_HEADLESS_ASSERTION = re.compile(
    r"(?:#.*\n)?(?:E +)?(?:Not equal to tolerance|"
    r"Items are not equal|Arrays are not|Tensor-likes are not|Mismatched elements)"
)
_CALLED = re.compile(r"(?i)\b(correct|right|wrong|incorrect) (?:result|output|value|answer|gradient)s?\b[\w ]*:$")
_RESULT_ARROW = re.compile(r"(?m)^ *(?:[-=]{1,2}>|\u2192) ?|\n\.\.\.\Z|^ic\| .{1,200}?: ")
_PYTEST_SUMMARY = re.compile(r"(?m)^FAILED \S+::\S+ - (?:(\w+Error): |(?=assert ))(.*)")
_VERSIONS_ROW = re.compile(r"(?m)^(?:\d+\.\d+\.\d[\w.+]{0,40}(?: |$)){2,6}$")
_RUN_LABEL = re.compile(
    r"(?i)[#=*\- ]*(?:(?:on|with|without|run|first|second|my|the|what|i|we) +)*"
    r"(?:cpu|gpu|cuda|tpu|expect(?:ed)?|actual|g[eo]t|outputs?|results?|run|"
    r"(?-i:[A-Z\d]+_[A-Z_\d]+)=\S+)\b[\w ()=]{0,30}?[:=*\- ]*"
)


def script_claims(script: Script) -> list[Claim]:
    """What was pasted among the statements or written into comments, in the script's order."""
    placed = list(commented_claims(script.lines, script.tree)) if script.tree else []
    for number, line in enumerate(script.lines, 1):
        placed += [(number, claim) for claim in line_claims(line, number)]
    return [claim for _, claim in sorted(placed, key=lambda pair: pair[0])]


def line_claims(line: Line, number: int | None) -> list[Claim]:
    if not line.pasted or outputs.asks_about_setup(line.text):
        return []
    device = cues.device_in_code(line.text) or (
        "cpu" if re.search(r"(?<!\))\.cpu\(\d?\)\)|[\"']cpu[\"']", line.text) else None
    )
    remark = split_comment(line.text)[1]
    is_verdict = line.tied and cues.judgement(remark) and not cues.says_expected(remark)
    claims = _read(textwrap.dedent(line.pasted), label=remark if is_verdict else "")
    return [claim.model_copy(update={"line": number if line.tied else None, "device": device}) for claim in claims]


def output_claims(segment: Segment, script: str, has_actual_section: bool = False) -> list[Claim]:
    text = (segment.text if segment.fenced else textwrap.dedent(segment.text)).strip("\n")
    raised = outputs.find_raised(text)
    labels = outputs.printed_labels(script)
    is_printed = any(outputs.starts_with_label(row, labels) for row in text.split("\n") if not outputs.is_setup(row))
    if not raised and not is_printed and (_describes_setup(segment, text) or _is_explanation(segment, script)):
        return []
    if not segment.fenced and not script and not re.search(r"\d\.\d|nan|inf|Error", text):
        return []
    if not raised and (cues.introduces_input(segment.lead) or cues.introduces_generated_code(segment.lead)):
        return []
    if not raised and (summary := _PYTEST_SUMMARY.search(text)):
        return [Claim(text=summary[0], raised=Raised(type=summary[1] or "AssertionError", message=summary[2]))]
    if "version" in script:
        text = _VERSIONS_ROW.sub("", text)
    label = "" if _only_mentions_a_wish(segment) else segment.lead
    is_from_elsewhere = not raised and not re.search(r"(?i)\b(?:nan|inf)\b", text) and not segment.remark.endswith(":")
    if cues.names_a_reference(label, script) or (
        is_from_elsewhere and cues.fails_only_elsewhere(label, segment.remark)
    ):
        label = "expected"
    if not raised:
        text = _INLINE_LABEL.sub(lambda own: own[0] if own[1].lower() in script.lower() else f"{own[1]}:\n", text)
    if not raised and not re.search(r"(?i)expect|should be", script):
        text = _BRACKETED_WISH.sub(r" <- expected \1", text)
    if _HEADLESS_ASSERTION.match(text) and "except" not in script:
        return [Claim(text=text, raised=Raised(type="AssertionError", message=text))]
    # What was got has a place of its own, so "which gives" here ends a derivation.
    if cues.is_under_expected(segment.heading, _DERIVES.sub("", label) if has_actual_section else label):
        if cues.disowns(segment.remark) and not cues.says_expected(label.replace(segment.heading, "")):
            label = ""
        else:
            label = f"{label} expected"
    return _read(text, label)


def is_under_actual(segment: Segment) -> bool:
    return bool(_ACTUAL_HEADING.match(segment.heading))


def disown_expected(claims: list[Claim], in_title: list[Claim]) -> list[Claim]:
    """The only pasted output is what came out, whatever its heading, if it holds what the title complains of."""
    faults = {claim.text.lower() for claim in in_title if claim.role == "got"}
    pasted = [claim for claim in claims if not claim.in_prose]
    if len(pasted) != 1 or pasted[0].role == "got":
        return claims
    values = {value.lower() for value in outputs.VALUE.findall(pasted[0].text)}
    if not (faults & values & {"nan", "inf"}) and not (values and values <= faults):
        return claims
    return [claim.model_copy(update={"role": "got"}) if claim is pasted[0] else claim for claim in claims]


def _only_mentions_a_wish(segment: Segment) -> bool:
    """A finished sentence introduces no block if it is under "Actual behavior", or gives the wanted value itself."""
    is_apart = _ACTUAL_HEADING.match(segment.heading) or (
        cues.states_the_wish(segment.lead) and "\n" in segment.text.strip() and "expect" not in segment.heading.lower()
    )
    return bool(is_apart) and segment.lead.endswith(".") and cues.says_expected(segment.lead)


def _is_explanation(segment: Segment, script: str) -> bool:
    """A formula, or a summary with arrows, in a block of its own."""
    if script and "\u2192" not in script and all(re.search(r"[a-z)] +\u2192", row) for row in segment.text.split("\n")):
        return True
    has_variables = re.search(r"(?<![\w.'])[a-z](?![\w.'])", segment.text)
    return cues.quotes_a_definition(segment.lead) and bool(has_variables)


def _describes_setup(segment: Segment, text: str) -> bool:
    lines = [line for line in text.split("\n") if line.strip()]
    if _SETUP_LEAD.search(segment.lead) or 2 * sum(map(outputs.is_setup, lines)) > len(lines):
        return True
    if all(re.match(r"\d\. [^\W\d]", line) for line in lines if outputs.VALUE.search(line)) and "dtype" not in text:
        return not re.search(r"float\d|int\d", text)  # a template's numbered instructions
    is_introduced = re.search(r"(?i)output|result|prints|\bg[eo]t\b|gives", segment.lead) or re.search(
        r"tensor\(|\[ *-?\d", text
    )
    return bool(_SETUP_HEADING.search(segment.heading) and not is_introduced)


def _read(text: str, label: str) -> list[Claim]:
    if failure := outputs.find_raised(text):
        before, raised = failure
        traceback = text[len(before) :].strip("\n")
        return [*_read(before, label), Claim(text=traceback, raised=raised, device=cues.device_in_label(label))]
    # A traceback that was cut short holds line numbers and source, and no result.
    text = "\n".join(takewhile(lambda line: not outputs.opens_frames(line), text.split("\n")))
    claims = []
    for own_label, body in _runs(outputs.without_noise(text)):
        words = own_label if own_label and not re.fullmatch(r"(?i)(?:output|result)s?:", own_label) else label
        remarks = [found[1] for line in body if (found := outputs.REMARK.search(line))]
        plain = "\n".join(outputs.REMARK.sub("", line).rstrip() for line in body).strip("\n")
        plain = _RESULT_ARROW.sub("", plain)
        if not outputs.VALUE.search(plain) and not re.search(r"float\d|int\d", plain):
            continue
        if all(re.fullmatch(r"[a-z]\w*\[[\d:, ]+\]", line) for line in plain.split("\n")):
            continue  # `a[0]` is code
        is_expected = cues.says_expected(words) or any(re.fullmatch(r"(?i)expected\W*", said) for said in remarks)
        judged = cues.judgement(" ".join(remarks)) if len(body) <= 2 * len(remarks) else None
        if not remarks and len(words) <= MAX_LABEL_CHARACTERS and not re.search(r"(?i)the bug|bug\W*$", words):
            judged = cues.judgement(words)
        elif not remarks and (called := _CALLED.search(words[-MAX_LABEL_CHARACTERS:])):
            judged = cues.judgement(called[1]) and cues.judgement(words)
        claims.append(
            Claim(
                text=plain,
                role="expected" if is_expected else "got",
                judged=None if is_expected else judged,
                device=cues.device_in_label(words) if len(words) <= 2 * MAX_LABEL_CHARACTERS else None,
            )
        )
        claims += _expected_in(remarks)
    return claims


def _expected_in(remarks: list[str]) -> Iterator[Claim]:
    for remark in remarks:
        found = re.search(r"(?i)(?:should be|expected):? +(?!(?:at|in|on|for|from) )(.+)", remark)
        if found and outputs.looks_like_output(value := re.sub(r"^(\d)\.$", r"\1", found[1])):
            yield Claim(text=value, role="expected", in_prose=True)


def _runs(text: str) -> list[tuple[str, list[str]]]:
    """Split one block that holds several labelled runs, such as "# CPU" and "# GPU"."""
    runs: list[tuple[str, list[str]]] = [("", [])]
    for line in text.split("\n"):
        is_comment = line.startswith(("# ", "// ")) and not outputs.looks_like_output(line.lstrip("#/ "))
        if is_comment or (len(line) < MAX_LABEL_CHARACTERS and _RUN_LABEL.fullmatch(line) and _is_bare(line)):
            runs.append((line, []))
        else:
            runs[-1][1].append(line)
    return runs


def _is_bare(line: str) -> bool:
    return not outputs.VALUE.search(re.sub(r"(?i)\brun \d+|[A-Z_\d]+=\S+", "", line))
