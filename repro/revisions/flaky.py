"""Runs a test over many seeds, on each side and under each precision setting, and compares the failure rates."""

import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from repro.experiment.cell import Role, Switch
from repro.frameworks.base import Situation
from repro.frameworks.registry import framework_for
from repro.intake.report import Report
from repro.revisions.comparison import Change, Count, Line
from repro.revisions.rates import is_significant, judge, p_value
from repro.revisions.seeds import SeededTest, Trials

AS_WRITTEN = "as written"
FIRST_BATCH = 20  # a test that fails on all of these, or on all on one side and none on the other, is not flaky
GROWTH = 4
MAX_BATCH = 500
_NEW_INTERFACE = re.compile(r"`(AttributeError|ImportError|ModuleNotFoundError|NameError|TypeError)\b")


@dataclass
class _Setting:
    switch: Switch | None
    sides: list[Trials]
    next_seed: int = 0

    @property
    def counts(self) -> list[Count]:
        """Over the seeds that every side got through, so that the sides have the same inputs."""
        shared = set.intersection(*(set(side.failures) for side in self.sides))
        return [side.count(shared) for side in self.sides]

    def is_settled(self, seeds: int) -> bool:
        counts = self.counts
        steady = all(count.failures in (0, count.runs) for count in counts) and any(each.failures for each in counts)
        troubled = any(side.trouble for side in self.sides)
        return troubled or self.next_seed >= seeds or (steady and counts[0].runs >= FIRST_BATCH)


@dataclass(frozen=True)
class Judgement:
    change: Change
    summary: str
    lines: list[Line]
    findings: list[str] = field(default_factory=list)


def measure_test(
    name: str, sides: Sequence[SeededTest], report: Report, seeds: int, seconds: float, progress: Callable[[str], None]
) -> Judgement:
    """`sides` is the base and the head, or the head alone."""
    deadline = time.monotonic() + seconds

    def advance(setting: _Setting, allowed: float) -> None:
        size = min(MAX_BATCH, max(FIRST_BATCH, setting.next_seed * GROWTH))
        batch = list(range(setting.next_seed, min(seeds, setting.next_seed + size)))
        progress(f"Running `{name}`, {_label(setting)}, seeds {batch[0]} to {batch[-1]}")
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda side, trials: side.run(trials, setting.switch, batch, allowed), sides, setting.sides))
        reached = min(max(side.failures, default=-1) for side in setting.sides)
        setting.next_seed = max(reached, setting.next_seed) + 1

    plain = _Setting(None, [Trials() for _ in sides])
    advance(plain, seconds / 3)
    situation = Situation(report, sides[-1].environment, plain.sides[-1].trace)
    switches = _precision_switches(situation) if plain.counts[0].runs else []
    settings = [plain, *(_Setting(switch, [Trials() for _ in sides]) for switch in switches)]
    while (left := deadline - time.monotonic()) > 0 and (pending := [s for s in settings if not s.is_settled(seeds)]):
        advance(min(pending, key=lambda setting: setting.next_seed), left / len(pending))
    lines = [_line(name, setting, len(settings)) for setting in settings]
    return _judge_alone(name, lines) if len(sides) == 1 else _judge_both(name, lines)


def _precision_switches(situation: Situation) -> list[Switch]:
    offered = [switch for switch in framework_for(situation.report).switches(situation) if switch.counts]
    narrow = [switch for switch in offered if switch.role in (Role.TF32, Role.GEMM)]
    return narrow + [switch for switch in offered if switch.role is Role.WIDER][:1]


def _label(setting: _Setting) -> str:
    return setting.switch.label if setting.switch else AS_WRITTEN


def _line(name: str, setting: _Setting, settings: int) -> Line:
    *base, head = setting.counts
    return Line(
        test=name,
        setting=_label(setting),
        base=base[0] if base else None,
        head=head,
        emulated=bool(setting.switch and setting.switch.emulated),
        p_value=p_value(base[0], head, settings) if base and head.runs else None,
    )


def _judge_alone(name: str, lines: list[Line]) -> Judgement:
    count = lines[0].head
    if not count.runs:
        return Judgement(Change.CANNOT_TELL, f"`{name}` could not be run: {count.result}.", lines)
    if count.failures:
        return Judgement(Change.FAILING, f"`{name}` fails on {count.failures} of {count.runs} seeds.", lines)
    narrow = [line.setting for line in lines if line.emulated and line.head.failures]
    findings = [f"`{name}` does fail under emulated {', '.join(narrow)}."] if narrow else []
    return Judgement(Change.PASSING, f"`{name}` passes on all {count.runs} seeds.", lines, findings)


def _judge_both(name: str, lines: list[Line]) -> Judgement:
    """An emulated mode decides only by a significant difference: the test's own CI may never use that mode.

    float64 never decides, since a test may rightly fail when its types are changed.
    """
    judged = [(line, judge(line.base or Count(), line.head, line.p_value)) for line in lines]
    line, change = judged[0]
    differing = [pair for pair in judged if pair[0].emulated and pair[1] in (Change.NEWLY_BROKEN, Change.FIXED)]
    if change is Change.NO_CHANGE and differing:
        line, change = min(differing, key=lambda pair: pair[1] is Change.FIXED)
    base, head = line.base or Count(), line.head
    if not head.runs:
        troubles = [f"on the {side}, {count.result}" for side, count in (("base", base), ("head", head))]
        return Judgement(change, f"`{name}` could not be run on both sides: {'; '.join(troubles)}.", lines)
    under = f" under emulated {line.setting}" if line.emulated else ""
    summary = (
        f"`{name}` fails{under} on {base.failures} of {base.runs} seeds on the base, and on "
        f"{head.failures} on the head. The difference is {'' if is_significant(line.p_value) else 'not '}significant."
    )
    if change is Change.NO_CHANGE:
        summary = f"`{name}` passes on all {head.runs} seeds on both sides."
    findings = []
    if failing := [each.setting for each in lines if each.emulated and each.head.failures and each is not line]:
        findings.append(f"On the head, `{name}` fails under emulated {', '.join(failing)}.")
    if change is Change.FIXED and _NEW_INTERFACE.match(base.result):
        findings.append(f"On the base, `{name}` may fail only because it uses something that this change adds.")
    return Judgement(change, summary, lines, findings)
