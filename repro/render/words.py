"""What a verdict says, in plain text with backticks for code. Each renderer adds its own markup."""

from collections.abc import Sequence

from repro.causes.registry import CAUSES
from repro.figures import counted
from repro.verdict import Cause, Confidence, Outcome, RegressionTest, Row, State, Verdict

MAX_ROWS = 10
OUTCOMES = {
    Outcome.REPRODUCED: "Reproduced",
    Outcome.EMULATED: "Reproduced under GPU emulation",
    Outcome.NOT_REPRODUCED: "Not reproduced",
    Outcome.NEEDS_GPU: "Needs a GPU",
    Outcome.NEEDS_INFO: "Needs more information",
    Outcome.NOT_NUMERICAL: "Not a numerical report",
    Outcome.ERROR: "Could not test",
}
STATES = {
    State.SHOWS: "shows",
    State.ABSENT: "absent",
    State.OTHER: "another result",
    State.INERT: "did not act",
    State.FAILED: "could not run",
}


def name_cause(cause: Cause) -> str:
    place = f" in `{cause.operator}`" if cause.operator else ""
    place += f", line {cause.line}" if cause.operator and cause.line else ""
    return f"`{cause.id}`{place} ({cause.confidence})"


def headline(verdict: Verdict) -> str:
    return _finding(verdict) + (f"; fixed in {verdict.fixed_in}" if verdict.fixed_in else "")


def _finding(verdict: Verdict) -> str:
    outcome = OUTCOMES[verdict.outcome]
    if not verdict.causes:
        showed = verdict.outcome in (Outcome.REPRODUCED, Outcome.EMULATED)
        return f"{outcome}; cannot tell the cause" if showed else outcome
    top = verdict.causes[0]
    named = verdict.causes[:2] if top.confidence is Confidence.SUSPECTED else [top]
    return f"{outcome}: " + " or ".join(map(name_cause, named))


def introduction(verdict: Verdict) -> str:
    showed = verdict.outcome in (Outcome.REPRODUCED, Outcome.EMULATED)
    symptom = f"{'Symptom' if showed else 'Looked for'}: {verdict.symptom}." if verdict.symptom else ""
    ran = f"Ran on {verdict.framework} {verdict.ran_version}." if verdict.framework and verdict.ran_version else ""
    return " ".join(filter(None, [verdict.summary, symptom, ran]))


def explanation(cause: Cause) -> str:
    return CAUSES[cause.id].EXPLANATION


def state_words(row: Row) -> str:
    if row.state is State.SHOWS and row.runs > 1:
        return f"shows in {row.showed} of {row.runs}"
    return f"absent in all {row.runs}" if row.state is State.ABSENT and row.runs > 1 else STATES[row.state]


def merged(rows: Sequence[Row]) -> list[list[Row]]:
    """Rows with equal results as one. The first row stands alone, and what says least is dropped first."""
    groups: dict[object, list[Row]] = {}
    for index, row in enumerate(rows):
        result = "" if row.state is State.INERT else row.result
        groups.setdefault((index == 0, row.emulated, state_words(row), result), []).append(row)
    weight = [State.SHOWS, State.ABSENT, State.OTHER, State.FAILED, State.INERT]
    first, *rest = groups.values() if groups else [[]]
    kept = sorted(rest, key=lambda group: weight.index(group[0].state))[: MAX_ROWS - 1]
    return [group for group in groups.values() if group is first or group in kept]


def table(verdict: Verdict) -> list[tuple[str, str, str]]:
    rows = [("the reporter's run", verdict.reported_result, "")] if verdict.reported_result and verdict.matrix else []
    for group in merged(verdict.matrix):
        row = group[0]
        settings = "; ".join(each.setting for each in group) + (" (emulated)" if row.emulated else "")
        rows.append((settings, "" if row.state is State.INERT else row.result, state_words(row)))
    return rows


def ruled_out(verdict: Verdict) -> str:
    by_reason: dict[str, list[str]] = {}
    for exclusion in verdict.ruled_out:
        by_reason.setdefault(exclusion.reason, []).append(f"`{exclusion.id}`")
    return "; ".join(f"{', '.join(names)} ({reason})" for reason, names in by_reason.items())


def limits(verdict: Verdict) -> list[str]:
    """What a reader must know before trusting the verdict."""
    missed = sorted({name for row in verdict.matrix if row.emulated for name in row.missed})
    sentences = list(verdict.caveats)
    sentences += ["Emulation did not reach " + ", ".join(f"`{name}`" for name in missed) + "."] if missed else []
    sentences += [f"The time budget ran out before: {'; '.join(verdict.skipped)}."] if verdict.skipped else []
    return sentences


def proofs(verdict: Verdict) -> list[str]:
    """How each setting is known to have acted."""
    lines = []
    for row in verdict.matrix:
        missed = "; missed " + ", ".join(f"`{name}`" for name in row.missed) if row.missed else ""
        if row.proof:
            lines.append(f"{row.setting}: {row.proof}{missed}")
    return lines


def reduction(verdict: Verdict) -> str:
    if not (done := verdict.reduction):
        return ""
    size = f"From {counted(done.lines_before, 'line')} to {done.lines_after}."
    size = size if done.lines_after < done.lines_before else f"{counted(done.lines_after, 'line')}."
    return " ".join([*(["Partial: the time budget ran out."] if done.partial else []), size, *done.checks])


def test_title(test: RegressionTest) -> str:
    return "Corrected assertion" if test.corrected else "Regression test"


def test_proof(test: RegressionTest) -> str:
    if test.corrected:
        return f"It passes on {test.passes_on}, where the original check fails. {test.tolerance}"
    passes = (
        f" and passes on {test.passes_on}" if test.passes_on else "; no release or setting is known where it passes"
    )
    return f"It fails on {test.fails_on}{passes}. {test.tolerance}"


def next_step(verdict: Verdict) -> str:
    """A release that is right is better than any workaround."""
    timeline = verdict.timeline
    if not timeline or not timeline.good_after:
        return verdict.next_step
    is_first = verdict.fixed_in and verdict.fixed_in not in timeline.installable[-1:]
    upgrade = f"Upgrade to {timeline.good_after}{' or later' if is_first else ''}."
    if not verdict.next_step or verdict.next_step.startswith("Upgrade"):
        return upgrade
    return f"{upgrade} To stay on {verdict.ran_version}: {verdict.next_step}"
