"""Results that a reporter wrote into the script as comments."""

import ast
import re
from collections.abc import Iterator
from typing import Literal

from repro.intake import cues, outputs
from repro.intake.entry_points import silent_functions
from repro.intake.listing import Line
from repro.intake.report import Claim
from repro.intake.syntax import dotted_name, kind_of, nodes_of, split_comment

_CUE = re.compile(
    r"(?i)(?:[-=]{0,2}>+|=|\u2192|evaluates to|[\w.]+ (?:is|are)(?= [-\[\d]| nan| inf)|"
    r"(?:(?:i |we |but |it |this |the )?(?:will |now |currently )?"
    r"(?:prints?(?: out)?|out(?:puts?)?|results?|"
    r"returns?|gives?|got|gets?|actual|"
    r"expect(?:ed|s|ing)?|should (?:be|print|give|return)|wrong|correct|ok|bug)\b"
    r"(?: (?:an? |the )?(?:wrong|correct|incorrect))?(?: (?:is|value|output|"
    r"result))?))[:,]? *"
)
_REFERENCE = re.compile(r"(?i)numpy|scipy|mpmath|reference")
_SOURCE = re.compile(
    r"(?i)(?:on |with )?(?:cpu|gpu|cuda|jax|(?:py)?torch|mxnet|ort|tvm|eager|jit|compiled|numpy|scipy|mpmath|reference)"
    r"(?::| gives| returns) *(?!\d+\.\d+\.\d)"
)
_ARROW = re.compile(r"[^\d=>]{0,60}?[-=]{1,2}> *")
_EXPECTED_TOO = re.compile(
    r"(?i)[,;(/]? *(?:but )?\b(?:(?<!\bas )expected|should be|instead of|correct is|(?:numpy|scipy) (?:gives|"
    r"returns))\b:? *(.*?)\)?$"
)
_GOT_TOO = re.compile(r"(?i)[,;] *(?:but )?(?:i )?(?:got|gets?|actual|prints|returns)\b:? *(.*)$")
_STARTS_WITH_VALUE = re.compile(
    r"[\[(]|<[A-Za-z]|(?:tensor|[aA]rray|DeviceArray|np\.\w+|torch\.\w+)\(|(?:nan|[-+]?inf|True|False)\b|[-+]?\.?\d"
)
_TRAILING_WORDS = re.compile(
    r"(?<=[\d\])efn.])(?:,| -+|) +\(?(?!nan|inf|True|False)([^\W\d][^\d\[\]=]*|[!?\u2705\u274c\u2713\u2717].*)$"
)
_UNIT = re.compile(r"(?i)(?:bit|byte|dim\w*|element|row|column|channel|layer|thread|sample|group|step|gpu)s?\b ")
_WORDS_AFTER_ARRAY = re.compile(r"([\w.]*[\[(][^#]*?[\])]),? +((?:which|but|as|because|since|this|that) .*)")


def commented_claims(lines: list[Line], tree: ast.Module) -> Iterator[tuple[int, Claim]]:
    """Yield each claim with the line at which it stands. A bare expression that has one is marked as echoed."""
    labels = _printed_labels(tree)
    top_level = {id(statement) for statement in tree.body}
    shown = [node for node in nodes_of(tree) if isinstance(node, ast.Expr | ast.Assert)]
    silent = silent_functions(tree)
    unanswered = 0
    if announced := _announced(shown, lines, labels):
        yield from announced
        return
    for statement in sorted(shown, key=lambda node: node.lineno):
        end = statement.end_lineno or statement.lineno
        if outputs.asks_about_setup(lines[end - 1].text):
            continue
        if unanswered and (pasted := _pasted_in_string(statement)):
            yield end, Claim(text=pasted)
        called = (
            dotted_name(statement.value.func)
            if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
            else ""
        )
        prints = called.endswith("print")
        trailing = _read(_comment_on(lines, end).lstrip("# "), labels)
        below = list(_read_below(lines, end, labels))
        unanswered += prints
        if not (prints or id(statement) in top_level) or (called.endswith(".backward") and not below):
            continue
        for claim in trailing:
            yield end, claim.model_copy(update={"line": statement.lineno})
        tied = unanswered <= prints and id(statement) in top_level
        for number, claim in below:
            yield number, claim.model_copy(update={"line": statement.lineno if tied and not claim.raised else None})
        if trailing or below:
            unanswered = 0
            if (
                isinstance(statement, ast.Expr)
                and not prints
                and (trailing or tied)
                and "assert" not in called
                and called not in silent
            ):
                lines[statement.lineno - 1].echo = True


def _comment_on(lines: list[Line], number: int) -> str:
    """The line's own comment, or "# prints 3" on the assignment just above a bare `print(name)`."""
    code, comment = split_comment(lines[number - 1].text)
    printed = re.fullmatch(r"\s*print\((\w+)\)", code)
    if comment or not printed or number < 2:
        return comment
    assignment, above = split_comment(lines[number - 2].text)
    return above if assignment.lstrip().startswith(f"{printed[1]} =") and re.match(r"#+ ?prints\b", above) else ""


def _announced(
    shown: list[ast.Expr | ast.Assert], lines: list[Line], labels: frozenset[str]
) -> list[tuple[int, Claim]]:
    """Some reporters put each result above its print. The first print then has one above, and the last none below."""
    prints = [node for node in shown if lines[node.lineno - 1].text.startswith("print") and node.lineno > 1]
    prints.sort(key=lambda node: node.lineno)
    if not prints or any(_read_below(lines, prints[-1].end_lineno or 0, labels)):
        return []
    above = [(node.lineno, lines[node.lineno - 2].text) for node in prints]
    cued = [(line, text.lstrip("# ")) for line, text in above if text.startswith("#") and _CUE.match(text.lstrip("# "))]
    found = [(line, claim.model_copy(update={"line": line})) for line, text in cued for claim in _read(text, labels)]
    follows_a_result = any(node.lineno < prints[0].lineno for node in shown if node.end_lineno == prints[0].lineno - 2)
    return found if found and found[0][0] == prints[0].lineno and not follows_a_result else []


def _pasted_in_string(statement: ast.stmt) -> str:
    """Output kept between triple quotes at the end of a script."""
    value = statement.value if isinstance(statement, ast.Expr) and statement.col_offset == 0 else None
    text = value.value.strip("\n") if isinstance(value, ast.Constant) and isinstance(value.value, str) else ""
    rows = [row for row in text.split("\n") if outputs.VALUE.search(row)]
    return text if rows and all(map(outputs.looks_like_output, rows)) else ""


def _printed_labels(tree: ast.Module) -> frozenset[str]:
    texts = (node.value for node in nodes_of(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return frozenset(word[0] for text in texts if (word := re.search(r"[^\W\d]\w*", text)))


def _read(comment: str, labels: frozenset[str]) -> list[Claim]:
    """The claims in one comment, such as "3.0, expected 4.0"."""
    if outputs.starts_traceback(comment) and (found := outputs.find_raised(comment)):
        return [Claim(text=comment, raised=found[1])]
    cue = ""
    first = re.match(r"[^\W\d]\w*", comment)
    labelled = bool(first and first[0] in labels and outputs.looks_like_output(comment))
    if not labelled and (found_cue := _CUE.match(comment) or _SOURCE.match(comment)):
        cue, comment = found_cue[0], comment[found_cue.end() :]
    if not labelled and not _STARTS_WITH_VALUE.match(comment) and cue and (arrow := _ARROW.match(comment)):
        comment = comment[arrow.end() :]
    if not labelled and not _STARTS_WITH_VALUE.match(comment):
        return []
    is_expected = cues.says_expected(cue)
    other = (_GOT_TOO if is_expected else _EXPECTED_TOO).search(comment[:2000])
    text, remark = _split_remark(comment[: other.start()] if other else comment)
    if not outputs.VALUE.search(text) or (not cue and not labelled and _is_description(text, remark)):
        return []
    claims = [
        Claim(
            text=text,
            role="expected" if is_expected else "got",
            judged=None if is_expected else "wrong" if other else _verdict(cue, remark),
            device=cues.device_in_label(f"{cue} {remark}"),
        )
    ]
    if other and outputs.VALUE.search(other[1]):
        value = other[1] + ")" * (other[1].count("(") - other[1].count(")"))
        claims.append(Claim(text=_split_remark(value)[0], role="got" if is_expected else "expected"))
    return claims


def _verdict(cue: str, remark: str) -> Literal["right", "wrong"] | None:
    return cues.judgement(f"{cue} {remark}") or ("right" if _REFERENCE.search(cue) else None)


def _split_remark(text: str) -> tuple[str, str]:
    if not outputs.REMARK.search(text) and (found := _WORDS_AFTER_ARRAY.match(text[:500])):
        return found[1], found[2]
    found = outputs.REMARK.search(text) or (_TRAILING_WORDS.search(text) if len(text) < 500 else None)
    return (text[: found.start()].rstrip(), found[1]) if found else (text.rstrip(), "")


def _is_description(text: str, remark: str) -> bool:
    """As in "# 3 layers" or "# 2. run it"."""
    is_count = bool(re.fullmatch(r"\d+[.)]?", text) and remark)
    is_about_it = (cues.judgement(remark) or cues.device_in_label(remark)) and not _UNIT.match(remark)
    return (is_count and not is_about_it) or not outputs.looks_like_output(text)


def _read_below(lines: list[Line], start: int, labels: frozenset[str]) -> Iterator[tuple[int, Claim]]:
    """Comment lines after a statement. Consecutive values make one claim, and words between them are its label."""
    label = ""
    current: Claim | None = None
    texts: list[str] = []
    first = start
    for index in range(start, len(lines)):
        text = lines[index].text.strip()
        if text and not text.startswith("#"):
            break
        comment = re.sub(r"^#+ ?", "", text)
        if current and current.raised and text:
            texts.append(comment)
            continue
        claims = _read(comment.strip(), labels) if kind_of(comment) != "code" else []
        if not claims and current and outputs.looks_like_output(comment) and kind_of(comment) != "code":
            claims = [current.model_copy(update={"text": comment})]
        if current and (len(claims) != 1 or _kind(claims[0], label) != _kind(current, label)):
            yield first, _joined(current, texts, label)
            current, label = None, ""
        if not claims:
            label = comment or label
        elif len(claims) > 1:
            yield from ((index + 1, claim) for claim in claims)
        elif current:
            texts.append(comment if comment.strip() == claims[0].text else claims[0].text)
        else:
            current, texts, first = claims[0], [claims[0].text], index + 1
    if current:
        yield first, _joined(current, texts, label)


def _kind(claim: Claim, label: str) -> tuple[object, ...]:
    return claim.role == "expected" or cues.says_expected(label), claim.judged, claim.device, bool(claim.raised)


def _joined(claim: Claim, texts: list[str], label: str) -> Claim:
    text = "\n".join(texts)
    found = outputs.find_raised(text) if claim.raised else None
    return Claim(
        text=text,
        role="expected" if cues.says_expected(label) else claim.role,
        judged=claim.judged or cues.judgement(label),
        device=claim.device or cues.device_in_label(label),
        raised=found[1] if found else None,
    )
