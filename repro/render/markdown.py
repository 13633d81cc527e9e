"""The comment: read in ten seconds, acted on without a rerun."""

from collections.abc import Iterable

from repro.render import releases, words
from repro.render.escaping import fenced, inline
from repro.verdict import Confidence, Outcome, Verdict

# GitHub refuses a comment of over 65,536 characters.
MAX_SCRIPT_CHARS = 30000
MAX_DERIVED_CHARS = 8000  # the minimal script, and the test
MAX_OPEN_LINES = 25  # a longer minimal script is folded


def render_comment(verdict: Verdict) -> str:
    blocks = [
        f"### {inline(words.headline(verdict))}",
        inline(words.introduction(verdict)),
        _matrix(verdict),
        *_reasons(verdict),
        _bullets(verdict.findings),
        _labelled("Ruled out", words.ruled_out(verdict)),
        _labelled("Limits", " ".join(words.limits(verdict))),
        _requests(verdict),
        *_releases(verdict),
        *_minimal(verdict),
        _labelled("Follow-up", " ".join(verdict.follow_up_notes)),
        _labelled("Next step", words.next_step(verdict)),
        _test(verdict),
        _folded("Probe to run on the GPU", [fenced(verdict.gpu_probe, "python")] if verdict.gpu_probe else []),
        _folded("Script, repairs and environment", _details(verdict)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _matrix(verdict: Verdict) -> str:
    return _table("Setting", words.table(verdict))


def _table(subject: str, cells: Iterable[tuple[str, str, str]]) -> str:
    rows = ["| " + " | ".join(map(inline, row)) + " |" for row in cells]
    return "\n".join([f"| {subject} | Result | Symptom |", "|---|---|---|", *rows]) if rows else ""


def _releases(verdict: Verdict) -> list[str]:
    if not verdict.timeline:
        return []
    rows = releases.stretches(verdict.timeline) if verdict.timeline.bisected else []
    return [
        _labelled("Releases", releases.summary(verdict)),
        _table("Release", [(each.versions, each.result, each.state) for each in rows]),
        " · ".join(f"[{link.text}]({link.url})" for link in releases.compare_links(verdict)),
    ]


def _minimal(verdict: Verdict) -> list[str]:
    if not (script := verdict.minimal_script):
        return []
    code = _code(script, MAX_DERIVED_CHARS)
    shown = code if script.count("\n") <= MAX_OPEN_LINES else _folded("Minimal script", [code])
    return [_labelled("Minimal script", words.reduction(verdict)), shown]


def _test(verdict: Verdict) -> str:
    if not (test := verdict.regression_test):
        return ""
    return _folded(words.test_title(test), [inline(words.test_proof(test)), _code(test.source, MAX_DERIVED_CHARS)])


def _code(script: str, limit: int) -> str:
    return fenced(script[:limit] + ("\n# (cut short)" if len(script) > limit else ""), "python")


def _reasons(verdict: Verdict) -> list[str]:
    blocks = []
    for index, cause in enumerate(verdict.causes):
        label = f"Why `{cause.id}` is suspected" if cause.confidence is Confidence.SUSPECTED else "Why"
        if index == 0 or verdict.causes[0].confidence is Confidence.SUSPECTED:
            blocks += [_labelled(label, words.explanation(cause)), _bullets(cause.evidence)]
    return blocks


def _requests(verdict: Verdict) -> str:
    needed = _bullets(verdict.missing + verdict.requests)
    return f"**Please supply:**\n\n{needed}" if needed else ""


def _details(verdict: Verdict) -> list[str]:
    if not verdict.script or verdict.outcome is Outcome.NOT_NUMERICAL:
        return []
    blocks = [_code(verdict.script, MAX_SCRIPT_CHARS)]
    for title, lines in (
        ("Repairs", verdict.repairs),
        ("How each setting is known to have acted", words.proofs(verdict)),
    ):
        blocks += [f"**{title}:**", _bullets(lines)] if lines else []
    if verdict.environment:
        blocks.append(_labelled("Environment", " ".join([f"{verdict.environment}.", *verdict.notes])))
        flags = " --bisect" if verdict.timeline and verdict.timeline.bisected else ""
        flags += " --minimize" if verdict.minimal_script else ""
        blocks.append(f"**To repeat this:** save the report as `report.md`, and run `repro run report.md{flags}`.")
    return blocks


def _labelled(label: str, text: str) -> str:
    return f"**{label}:** {inline(text)}" if text else ""


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {inline(line)}" for line in lines)


def _folded(summary: str, blocks: list[str]) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *blocks, "</details>"]) if blocks else ""
