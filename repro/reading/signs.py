"""Signs read from a report, and how they add up to suspects."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from repro.verdict import Cause, CauseId, Confidence

WEAK = 1  # fits the cause, and others too
FAIR = 2  # enough to name it
STRONG = 3  # an experiment or a fix that points at it alone
AGAINST = -100  # the reporter has ruled it out

MAX_SUSPECTS = 3
MAX_EVIDENCE = 4
QUOTED_CHARACTERS = 160


@dataclass(frozen=True)
class Sign:
    """A sentence that says what was read. With no cause it is a plain finding."""

    sentence: str
    cause: CauseId | None = None
    weight: int = 0
    operator: str | None = None


def suspects(signs: Iterable[Sign]) -> tuple[Cause, ...]:
    """Best first. A cause with no more than half the weight of the best is no rival to it."""
    by_cause: dict[CauseId, list[Sign]] = defaultdict(list)
    for sign in sorted(dict.fromkeys(signs), key=lambda sign: -sign.weight):
        if sign.cause:
            by_cause[sign.cause].append(sign)
    weights = {cause: sum(sign.weight for sign in found) for cause, found in by_cause.items()}
    best = max(weights.values(), default=0)
    named = [cause for cause, weight in weights.items() if weight >= FAIR and 2 * weight > best]
    return tuple(
        Cause(
            id=cause,
            confidence=Confidence.SUSPECTED,
            operator=next((sign.operator for sign in by_cause[cause] if sign.operator), None),
            evidence=tuple(sign.sentence for sign in by_cause[cause][:MAX_EVIDENCE]),
        )
        for cause in sorted(named, key=lambda cause: -weights[cause])[:MAX_SUSPECTS]
    )


def code(text: str) -> str:
    """The reporter's words as one short code span."""
    text = " ".join(text.replace("`", "").split())
    return f"`{text if len(text) <= QUOTED_CHARACTERS else text[: QUOTED_CHARACTERS - 3] + '...'}`"


def listed(names: Iterable[str], limit: int = 3) -> str:
    return ", ".join(code(name) for name in sorted(set(names))[:limit])
