"""The wording by which reporters mark a result as right, wrong or expected, and say where it came from."""

import re
from typing import Literal

from repro.intake.gpus import find_cards
from repro.intake.report import Device

MIN_EXPLANATION_WORDS = 8

_NEGATED = r"(?:n't|\bnot|\bno longer|\bnever)(?: \w+)? "
# Neither "the backward pass" nor "if you pass a list".
_PASSES = r"(?<!ward )pass(?:es|ed)?(?! (?:an?|it|to|as|into|through)\b| `)"
_GOOD = rf"(?:correct(?:ly)?|right|fine|ok(?:ay)?|good|works?|working|{_PASSES}|match(?:es)?|agrees?|as expected)"
_BAD = r"(?:wrong(?:ly)?|incorrect(?:ly)?|bad|bug(?:gy)?|broken|fail(?:s|ed|ing|ure)?|garbage|unexpected|mismatch)"
_RIGHT = re.compile(rf"(?i)\b{_GOOD}\b|[\u2713\u2714\u2705]|(?<!不)正确|(?<!不)正常")
_WRONG = re.compile(rf"(?i)\b{_BAD}\b|{_NEGATED}{_GOOD}\b|\?\?|[\u2717\u274c]|错误|不对|不正[确常]")
_EXPECTED = re.compile(
    r"(?i)(?<!\bas )(?<!un)\bexpect\w*|\bshould\b|\bought\b|\bdesired\b|\bwant(?:ed)?\b|(?:instead of|rather than):?$|"
    r"期望|期待|예상|기대|ожида|预期|应该|erwart|esperad|"
    r"attendu"
)
_GOT = re.compile(
    r"(?i)\b(?:actual\w*|got|get|gives?|instead(?! of)|observed|current\w*|as it is now|at present|but|however|prints|"
    r"returns)\b|实际|実際"
)
# "The second line is what it should be" leads to what was got, which holds both.
_ONE_PART = re.compile(
    r"(?i)\b(?:first|second|last|top|bottom|left|right|both|two)(?:-hand)? (?:line|row|column)s? (?:is|are|should)\b"
)
_OWN_RUN = re.compile(r"(?i)\b(?:in my case|on my (?:machine|side|system)|for me|right now|at the moment)\b")
_DISOWNS = re.compile(
    rf"(?i)(?:this|that|which|these|(?:the )?(?:\w+ )?above)\b[^.,]{{0,40}}(?:\b{_BAD}\b|{_NEGATED}{_GOOD}\b|"
    rf"what i g[eo]t)|"
    r"(?:but |however,? )?(?:there|it|this|these|they|the (?:\w+ ){1,3}?) ?should(?:n't| not| be no\b|"
    r" be .{1,40} instead)"
)
_CHANGE = re.compile(
    r"(?i)work-? ?around|\b(?:fixes|fixed (?:it|by)|(?:the|a|my|this|possible|following) (?:fix|patch|solution)|"
    r"propos\w+|suggest\w*)\b|"
    r"goes away|disappears"
)
_SOURCE = re.compile(r"(?i)github\.com/\S+/blob/|\b(?:these|those|following|this) lines?\b|\bimplement(?:ed|ation)\b")
_DEFINITION = re.compile(r"(?i)\b(?:formula|spec|specification|definition|defined (?:as|by)|docstring|docs says?)\b")
_RELEASE = re.compile(r"(?i)(?:torch|mxnet[\w-]{0,12}|jax|numpy|onnxruntime|tvm)(?:==| v?| version )(\d)\.(\d{1,2})\b")
_ALTERED = re.compile(r"(?i)\b(?:if|when|after)\b.{1,60}\b(?:altered|changed?|changing|replac\w+|remov\w+|rewrit\w+)\b")
_INPUT = re.compile(
    r"(?i)\binputs?(?: (?:data|tensor|array|matrix|values?|`\w+`))?(?: (?:is|are|was))?(?: as follows)?\W*$"
)
_REFERENCE = re.compile(
    r"(?i)(?:\b(?:the (?:correct|right|true|exact) (?:output|result|value|answer|gradient)s? (?:is|are|would be))|"
    r"(?:^|, |\b(?:while|whereas|but|and) )(?:(?P<numpy>numpy)|scipy|matlab|mathematica|mpmath)(?: \w+ly)? "
    r"(?:gives|returns|prints|produces|yields|outputs))(?: this| instead| the following)?\W*$"
)
_GENERATED = re.compile(
    r"(?i)\b(?:(?:generated|lowered|emitted|captured|traced) (?:\w+ )?(?:code|kernel|graph|source)|jaxpr|"
    r"(?:stable)?hlo|"
    r"(?-i:IR)|fx graph|assembly)s?(?: (?:is|are|looks like(?: this)?))?(?: as follows)?\W*$"
)
_MACHINE = re.compile(
    r"(?i)\b(?:(?:laptop|desktop|workstation|server|machine|cluster|node|instance|container|box|macbook|runner)s?|"
    r"locally|colab|windows|linux|macos|ubuntu|docker|raspberry|(?-i:CI|PC|VM))\b"
)
_AGAIN_BUT_WRONG = re.compile(
    rf"(?i)\b(?:{_BAD}|nonsense|meaningless|junk|rubbish|nans?|something else|"
    r"(?:different|other) (?:numbers|values|results?|outputs?))\b"
)
_BASELINE = re.compile(r"(?i)\b(?:without|w/o|unset|by default|default settings?|defaults?\b[):]*$)")
_DEVICE_WORDS: dict[Device, re.Pattern[str]] = {
    "cpu": re.compile(r"(?i)(?<![a-z])cpus?(?![a-z])"),
    "gpu": re.compile(r"(?i)(?<![a-z])(?:gpus?|cuda|[gr]tx|[avhp]100)(?![a-z])"),
    "tpu": re.compile(r"(?i)(?<![a-z])tpus?(?![a-z])"),
}
_GPU_CODE = re.compile(
    r"\bgpu\(|\.cuda\(|[\"'](?:cuda|gpu|mps|xpu)(?::[\d{%][^\"']{0,9})?[\"']|(?:CUDA|Tensorrt)ExecutionProvider|"
    r"torch\.cuda\.\w+Tensor|[\"']cuda -|\btry_gpu\("
)


def judgement(words: str) -> Literal["right", "wrong"] | None:
    """None where the words say neither, or both."""
    wrong = _WRONG.search(words)
    right = _RIGHT.search(_WRONG.sub("", words))
    if bool(wrong) == bool(right):
        return None
    return "wrong" if wrong else "right"


def says_expected(words: str) -> bool:
    """The last cue decides: "I expected zeros, but I get:" introduces what was got."""
    last = _last_sentence(words)
    if _ONE_PART.search(last):
        return False
    expected = max((found.end() for found in _EXPECTED.finditer(last)), default=0)
    return bool(expected) and not says_got(
        re.sub(r"(?i)^ (?:\w+ ){0,2}?(?:to )?(?:get|give|be)\b", "", last[expected:])
    )


def states_the_wish(words: str) -> bool:
    """As in "A frame of ones should average 1 at any size.", which needs no block to complete it."""
    _, *wished = _EXPECTED.split(_last_sentence(words))
    points_on = re.search(r"(?i)\b(?:below|follow\w*|this|these)\b", " ".join(wished))
    return bool(wished and re.search(r"(?<![\w.])\d", wished[-1])) and not points_on


def is_under_expected(heading: str, lead: str) -> bool:
    """Whether a block stands in a form's "Expected behavior" section, and is not introduced as what came out."""
    is_got = says_got(re.sub(r"(?i)\bto g(?:et|ive)", "", lead)) or _OWN_RUN.search(lead) or judgement(lead) == "wrong"
    return bool(re.match(r"(?i)\W*expected \w+\W*$", heading)) and not is_got


def fails_only_elsewhere(lead: str, after: str) -> bool:
    """As in "My laptop prints X. On the server it prints garbage", where X is the good result."""
    here, there = ({word.lower() for word in _MACHINE.findall(words)} for words in (_last_sentence(lead), after))
    return bool(here and there - here and _AGAIN_BUT_WRONG.search(after)) and not _AGAIN_BUT_WRONG.search(lead)


def disowns(remark: str) -> bool:
    """Whether the words after a block say that it is the faulty output."""
    return bool(_DISOWNS.match(remark))


def says_got(words: str) -> bool:
    return bool(_GOT.search(words))


def proposes_change(words: str) -> bool:
    return bool(_CHANGE.search(_last_sentence(words))) and judgement(words) != "wrong"


def points_into_source(words: str) -> bool:
    return bool(_SOURCE.search(words))


def quotes_a_definition(words: str) -> bool:
    last = _last_sentence(words)
    is_about_output = says_got(last) or says_expected(last) or re.search(r"(?i)output|result|value", last)
    return bool(_DEFINITION.search(last)) and last.rstrip("* ").endswith(":") and not is_about_output


def explains(words: str) -> bool:
    """A whole sentence that leads up to a block, and does not call it something that a program wrote."""
    is_about_output = says_got(words) or re.search(
        r"(?i)output|result|print|error|\bsee\b|\bruns?\b|produc|show", words
    )
    return words.endswith(":") and len(words.split()) >= MIN_EXPLANATION_WORDS and not is_about_output


def introduces_generated_code(words: str) -> bool:
    return bool(_GENERATED.search(_last_sentence(words)))


def introduces_input(words: str) -> bool:
    last = _last_sentence(words)
    is_about_output = says_got(last) or says_expected(last) or re.search(r"(?i)output|result|print|grad|error", last)
    return bool(_INPUT.search(last)) and not is_about_output


def names_a_reference(words: str, script: str) -> bool:
    """As in "while NumPy gives" or "the correct output is", before a block."""
    found = _REFERENCE.search(_last_sentence(words))
    return bool(found) and not (found and found["numpy"] and not re.search(r"torch|jax|mxnet|onnx|tvm", script))


def names_baseline(words: str) -> bool:
    return bool(_BASELINE.search(words))


def device_in_label(words: str) -> Device | None:
    # A line between two blocks may end the first one's sentence: "on the CPU, but it correctly gives:".
    own = re.sub(r"^(?:on|with|in) [^.]{0,60}? (?:but|and|while|whereas) (?=.*:$)", "", _last_sentence(words))
    named = [device for device, pattern in _DEVICE_WORDS.items() if pattern.search(own)]
    if not named and find_cards(own):
        return "gpu"
    return named[0] if len(named) == 1 else None


def release_in_label(words: str) -> tuple[int, ...]:
    """Major and minor number, where the words name one release of a framework."""
    named = set(_RELEASE.findall(words))
    return tuple(map(int, named.pop())) if len(named) == 1 else ()


def alters_the_script(words: str) -> bool:
    return bool(_ALTERED.search(_last_sentence(words)))


def device_in_code(source: str) -> Device | None:
    code = re.sub(r"(?m)(?:^|(?<=\s))#.*", "", source)
    return "gpu" if _GPU_CODE.search(code) else None


def _last_sentence(words: str) -> str:
    return re.split(r"(?<=[a-z)`][.!?]) +(?=[A-Z])", words)[-1]


def clauses(prose: str) -> list[str]:
    """Sentences, with wrapped lines joined and list items kept apart."""
    joined = re.sub(r"(?<=[\w,`])\n(?=[a-z`(])", " ", prose)
    pieces = re.split(r"\n|(?<=[^\s.][.!?]) +(?=[A-Z`(])|(?<=[a-z]{4}[.!?]) +|[\u3002\uff01\uff1f]", joined)
    return [piece.strip()[:600] for piece in pieces if piece.strip()]
