"""A comparison of two commits, in Markdown."""

from collections.abc import Iterable

from repro.reading import Reading
from repro.render.escaping import fenced, inline
from repro.revisions.comparison import Change, Comparison, Count, Line
from repro.revisions.rates import interval, is_significant
from repro.revisions.request import short

MAX_SEEDS_SHOWN = 12
MAX_SCRIPT_CHARS = 30000
HEADLINES = {
    Change.FIXED: "Fixed",
    Change.STILL_FAILING: "Still failing",
    Change.NEWLY_BROKEN: "Newly broken",
    Change.NO_CHANGE: "No change",
    Change.CANNOT_TELL: "Cannot tell",
    Change.FAILING: "The test fails",
    Change.PASSING: "The test passes",
}


def render_comparison(comparison: Comparison, diff: Reading | None = None) -> str:
    """`diff` is what was read from the change itself."""
    place = f" at `{short(comparison.head)}`" if comparison.base else ""
    ran = f"Ran {comparison.reproduction}. {comparison.method}" if comparison.reproduction else ""
    blocks = [
        f"### {inline(HEADLINES[comparison.change] + place)}",
        inline(comparison.summary),
        _table(comparison),
        _bullets([*_failures(comparison), *comparison.findings]),
        _suspected(diff) if diff else "",
        f"**Please supply:**\n\n{_bullets(comparison.missing)}" if comparison.missing else "",
        f"**How:** {inline(ran)}" if ran else "",
        f"**Limits:** {inline(' '.join(comparison.caveats))}" if comparison.caveats else "",
    ]
    if comparison.script:
        script = fenced(comparison.script[:MAX_SCRIPT_CHARS], "python")
        blocks.append(f"<details><summary>Script</summary>\n\n{script}\n\n</details>")
    return "\n\n".join(filter(None, blocks)) + "\n"


def _suspected(diff: Reading) -> str:
    notes = _bullets([*(f"`{cause.id}`: {' '.join(cause.evidence)}" for cause in diff.causes), *diff.findings])
    return f"**Read from the diff and not run, so only `suspected`:**\n\n{notes}" if notes else ""


def _table(comparison: Comparison) -> str:
    if not comparison.lines:
        return ""
    counted = comparison.base and any(line.p_value is not None for line in comparison.lines)
    sides = [f"Base `{short(comparison.base)}`", f"Head `{short(comparison.head)}`"] if comparison.base else ["Result"]
    header = ["Setting", *sides, *(["Difference"] if counted else [])]
    rows = [
        [
            _setting(line, comparison),
            *(_cell(count, line) for count in (line.base, line.head) if count),
            *([_difference(line)] if counted else []),
        ]
        for line in comparison.lines
    ]
    top, *rest = ("| " + " | ".join(map(inline, row)) + " |" for row in (header, *rows))
    return "\n".join([top, "|" + "---|" * len(header), *rest])


def _setting(line: Line, comparison: Comparison) -> str:
    several = len({each.test for each in comparison.lines}) > 1
    return (f"`{line.test}`, " if several else "") + line.setting + (" (emulated)" if line.emulated else "")


def _cell(count: Count, line: Line) -> str:
    if not count.runs:
        return count.result
    if not line.test and line.p_value is None:
        return f"{'shows' if count.failures else 'absent'}: {count.result}"
    low, high = interval(count)
    rate = f"{count.failures / count.runs:.1%}; 95% interval {low:.1%} to {high:.1%}".replace(".0%", "%")
    return f"{count.failures} of {count.runs} fail ({rate})"


def _difference(line: Line) -> str:
    if line.p_value is None:
        return ""
    return f"{'' if is_significant(line.p_value) else 'not '}significant (p = {line.p_value:.2g})"


def _failures(comparison: Comparison) -> Iterable[str]:
    for line in comparison.lines:
        for side, count in (("Base", line.base), ("Head" if comparison.base else "Release", line.head)):
            if count and count.failing_seeds:
                more = " and more" if count.failing_seeds[MAX_SEEDS_SHOWN:] else ""
                some = ", ".join(map(str, count.failing_seeds[:MAX_SEEDS_SHOWN])) + more
                seeds = "every seed" if count.failures == count.runs else f"seeds {some}"
                yield f"{side}, {_setting(line, comparison)}: fails on {seeds}, first with {count.result}."


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {inline(line)}" for line in lines)
