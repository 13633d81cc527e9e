"""Reads what the reporter says they changed or fixed. Guesses, questions and quotations are passed over."""

import re
from collections.abc import Iterator

from repro.reading.diffs import GEMM_CALL, MATH_MODE
from repro.reading.signs import FAIR, STRONG, Sign, code
from repro.verdict import CauseId

SENTENCE_CHARACTERS = 600

_NOT_THEIR_PROSE = re.compile(r"(?m)^ {0,3}(?:>|- \[ \]).*|^ {0,3}```[^`]*```")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n(?![a-z`(])|\s[*#]+\s")
_CLAUSE_END = re.compile(r"(?i);|\b(?:but|whereas|however|although)\b")
_GUESS = re.compile(
    r"(?i)\b(?:guess\w*|think|suspect\w*|assum\w+|believe|wonder\w*|hope\w*|maybe|perhaps|probably|possibl[ey]|"
    r"likely|might|may|could|would|should|seems?|looks like|suggest\w*|will try|not tried)\b|\?"
)
_CURE = re.compile(
    r"(?i)\b(?:go(?:es)? away|went away|disappear\w*|vanish\w*|(?:fix|solv|resolv|cur)(?:es|ed)|is gone|work-?around|"
    r"(?:is|are|becomes?) (?:correct|right|fine|identical)|(?:gives?|get) the (?:correct|right|expected)|"
    r"pass(?:es)?\b(?! [a-z])|no longer (?:fails?|happens|occurs|differs?))"
)
_DENIAL = re.compile(r"(?i)\b(?:not|never|nothing|neither|still|no (?:effect|change|difference))\b|n't\b")
_NO_GRAPH = (
    r"(?:without|disabling|removing|turning off) `?(?:the )?(?:torch\.compile|(?:jax\.|@)?jit|fusion|"
    r"(?:graph )?optimi[sz]ations?)|\beager mode|ORT_DISABLE_ALL|opt_level ?= ?0|disable_jit"
)
_REMEDIES = (
    (GEMM_CALL, CauseId.GEMM_MODE, STRONG, "a change of GEMM routine"),
    (MATH_MODE, CauseId.GEMM_MODE, STRONG, "a change of math mode"),
    (re.compile(_NO_GRAPH, re.I), CauseId.GRAPH_OPTIMIZATION, FAIR, "turning graph optimisation off"),
    (re.compile(r"\.contiguous\(\)|ascontiguousarray"), CauseId.LAYOUT, FAIR, "a contiguous copy"),
    (
        re.compile(r"(?i)use_deterministic_algorithms|cudnn\.deterministic"),
        CauseId.NONDETERMINISM,
        FAIR,
        "deterministic mode",
    ),
    (
        re.compile(r"(?i)dropout(?:_p)? ?(?:=|to) ?0(?!\.\d*[1-9])|re-?seeding"),
        CauseId.UNSEEDED_RNG,
        FAIR,
        "removing randomness",
    ),
    (
        re.compile(r"(?i)zeros(?:_like)?\W{0,4} instead of \S{0,10}empty|zero(?:ing|-initiali[sz]ing|-filling) the"),
        CauseId.UNINITIALIZED_MEMORY,
        STRONG,
        "zeroing a buffer",
    ),
)

# A commit's or pull request's own account of what it repairs.
_FIXES = re.compile(r"(?i)\b(?:fix(?:es|ed)?|avoid|prevent)\b(.{0,120})")
_RACE = r"(?=.*\b(?:race|racy)\b)"
_FAULTS = (
    (re.compile(rf"(?i){_RACE}.*(?:layout|reorder|memory format)"), CauseId.LAYOUT_RACE),
    (
        re.compile(r"(?i) (?:\w+ ){0,3}uninitiali[sz]ed (?:memory|output|buffer|read|value)"),
        CauseId.UNINITIALIZED_MEMORY,
    ),
    (re.compile(r"(?i) (?:an? |the )?(?:b?f\w{0,4}16 |half |int\w* )?(?:over|under)flow\b"), CauseId.OVERFLOW),
)


def statement_signs(prose: str) -> Iterator[Sign]:
    """One sign for each cause at most: saying a thing twice does not make it surer."""
    signs: dict[CauseId | None, Sign] = {}
    for piece in _SENTENCE_END.split(_NOT_THEIR_PROSE.sub("", prose)):
        sentence = " ".join(piece[:SENTENCE_CHARACTERS].split())
        if not _GUESS.search(sentence):
            for clause in _CLAUSE_END.split(sentence):
                for sign in () if _DENIAL.search(clause) else _read_clause(clause):
                    signs.setdefault(sign.cause, sign)
    yield from signs.values()


def _read_clause(clause: str) -> Iterator[Sign]:
    if _CURE.search(clause):
        for pattern, cause, weight, remedy in _REMEDIES:
            if found := pattern.search(clause):
                named = CauseId.TF32 if "TF32" in found[0] else cause
                yield Sign(f"The reporter says that {remedy} removes the fault: {code(clause)}", named, weight)
    if fixes := _FIXES.search(clause):
        for pattern, cause in _FAULTS:
            if pattern.match(fixes[1]):
                yield Sign(f"The author names the fault being fixed: {code(fixes[0])}", cause, FAIR)
