"""Values that the reporter states in a sentence, as got or as expected."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest

from repro.intake import cues, outputs
from repro.intake.listing import Segment
from repro.intake.prose import PARTS, is_guess
from repro.intake.report import Claim
from repro.intake.syntax import kind_of

_WORDS = {"zero": "0", "zeros": "0", "zeroes": "0", "ones": "1", "one": "1", "nans": "nan", "infinity": "inf"}
_FILLER = (
    r"(?:(?:be|is|are|was|were|to|of|as|the|an?|it|all|exactly|about|around|roughly|approximately|near|nearly|close|"
    r"always|just|only|equal|get|see|give|return|print|output|result|value|answer|gradient|grad|loss|here|me|back|"
    r"something|"
    r"difference|wrong|incorrect|have been|being|would|both|each|(?:sum|add|come)s?(?: up| out)?|stay|remain|still|"
    r"also|gives|returns|equals?|produce|yield|contain|hold|evaluate|(?:an? )?(?:array|tensor|vector|matrix) of|"
    r"like|precisely|logically|actually|clearly|obviously|really|simply)\b[ :,]+){0,6}"
)
# "1,000" is one number and "1, 2 of them" is no list, so a list has spaces and either three items or only fractions.
_FRACTION = r"[-+]?\d*+\.\d++(?:e[-+]?\d++)?"
_ITEM = rf"(?:{outputs.NUMBER}|nan\b|-?inf\b)"
_SEVERAL = (
    rf"{_ITEM}(?:, {_ITEM}){{1,40}}(?:,? and|,) {_ITEM}|{_FRACTION}(?:,| and) {_FRACTION}(?! (?:on|for|with|in)\b)"
)
_VALUE = (
    rf"(?:[~\u2248]? ?(?P<span>`[^`\n]{{1,300}}`)|"
    rf"\"?(?P<list>\[[-+\d.,e \[\]naif]{{1,300}}\]|(?:tensor|array)\([-\d\[ni][^()]{{0,300}}\))|"
    rf"[~\u2248]? ?(?P<number>{_SEVERAL}|{outputs.NUMBER})"
    r"(?!\.?\d|[a-zA-Z%^*]|[-/]\w| [+*/] | (?:times|x|ms|s|seconds|of|[GM]B|bits?|elements|dim\w*|runs|out)\b)|"
    r"(?P<word>zero(?:e?s)?|ones|one(?=[.,]|$| (?:everywhere|here|but|for|in every)\b)|nans?|-?inf(?:inity)?|"
    r"(?-i:True|False))\b(?!-))"
)
_EXPECTED = re.compile(
    r"(?i)(?:\b(?:should|ought|must|supposed|(?:has|have|needs?) to(?= be\b)|want(?:ed)?(?= [-\d\[`])|"
    r"(?<!\bas )expect(?:ed(?: \w+(?= (?:is|was|are) ))?|ing|s)?|"
    r"instead of|rather than|"
    r"(?:correct|right|true|exact) (?:value|answer|result|output|gradient)s?)\b[ :*]+|(?:应该|期望|"
    r"预期)[是为\uff1a: ]*)" + _FILLER + _VALUE
)
# "Expected a gradient sum of 288", "I expect the last row to be 3".
_EXPECTED_QUANTITY = re.compile(
    r"(?i)\b(?:(?<!\bas )expect(?:ed|ing|s)?|should (?:have|give|get|see|be|produce|return))"
    r"(?: (?!(?:but|and|got|get|instead|not|shape|size|length|order|version|batch|rate)\b)[\w`.()'-]{1,30}){1,5}?"
    rf" (?:of|to(?= [a-z])) {_FILLER}{_VALUE}"
)
_BY_RIGHTS = re.compile(
    r"(?i)(?:\bdefined (?:as|to be)|\bwould have thought|\bdesired (?:output|result|value):?|"
    r"\b(?:python|numpy|scipy)(?:'s)?(?: \S+)? (?:would|correctly) (?=give|return)|\bused to (?=produce|give|return|"
    r"print|be\b)|\b(?:while|whereas|but|when|"
    r"although) the (?:real )?answer is|"
    r"\b(?:while|whereas|but) (?:the|a|my) (?:dense|reference|manual|naive|explicit|analytic\w*|hand.written|"
    r"closed.form) (?:\w+ )?(?=gives|returns)|"
    r"(?<!should )(?<!to )\b(?:g[eo]ts?|gives|returns|prints) [-`\[\]\d.e, ]{1,80}? (?:and |but )?not(?= [-\d\[`])|"
    r"\bshould be [-+*/()\d. ]{3,80}=|"
    r"\b(?:correct|right|true|exact|real) (?:sum|mean|total|product|norm|loss|derivative|one) (?=is|would|being))"
    rf" ?{_FILLER}{_VALUE}"
)
_EXPECTED_AFTER = re.compile(rf"(?i)(?:\(|^){_VALUE} (?:expected\)|is what (?:i|we)(?:'d| would)? expect)")
_THOUSANDS = re.compile(r"(?<=[a-z] )\d{1,3}(?:,\d{3}){1,6}(?![\d,]\d)")
_SIMPLE_FRACTION = re.compile(r"(?<= be )(-?\d{1,3})/([1-9]\d{0,2})(?=[.,]? |\.?$)(?! of\b)")
_CONTRASTED = re.compile(r"\b(?:whereas|while) [^?]*\bwould\b[^?]*$")
_BOLD = re.compile(r"(?<![\w)*])\*\*(?=\S)([^*]{1,200})(?<=\S)\*\*(?!\w)")
_AGREEMENT = re.compile(
    r"(?i)\b(?:should|ought to|must|supposed to|expect\w*(?: [\w`.]+){0,6} to)(?: (?:all|both|always|exactly))? "
    r"(?:match|agree|coincide|(?:be|give|return|produce|print|have) (?:exactly |nearly |almost )?"
    r"(?:the same|identical|equal(?! (?:to )?[-\d])|consistent|equivalent))\b|"
    r"\bexpect\w* (?:the same|identical|equal) (?:result|output|value|number|gradient)"
)
_ASIDE = re.compile(rf"(?i)\bshould\b[^()]{{0,200}}\((?:about|around|roughly|i\.e\.,?|~|=) ?{_VALUE}\)")
_CALLED_RIGHT = re.compile(
    rf"(?i)(?:\(|^|= |\b(?:think|believe|where|whereas|when|while|but|although|though) ){_VALUE} (?:is|was|would be) "
    r"(?:expected|correct|right|the (?:correct|right|true|expected) \w+(?: here)?|what it should \w+)(?=[.,;)]|$)"
)
_GOT = re.compile(
    r"(?i)\b(?:g[eo]ts?|getting|gives?|gave|returns?|returned|prints?|printed|printing|yields?|produces?|"
    r"outputs?(?! (?:are|were) (?:about|around|roughly|of)\b)|delivers?|observed?(?= `)|throws|raises|"
    r"(?<=\bi )(?:see|saw)|(?<=\bwe )(?:see|saw)|see(?= `)|"
    r"c[ao]mes? out|results? in|evaluates|becomes?|"
    r"results?(?=:)|actual|(?:result|output|value) (?:is|was))\b[ :*]+" + _FILLER + _VALUE
)
_STATED = re.compile(
    rf"(?i)(?:(?<=\)`) (?:is|=|==|->) |\b(?:result|output|gradient|grad)s? (?:is|are) (?=all (?:zero|nan|inf))|"
    rf"\b(?:is|are|was) (?=.{{1,60}} (?:instead of|rather than))){_FILLER}{_VALUE}"
)
_WORKED_OUT = re.compile(
    r"(?i)\b(?:by hand|on paper|analytically|mathematically|in exact arithmetic|in theory)\b"
    r"(?:(?!\b(?:but|while|whereas|yet|and)\b)[^;]){0,80}?\b(?:is|are|gives?|get|equals?|comes to)\b "
    + _FILLER
    + _VALUE
)
_IMPOSSIBLE = re.compile(
    r"(?i)(?:\bno way|\bcannot|\bnever|\bimpossible|\bnot|n't|\bno longer|\bnor)(?: [\w']+){0,4} $"
)
_ANOTHER = re.compile(
    r"(?i) (?P<first>(?:with|on|in|for) [^,;]{1,60}?),? (?P<joint>but|and|while|whereas|vs\.?) "
    rf"{_VALUE} (?P<second>(?:with|on|in|for) [^,;]{{1,60}})"
)
_AND_ANOTHER = re.compile(rf"(?i) and {_VALUE}(?: respectively)?(?=[.,;]|$)")
_NOT_AT_ALL = re.compile(r"(?i)(?:\bnever|\bnot|n't)(?: have| really)? $")
_OUTSIDER = re.compile(r"(?i)\b(?:mathematica|wolfram ?(?:alpha)?|matlab|octave|mpmath|calculator)(?: \w+ly| both)? $")
_REFERENCE = re.compile(
    r"(?i)(?:^|\s)(?:numpy|scipy|python|mpmath|matlab|by hand|the reference)\b(?!\.)(?:\S* \w+)? *$|"
    r"(?:^|\s)(?:numpy|np|scipy)\.[\w.]+ $|"
    r"(?:^|[:(] ?|while |and )`(?:numpy|np|scipy|math|mpmath)\.[^`]*`(?: and `[^`]*` both| correctly)? $"
)
_CONTRAST = re.compile(r"(?i) (?:where|and) (?=(?:on )?(?:the |my )?[cgt]pu\b)")


def prose_claims(sentences: list[str], framework: str | None, has_pasted_output: bool) -> list[Claim]:
    claims: dict[tuple[str, str], Claim] = {}
    for sentence, following in zip_longest(sentences, sentences[1:], fillvalue=""):
        for claim in _claims_in(_plain(sentence), framework, has_pasted_output):
            lead, _, rest = sentence.partition(claim.text or "\n")
            after = rest if PARTS.search(rest) else following
            if claim.role == "got" and not claim.raised and cues.fails_only_elsewhere(lead + claim.text, after):
                claim = Claim(text=claim.text, role="expected", in_prose=True)
            if claim.text:
                claims.setdefault((claim.role, claim.text), claim)
    return list(claims.values())


def _plain(sentence: str) -> str:
    unmarked = _BOLD.sub(r"\1", sentence).replace("\u2212", "-")
    unmarked = _SIMPLE_FRACTION.sub(lambda found: f"{int(found[1]) / int(found[2]):.8g}", unmarked)
    return _THOUSANDS.sub(lambda number: number[0].replace(",", ""), unmarked)


def with_section_roles(claims: list[Claim], segments: list[Segment], framework: str | None) -> list[Claim]:
    """Where a form has both sections, "The output is 0" under "Expected behavior" is a wish."""
    sections: defaultdict[str, list[str]] = defaultdict(list)
    section = ""
    for line in (line.text for segment in segments if segment.kind == "prose" for line in segment.lines):
        if heading := re.match(r"#+ \W*(\w+)|\*\*(\w+)[\w ]*:?\*\*:?$", line):
            section = (heading[1] or heading[2]).lower()
        else:
            sections[section].append(line)
    if "actual" not in sections:
        return claims
    plain = [
        text
        for text in cues.clauses("\n".join(sections["expected"]))
        if not re.search(r"(?i)\b(?:but|however|i)\b", text)
    ]
    wished, got = (
        {claim.text for claim in prose_claims(sentences, framework, False) if claim.role == "got"}
        for sentences in (plain, cues.clauses("\n".join(sections["actual"])))
    )
    return [
        Claim(text=claim.text, role="expected", in_prose=True)
        if claim.in_prose and claim.text in wished - got
        else claim
        for claim in claims
    ]


def _claims_in(sentence: str, framework: str | None, has_pasted_output: bool) -> Iterator[Claim]:
    patterns = (_EXPECTED, _EXPECTED_QUANTITY, _BY_RIGHTS, _EXPECTED_AFTER, _ASIDE, _WORKED_OUT, _CALLED_RIGHT)
    expected = [found for pattern in patterns for found in pattern.finditer(sentence)]
    for found in sorted([*expected, *_GOT.finditer(sentence), *_STATED.finditer(sentence)], key=re.Match.start):
        text, before = _value_of(found), sentence[: found.start()]
        if found in expected:
            # In "I expected this instead of X" and "I did not expect X", X is what came out.
            is_reversed = found[0].lower().startswith(("instead", "rather")) and cues.says_expected(before)
            if not is_reversed and not (found[0].lower().startswith("expect") and _NOT_AT_ALL.search(before)):
                yield Claim(text=text, role="expected", in_prose=True)
            continue
        is_marked = found["span"] or (framework != "numpy" and _is_reference(before)) or _OUTSIDER.search(before)
        if any(other.end() == found.end() for other in expected) or (has_pasted_output and not is_marked):
            continue
        vanishes_elsewhere = text == "0" and re.search(r"(?i)\b(?:with|without|if|when)\b[^,;]*$", before)
        if vanishes_elsewhere or _IMPOSSIBLE.search(before):
            continue
        another = _ANOTHER.match(sentence, found.end())
        for claim in _pair(text, another) if another else [_got(text, sentence, found, framework)]:
            # Beside a pasted output, a bare value in a sentence is as often about some other computation.
            is_specific = claim.raised or claim.device or claim.judged or claim.text in ("nan", "inf", "-inf")
            is_sound = (
                is_specific if has_pasted_output else found["span"] or not is_guess(_CONTRASTED.sub("", sentence))
            )
            if claim.role == "expected" or is_sound:
                yield claim
            if claim.role == "expected" and (second := _AND_ANOTHER.match(sentence, found.end())):
                yield Claim(text=_value_of(second), role="expected", in_prose=True)


def _pair(text: str, another: re.Match[str]) -> list[Claim]:
    """Two values, each under its own condition. Two releases or settings do not tell which value is the fault."""
    conditions = (another["first"], another["second"])
    devices = [cues.device_in_label(condition) for condition in conditions]
    is_one_run = another["joint"] == "and" and all(condition.startswith("for") for condition in conditions)
    if devices[0] == devices[1] and not is_one_run:
        return []
    values = (text, _value_of(another))
    return [Claim(text=value, in_prose=True, device=device) for value, device in zip(values, devices, strict=True)]


def _got(text: str, sentence: str, found: re.Match[str], framework: str | None) -> Claim:
    before = _CONTRAST.split(PARTS.split(sentence[: found.start()])[-1])[-1]
    part = before + found[0] + _CONTRAST.split(PARTS.split(sentence[found.end() :])[0])[0]
    part = re.sub(r" \([^()`]{12,}\)", "", part)  # "nan on the CPU (it works on the GPU)"
    if (framework != "numpy" and _is_reference(before)) or _OUTSIDER.search(before):
        return Claim(text=text, role="expected", in_prose=True)
    raised = outputs.find_raised(text)
    return Claim(
        text=text,
        in_prose=True,
        judged=cues.judgement(part),
        device=cues.device_in_label(part.replace(found[0], " ")),
        raised=raised[1] if raised else None,
    )


def _is_reference(subject: str) -> bool:
    return bool(_REFERENCE.search(re.sub(r" \([^()`]*\)", "", subject)))


def expects_match(sentences: list[str]) -> bool:
    return any(_AGREEMENT.search(sentence) for sentence in sentences)


def remarked_expectations(script: str, known: list[Claim]) -> list[Claim]:
    """A whole sentence in a comment, such as "# The answer should be 11"."""
    comments = re.findall(
        r"(?im)(?:^| )# ?((?:the )?(?:\w+ )?(?:answer|result|output|sum|gradient) should .{1,200})", script
    )
    seen = {claim.text for claim in known if claim.role == "expected"}
    return [c for c in prose_claims(comments, None, True) if c.role == "expected" and c.text not in seen]


def _value_of(found: re.Match[str]) -> str:
    if found["span"]:
        text = found["span"].strip("` ")
        is_value = outputs.looks_like_output(text) and kind_of(text) in ("value", "text")
        return text if is_value or outputs.starts_traceback(text) else ""
    word = (found["word"] or "").lower()
    if word in ("true", "false"):
        return word.title()
    numbers = re.split(r",? and |, ", (found["number"] or "").rstrip("."))
    if len(numbers) > 1:
        return f"[{', '.join(numbers)}]"
    return found["list"] or numbers[0] or _WORDS.get(word, word)
