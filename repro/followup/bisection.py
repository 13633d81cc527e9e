"""Chooses which release to try next. It runs nothing itself."""

from collections.abc import Mapping, Sequence

from repro.verdict import Standing

FAULTY = (Standing.BAD, Standing.HIDDEN)
# With no good release in sight, this many in a row that say nothing end the search: the script needs a newer API.
MAX_SILENT = 3


def bounds(line: Sequence[str], known: Mapping[str, Standing]) -> tuple[int, int]:
    """`line` leads away from a faulty release. The last faulty place (-1 at least) before the first good one."""
    good = next((at for at, release in enumerate(line) if known.get(release) is Standing.GOOD), len(line))
    return max((at for at in range(good) if known.get(line[at]) in FAULTY), default=-1), good


def next_release(line: Sequence[str], known: Mapping[str, Standing]) -> str | None:
    bad, good = bounds(line, known)
    untried = [at for at in range(bad + 1, good) if line[at] not in known]
    silent = [at for at in range(bad + 1, good) if line[at] in known]
    # Releases that cannot run the script come in stretches, so the near side of one is the better bet.
    near = [at for at in untried if not silent or at < silent[0]]
    if not untried or (not near and good == len(line) and len(silent) >= MAX_SILENT):
        return None
    choices = near or untried
    return line[choices[(len(choices) - 1) // 2]]
