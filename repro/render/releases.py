"""What the releases that were tried say, in plain text with backticks for code."""

import re
from dataclasses import dataclass
from itertools import groupby

from repro.figures import counted
from repro.verdict import Release, Standing, Timeline, Verdict

STANDINGS = {
    Standing.BAD: "shows",
    Standing.HIDDEN: "hidden by default",
    Standing.GOOD: "right",
    Standing.OTHER: "another result",
    Standing.SKIPPED: "skipped",
}
NEWEST = {
    Standing.BAD: "It is still there in {newest}.",
    Standing.HIDDEN: "It is only hidden in {newest}, and still there {result}.",
    Standing.GOOD: "It is gone in {newest}.",
    Standing.OTHER: "There is another result in {newest}, which is not known to be right ({result}).",
    Standing.SKIPPED: "It could not be tested in {newest} ({result}).",
}
# Each project's repository, and what its release tags begin with.
TAGS = {
    "mxnet": ("apache/mxnet", ""),
    "torch": ("pytorch/pytorch", "v"),
    "jax": ("jax-ml/jax", "jax-v"),
    "onnxruntime": ("microsoft/onnxruntime", "v"),
    "tvm": ("apache/tvm", "v"),
    "numpy": ("numpy/numpy", "v"),
}
PLAIN_VERSION = re.compile(r"[0-9]{1,4}(\.[0-9]{1,4}){1,3}")


@dataclass(frozen=True)
class Link:
    text: str
    url: str


@dataclass(frozen=True)
class Stretch:
    """Neighbours, among the releases that were tried, with the same result."""

    versions: str
    standing: Standing
    result: str
    state: str


def summary(verdict: Verdict) -> str:
    if not (timeline := verdict.timeline):
        return ""
    sentences = [_fix(timeline, verdict.fixed_in), _newest(timeline, verdict.fixed_in), _beginning(timeline)]
    if timeline.confidence is not None:
        percent = min(99, int(timeline.confidence * 100))
        sentences.append(f"It is intermittent: the confidence is {percent}% that no right release was only lucky.")
    if timeline.partial:
        sentences.append("Partial: the time budget ran out.")
    return " ".join(filter(None, sentences))


def stretches(timeline: Timeline) -> list[Stretch]:
    found = []
    for (standing, _), members in groupby(timeline.releases, _likeness):
        group = list(members)
        first = group[0]
        result = first.result + ("" if all(each.result == first.result for each in group) else f" on {first.version}")
        found.append(Stretch(", ".join(each.version for each in group), standing, result, _state(timeline, group)))
    return found


def compare_links(verdict: Verdict) -> list[Link]:
    """A verdict comes from a worker that handles strangers' code, so only plain version numbers reach an address."""
    timeline = verdict.timeline
    if not timeline or verdict.framework not in TAGS or not (timeline.bisected or verdict.fixed_in):
        return []
    repository, prefix = TAGS[verdict.framework]
    spans = (("start", timeline.good_before, timeline.first_bad), ("fix", timeline.last_bad, timeline.good_after))
    return [
        Link(f"The {event}: {old}...{new}", f"https://github.com/{repository}/compare/{prefix}{old}...{prefix}{new}")
        for event, old, new in spans
        if old and new and PLAIN_VERSION.fullmatch(old) and PLAIN_VERSION.fullmatch(new)
    ]


def _likeness(release: Release) -> tuple[Standing, str]:
    """Right results differ only by rounding."""
    return release.standing, "" if release.standing is Standing.GOOD else release.result


def _state(timeline: Timeline, group: list[Release]) -> str:
    words = STANDINGS[group[0].standing]
    if timeline.confidence is None or group[0].standing is not Standing.GOOD:
        return words
    return f"{words} in all of {counted(min(each.runs for each in group), 'run')}"


def _newest(timeline: Timeline, fixed_in: str | None) -> str:
    version = "".join(timeline.installable[-1:])
    newest = next((each for each in timeline.releases if each.version == version), None)
    named = f"{version}, the newest release{'' if timeline.bisected else ' at hand'}"
    if newest is None:
        return f"It was not tried in {named}."
    if version == fixed_in:
        return ""
    sentence = NEWEST[newest.standing].format(newest=named, result=newest.result.rstrip("."))
    unsearched = newest.standing is Standing.GOOD and not timeline.bisected
    return sentence + (" Bisecting finds the one that fixed it." if unsearched else "")


def _fix(timeline: Timeline, fixed_in: str | None) -> str:
    good = timeline.good_after
    if not good or not (timeline.bisected or fixed_in):
        return ""
    if fixed_in and _are_neighbours(timeline, timeline.last_bad, good):
        return f"Fixed in {good}."
    return f"Fixed after {timeline.last_bad}, in {good} at the latest."


def _beginning(timeline: Timeline) -> str:
    first, good = timeline.first_bad, timeline.good_before
    if not timeline.bisected:
        return ""
    if good:
        exact = _are_neighbours(timeline, good, first)
        return f"It began in {first}." if exact else f"It began after {good}, in {first} at the latest."
    if (first,) == timeline.installable[:1]:
        return f"It is already in {first}, the oldest release that can be installed."
    if timeline.partial and first == next((each.version for each in timeline.releases), first):
        return f"No release before {first} was tried."
    return f"It goes back to {first} at least; no older release is known to be right."


def _are_neighbours(timeline: Timeline, older: str, newer: str) -> bool:
    return (older, newer) in zip(timeline.installable, timeline.installable[1:], strict=False)
