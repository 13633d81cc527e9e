"""Figures in a sentence or a table with so many digits that they can only have been copied from a run."""

import re

from repro.intake import cues
from repro.intake.prose import is_guess
from repro.intake.report import Claim

MIN_DIGITS = 6
MAX_FIGURES = 4

_FIGURE = re.compile(r"(?<![\w./:=#@-])-?(\d{1,20}\.\d{1,40})(?:e[-+]?\d{1,3})?(?![\w%/]|\.\d| ?(?:[mnu]?s|[MG]Hz)\b)")
_JOINT = re.compile(r"[,;]|\b(?:and|but|while|whereas|against|versus|vs)\b")
_TELLS_A_RESULT = re.compile(
    r"(?i)^\||\b(?:[cgt]pu|cuda|g[eo]ts?|gives?|gave|returns?|prints?|it's|it is|comes? out|"
    r"results?|outputs?|sum|total|loss|diff\w*|errors?|gap)\b"
)
_NO_RESULT = re.compile(
    r"(?i)\b(?:inputs?|arguments?|constants?|driver|version|release|build|kernel|[mg]hz|bogomips|used to|by hand|"
    r"numpy|scipy|exact\w*|true|correct\w*|right|should|expect\w*|reference)\b|://"
)


def measured_claims(sentences: list[str], script: str, known: list[Claim]) -> list[Claim]:
    """For a report that gives its result in no other way. Many such figures are a study of several scripts."""
    taken = "\n".join([script, *(claim.text for claim in known)])
    claims: dict[str, Claim] = {}
    for sentence in (sentence for sentence in sentences if _TELLS_A_RESULT.search(sentence) and not is_guess(sentence)):
        for clause in _JOINT.split(sentence):
            for found in () if _NO_RESULT.search(clause) else _FIGURE.finditer(clause):
                if len(found[1].replace(".", "").strip("0")) >= MIN_DIGITS and found[1] not in taken:
                    claims.setdefault(
                        found[0], Claim(text=found[0], in_prose=True, device=cues.device_in_label(clause))
                    )
    return list(claims.values()) if len(claims) <= MAX_FIGURES else []
