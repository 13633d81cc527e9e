"""Tries the newest release, and bisects in both directions from the one that shows the fault."""

import math
from collections.abc import Sequence

from packaging.version import Version

from repro.experiment.matrix import result_of
from repro.followup.bench import Bench, OutOfTimeError
from repro.followup.bisection import bounds, next_release
from repro.followup.fault import Fault
from repro.followup.standing import Agrees, judge_release
from repro.verdict import Release, Standing, Timeline

MIN_CONFIDENCE = 0.66  # syzbot disowns a bisection below this


def trace_releases(bench: Bench, fault: Fault, installable: Sequence[str], agrees: Agrees) -> Timeline:
    ran = Version(Version(bench.environment().version or "0").base_version)
    start = next((each for each in installable if Version(each) == ran), str(ran))
    older = [each for each in reversed(installable) if Version(each) < ran]
    newer = [each for each in installable if Version(each) > ran]
    shown = fault.anchor.tally
    result = result_of(shown, fault.evidence.symptom)
    tried = {start: Release(version=start, standing=Standing.BAD, result=result, runs=len(shown.runs))}
    known: dict[str, Standing] = {}

    def attempt(version: str) -> None:
        bench.progress(f"Trying release {version}")
        tried[version] = judge_release(bench, fault, version, agrees)
        known[version] = tried[version].standing

    partial = False
    try:
        if newer:
            attempt(newer[-1])
        for line in (newer, older) if bench.options.bisect else ():
            while version := next_release(line, known):
                attempt(version)
    except OutOfTimeError:
        partial = True
    (first_bad, good_before), (last_bad, good_after) = (_ends(start, line, known) for line in (older, newer))
    clean = [each.runs for each in tried.values() if each.standing is Standing.GOOD]
    return Timeline(
        releases=tuple(sorted(tried.values(), key=lambda each: Version(each.version))),
        installable=(*reversed(older), start, *newer),
        bisected=bench.options.bisect,
        partial=partial,
        good_before=good_before,
        first_bad=first_bad,
        last_bad=last_bad,
        good_after=good_after,
        confidence=math.prod(1 - fault.rate.miss(runs) for runs in clean) if fault.rate and clean else None,
    )


def _ends(start: str, line: Sequence[str], known: dict[str, Standing]) -> tuple[str, str | None]:
    bad, good = bounds(line, known)
    return line[bad] if bad >= 0 else start, line[good] if good < len(line) else None


def fixed_in(timeline: Timeline) -> str | None:
    """The first good release, once every release before it has been tried and none after it is known to be faulty."""
    if timeline.good_after is None or (timeline.confidence or 1) < MIN_CONFIDENCE:
        return None
    order, tried = timeline.installable, {each.version for each in timeline.releases}
    between = order[order.index(timeline.last_bad) : order.index(timeline.good_after)]
    return timeline.good_after if tried.issuperset(between) else None
