"""The verdict for a terminal."""

from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from repro.render import words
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
        table = Table("Setting", "Result", "Symptom", box=box.SIMPLE_HEAD)
        for row in rows:
            table.add_row(*map(_text, row))
        yield table
    for cause in verdict.causes:
        yield _text(words.explanation(cause), "Why" if len(verdict.causes) == 1 else f"Why {cause.id}")
        yield from (_text(f"  - {sentence}") for sentence in cause.evidence)
    yield from (_text(f"  - {finding}") for finding in verdict.findings)
    labelled = [("Ruled out", words.ruled_out(verdict)), ("Limits", " ".join(words.limits(verdict)))]
    labelled += [("Repaired", " ".join(verdict.repairs))]
    labelled += [("Please supply", request) for request in verdict.missing + verdict.requests]
    labelled += [("Next step", verdict.next_step)]
    yield from (_text(sentence, label) for label, sentence in labelled if sentence)
    if verdict.gpu_probe:
        yield Text(f"\n{verdict.gpu_probe}", style="cyan")
