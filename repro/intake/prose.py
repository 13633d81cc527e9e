"""What the reporter's sentences say about the fault: whether it is gone, and whether it comes and goes."""

import re
from collections.abc import Iterator
from functools import lru_cache

from repro.intake import cues

MAX_LEAD_IN_WORDS = 7
_INTERMITTENT = re.compile(
    r"(?i)\b(?:intermittent\w*|sporadic\w*|flaky|now and then|randomly (?!init|gen|sampl|"
    r"chos)|at random|"
    r"non-?determinis\w+|run[ -]to[ -]run|(?:between|across) (?:\w+ )?(?:runs|passes|calls|executions)|on the next run|"
    r"once in a while|(?:once|one time|\d+ times?) (?:in|out of) (?:\d+|ten|twenty|a hundred)\b|every (?:few|"
    r"so often)|some runs|(?:out of|in) \d+ runs|not (?:repeatable|reproducible)|"
    r"same twice|keeps changing|flicker\w*|(?:call|pass)[ -]to[ -](?:call|pass)|"
    r"(?:repeatedly|twice|again|(?:several|multiple|many) times) (?:\w+ ){1,2}different\b|"
    r"same\b[^.]{0,60}\b(?:twice|(?:three|four|five|ten|several|\d+) times)\b[^.]{0,40}\bdifferent\b|"
    r"(?:differ|chang|var[yi]|moves?)\w* (?:\w+ ){0,4}(?:each|every) (?:time|run|call)|(?:each|every) (?:time|"
    r"run)\b.{0,40}\bdiffer)|有时|偶尔|每次.{0,12}不"
)
_CHANGE = re.compile(
    r"(?i)\b(?:differ|chang|var(?:y|ies|ia(?!n[ct]|ble))|(?:ir)?reproduc[ia]b|repeatab|(?:non-?|in|un)?determinis|seed|"
    r"(?:in)?consisten|(?:un)?stab|identical|same\b|flicker|fluctuat|move|drift|jump|run[ -]to[ -]run)|每次|不一[致样]"
)
_DENIED = re.compile(r"(?i)(?:\bnot|n't|\bno) (?:an? |just )?(?:flaky|intermittent|non-?determinis)\w*")
_SOMETIMES = re.compile(r"(?i)\b(?:sometimes|occasional\w*)")
_BY_INPUT = re.compile(
    r"(?i)\b(?:(?:for|with|on|at) (?:some|certain|particular|specific|a few) (?:\w+ )?|depend\w* on (?:the |"
    r"its )?(?:\w+ )?)"
    r"(?:input|value|shape|size|length|argument|number|dtype|ax[ie]|dim|magnitude|combination|matri|stride)|"
    r"(?<!not )(?<!non-)(?<!non )\b(?:is|fully|completely) deterministic\b|\bthe same (?:on )?(?:every|each) (?:time|"
    r"run)"
)
_SAME_INPUT = re.compile(
    r"(?i)\b(?:same|identical|fixed) (?:input|data|seed)|\bre-?run|\brun it (?:again|a few|several)"
)
_GUESS = re.compile(
    r"(?i)\b(?:i (?:think|guess|suspect|assume|believe|wonder|bet|read)|my guess|maybe|perhaps|probably|presumably|"
    r"might|"
    r"could (?:be|it|this|you)|would|(?:have not|haven't|didn't|did not|not yet|can't|cannot) (?:yet )?(?:tr[iy]|"
    r"test)\w*|"
    r"will try|going to|please try)\b|\?$"
)
PARTS = re.compile(r"(?i)[,;\uff0c] *|\s(?:but|while|whereas|although|though|however)\s| \((?=no\b|not\b)")
_MORE_DEVICES = re.compile(r"(?i)(?:(?:and|or|[cgt]pus?|[gr]tx|ti|[a-z]?\d{1,4})\b[ )./]*){1,12}")
_CURED = re.compile(
    r"(?i)\b(?:go(?:es)? away|went away|gone|disappear\w*|vanish\w*|"
    r"(?<!\ba )(?<!\bwith )fix(?:es|ed)(?![ -](?:seed|random|input|point|size))|solve[sd]|resolve[sd]|cure[sd]|"
    r"helps|helped|avoids|"
    r"(?:never|not|\w+n't) (?:been )?an? (?:problem|issue)|"
    r"no (?:problem|issue|error|difference|mismatch|nans?)|(?:\w+n't|not|never|cannot) (?:happen|occur|reproduce|see|"
    r"show|appear|affected)\w*|"
    r"(?:is|are|prints|gives|get) (?:exactly )?(?:0|zero)\b(?!\.\d)|identical|(?:are|is) (?:equal|consistent)|"
    r"removes the|"
    r"so it is)|没有?问题|^(?:and |but )?not (?:on|with|in|when)\b"
)
_PERSISTS = re.compile(
    r"(?i)\b(?:no (?:effect|change|luck|help|avail)|(?:makes?|made) no difference|changes? nothing|"
    r"nothing (?:change|help)\w*|either$|either(?=\.)|persists?|"
    r"remains?|regardless|can(?:not|'t) be (?:fixed|solved)|"
    r"(?:\w+n't|not|neither) (?:\w+ )?(?:help|fix|solve|change|resolve|matter|go away|make a)\w*|"
    r"still(?! (?:works|fine|correct|passes))|even (?:with|when|if|after|in|on)|same (?:problem|issue|error|wrong|"
    r"thing)|"
    r"also (?:happens|occurs|fails|wrong)|(?:happens|occurs|fails|wrong)\b.{0,40}\b(?:too|as well))\b"
)


def is_guess(sentence: str) -> bool:
    return bool(_GUESS.search(sentence))


@lru_cache(maxsize=4096)  # versions, trials, cards and the device each ask about every sentence
def outcome_of(words: str) -> bool | None:
    """True if the words say that the fault is gone, False if they say that it stays."""
    if _PERSISTS.search(words):
        return False
    if re.search(r"(?i)\b(?:should|ought|(?<!\bas )expect\w*|supposed|has to|must)\b", words):
        return None
    return True if _CURED.search(words) or cues.judgement(words) == "right" else None


def parts_with_outcome(sentence: str) -> Iterator[tuple[str, bool | None]]:
    """A part that says nothing, as in "With X=0, it works", takes the outcome of the next."""
    parts = [part.strip() for part in PARTS.split(sentence) if part.strip()]
    outcome = None
    for index, part in enumerate(parts):
        if outcome and _MORE_DEVICES.fullmatch(part):  # "no error on CPU, TPU and V100"
            yield part, outcome
            continue
        outcome = outcome_of(part)
        is_lead_in = re.match(
            r"(?i)(?:and |but )?(?:with|when|if|after|on|in|using|setting|i(?:'ve| have)? (?:also )?(?:tried|set|"
            r"tested))\b",
            part,
        )
        is_whole = re.search(r"(?i)\bit (?:is|does)(?:n't| not)$", part)
        is_brief = len(part.split()) <= MAX_LEAD_IN_WORDS or re.search(r"[_=`]|tried", part)
        if outcome is None and is_lead_in and is_brief and not is_whole and cues.judgement(part) is None:
            following = [
                p for p in parts[index + 1 : index + 3] if not re.match(r"(?i)(?:and )?(?:not|with|on|without)\b", p)
            ]
            outcome = next((found for found in map(outcome_of, following) if found is not None), None)
        yield part, outcome


def is_intermittent(sentences: list[str]) -> bool:
    """ "Sometimes" counts, unless the report also says that it is the input which decides."""
    told = [
        _DENIED.sub("", sentence) for sentence in sentences if not re.match(r"(?i)i (?:suspect|think|guess)", sentence)
    ]
    if any(map(_INTERMITTENT.search, told)):
        return True
    return any(map(_SOMETIMES.search, told)) and (
        any(map(_SAME_INPUT.search, told)) or not any(map(_BY_INPUT.search, told))
    )


def complains_of_change(sentences: list[str]) -> bool:
    """ "Sometimes wrong" is no such complaint: the reporter may know that the inputs are drawn anew."""
    return is_intermittent(sentences) and any(map(_CHANGE.search, sentences))
