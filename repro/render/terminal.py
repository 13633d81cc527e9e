"""The verdict for a terminal."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table
from rich.text import Text

from repro.render import releases, words
from repro.render.escaping import CODE_SPAN, printable
from repro.verdict import Verdict


def render_terminal(verdict: Verdict) -> Group:
    return Group(*_blocks(verdict))


def _text(sentence: str, label: str = "", style: str = "") -> Text:
    """Built from spans and never from Rich's markup, which a script's output could contain."""
    text = Text(style=style)
    text.append(f"{label}: " if label else "", "bold")
    for index, piece in enumerate(CODE_SPAN.split(printable(sentence))):
        text.append(piece, "cyan" if index % 2 else "")
    return text


def _blocks(verdict: Verdict) -> Iterator[RenderableType]:
    yield _text(words.headline(verdict), style="bold")
    if introduction := words.introduction(verdict):
        yield _text(introduction)
    if rows := words.table(verdict):
        yield _table("Setting", rows)
    for cause in verdict.causes:
        yield _text(words.explanation(cause), "Why" if len(verdict.causes) == 1 else f"Why {cause.id}")
        yield from (_text(f"  - {sentence}") for sentence in cause.evidence)
    yield from (_text(f"  - {finding}") for finding in verdict.findings)
    labelled = [("Ruled out", words.ruled_out(verdict)), ("Limits", " ".join(words.limits(verdict)))]
    labelled += [("Repaired", " ".join(verdict.repairs))]
    labelled += [("Please supply", request) for request in verdict.missing + verdict.requests]
    yield from (_text(sentence, label) for label, sentence in labelled if sentence)
    yield from _follow_up(verdict)
    if step := words.next_step(verdict):
        yield _text(step, "Next step")
    if verdict.gpu_probe:
        yield _code(verdict.gpu_probe)


def _follow_up(verdict: Verdict) -> Iterator[RenderableType]:
    if timeline := verdict.timeline:
        yield _text(releases.summary(verdict), "Releases")
        if timeline.bisected:
            yield _table("Release", [(each.versions, each.result, each.state) for each in releases.stretches(timeline)])
        yield from (_text(f"  {link.text}: {link.url}") for link in releases.compare_links(verdict))
    if verdict.minimal_script:
        yield _text(words.reduction(verdict), "Minimal script")
        yield _code(verdict.minimal_script)
    if test := verdict.regression_test:
        yield _text(words.test_proof(test), words.test_title(test))
        yield _code(test.source)
    if verdict.follow_up_notes:
        yield _text(" ".join(verdict.follow_up_notes), "Follow-up")


def _table(subject: str, rows: Iterable[tuple[str, str, str]]) -> Table:
    table = Table(subject, "Result", "Symptom", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(_text, row))
    return table


def _code(script: str) -> Segments:
    """Never wrapped, so that it can be copied and run."""
    return Segments([Segment(f"\n{printable(script).rstrip()}\n\n", Style(color="cyan"))])
