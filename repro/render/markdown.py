"""The comment: read in ten seconds, acted on without a rerun."""

from collections.abc import Iterable

from repro.render import words
from repro.render.escaping import fenced, inline
from repro.verdict import Confidence, Outcome, Verdict

MAX_SCRIPT_CHARS = 30000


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
        _labelled("Next step", verdict.next_step),
        _folded("Probe to run on the GPU", [fenced(verdict.gpu_probe, "python")] if verdict.gpu_probe else []),
        _folded("Script, repairs and environment", _details(verdict)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _matrix(verdict: Verdict) -> str:
    rows = ["| " + " | ".join(map(inline, row)) + " |" for row in words.table(verdict)]
    return "\n".join(["| Setting | Result | Symptom |", "|---|---|---|", *rows]) if rows else ""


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
    cut = "\n# (cut short)" if len(verdict.script) > MAX_SCRIPT_CHARS else ""
    blocks = [fenced(verdict.script[:MAX_SCRIPT_CHARS] + cut, "python")]
    for title, lines in (
        ("Repairs", verdict.repairs),
        ("How each setting is known to have acted", words.proofs(verdict)),
    ):
        blocks += [f"**{title}:**", _bullets(lines)] if lines else []
    if verdict.environment:
        blocks.append(_labelled("Environment", " ".join([f"{verdict.environment}.", *verdict.notes])))
        blocks.append("**To repeat this:** save the report as `report.md`, and run `repro run report.md`.")
    return blocks


def _labelled(label: str, text: str) -> str:
    return f"**{label}:** {inline(text)}" if text else ""


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {inline(line)}" for line in lines)


def _folded(summary: str, blocks: list[str]) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *blocks, "</details>"]) if blocks else ""
