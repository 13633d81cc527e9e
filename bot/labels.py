"""Labels for outcome and cause. The bot removes only those that its marker says it added."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from repro.verdict import Confidence, Outcome, Verdict


@dataclass(frozen=True)
class Relabelling:
    stale: tuple[str, ...]
    new: tuple[str, ...]
    own: tuple[str, ...]  # afterwards


def labels_for(outcome: Outcome | None, verdict: Verdict | None, names: Mapping[str, str]) -> list[str]:
    """A suspicion earns no label, since a label cannot say how sure it is."""
    causes = (
        [cause.id for cause in verdict.causes[:1] if cause.confidence is not Confidence.SUSPECTED] if verdict else []
    )
    return list(dict.fromkeys(names[key] for key in (outcome, *causes) if key and key in names))


def relabel(present: Iterable[str], own: Iterable[str], wanted: list[str]) -> Relabelling:
    """GitHub compares names without case. One that a person added first stays theirs."""
    there, mine, kept = ({name.lower() for name in names} for names in (present, own, wanted))
    return Relabelling(
        stale=tuple(name for name in own if name.lower() in there - kept),
        new=tuple(name for name in wanted if name.lower() not in there),
        own=tuple(name for name in wanted if name.lower() in mine or name.lower() not in there),
    )
