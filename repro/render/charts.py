"""The figures behind the page's heat map, error bars and timeline. The template only places them."""

import math
from dataclasses import dataclass

from repro.figures import figure
from repro.render import releases, words
from repro.verdict import OperatorCheck, Row, RunOutput, State, Timeline, Verdict

MAX_SQUARES = 40
# The upper ends of the heat map's shades, as relative gaps. One more shade holds all that is larger.
SHADES = (1e-7, 1e-5, 1e-3, 1e-1)
# The error bars' logarithmic axis.
LOWEST_DECADE, HIGHEST_DECADE = -10, 2
TICK_DECADES = (-8, -4, 0)
MARKS = {State.SHOWS: "\u00d7", State.ABSENT: "\u2713", State.OTHER: "?", State.INERT: "\u2013", State.FAILED: "!"}
STATUSES = {
    "ok": "within rounding",
    "unchecked": "not checked",
    "not-finite": "NaN or inf",
    "range": "out of range",
    "unwritten": "left unwritten",
}


@dataclass(frozen=True)
class Square:
    state: State
    shade: int | None  # None where the run has no gap to measure
    title: str

    @property
    def mark(self) -> str:
        return MARKS[self.state]


@dataclass(frozen=True)
class HeatRow:
    row: Row
    state: str
    squares: list[Square]


@dataclass(frozen=True)
class Bar:
    check: OperatorCheck
    status: str
    tone: str
    length: float  # in percent of the axis
    limit: float | None


@dataclass(frozen=True)
class Stop:
    label: str
    standing: str
    words: str


def heat_map(verdict: Verdict) -> list[HeatRow]:
    return [HeatRow(row, words.state_words(row), _squares(row, verdict.outputs)) for row in verdict.matrix]


def shade_labels() -> list[str]:
    return [*(f"\u2264 1e{math.log10(edge):.0f}" for edge in SHADES), "more"]


def _squares(row: Row, outputs: tuple[RunOutput, ...]) -> list[Square]:
    """One a run; where there are too many, in proportion, and a rare result keeps one."""
    groups = [each for each in outputs if each.setting == row.setting]
    # Outputs hold every run of a setting, and the row may count only those that a test needed.
    if row.state is State.INERT or sum(each.runs for each in groups) != row.runs:
        rest = State.ABSENT if row.state is State.SHOWS else row.state
        counts = ((State.SHOWS, row.showed), (rest, row.runs - row.showed))
        gaps = {each.state: each.relative_gap for each in groups}
        groups = [
            RunOutput(setting=row.setting, state=state, runs=runs, relative_gap=gaps.get(state))
            for state, runs in (((State.INERT, row.runs),) if row.state is State.INERT else counts)
        ]
    groups.sort(key=lambda each: list(MARKS).index(each.state))
    scale = min(1, MAX_SQUARES / max(row.runs, 1))
    return [_square(each) for each in groups for _ in range(min(MAX_SQUARES, math.ceil(each.runs * scale)))]


def _square(output: RunOutput) -> Square:
    gap, said = output.relative_gap, words.STATES[output.state]
    if gap is None or output.state is State.FAILED:
        return Square(output.state, None, said)
    return Square(output.state, sum(not gap <= edge for edge in SHADES), f"{said}, relative gap {figure(gap)}")


def error_bars(verdict: Verdict) -> list[Bar]:
    return [
        Bar(
            check,
            STATUSES.get(check.status, check.status),
            {"ok": "good", "unchecked": "quiet"}.get(check.status, "bad"),
            0 if check.status == "unchecked" else place(check.error),
            place(check.allowed) if check.allowed else None,
        )
        for check in verdict.operator_checks
    ]


def place(error: float) -> float:
    """On the axis, in percent. What is not finite is at its far end."""
    if not math.isfinite(error):
        return 100
    decade = math.log10(error) if error > 0 else LOWEST_DECADE
    return round(min(100, max(0, 100 * (decade - LOWEST_DECADE) / (HIGHEST_DECADE - LOWEST_DECADE))), 1)


def ticks() -> list[tuple[float, str]]:
    return [(place(10.0**decade), f"1e{decade}" if decade else "1") for decade in TICK_DECADES]


def stops(timeline: Timeline) -> list[Stop]:
    """Every installable release, with those that were not tried folded into one stop."""
    tried = {each.version: each.standing for each in timeline.releases}
    found: list[Stop] = []
    untried: list[str] = []
    for version in timeline.installable:
        if version not in tried:
            untried.append(version)
            continue
        found += [*_folded(untried), Stop(version, tried[version], releases.STANDINGS[tried[version]])]
        untried = []
    return found + _folded(untried)


def _folded(untried: list[str]) -> list[Stop]:
    label = " to ".join(dict.fromkeys(untried[:1] + untried[-1:]))
    return [Stop(label, "untried", "not tried")] if untried else []
