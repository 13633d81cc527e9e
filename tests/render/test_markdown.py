import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from repro.render.markdown import render_comment
from repro.render.terminal import render_terminal
from repro.render.words import MAX_ROWS, table
from repro.verdict import Row, Verdict
from tests.render.verdicts import full_verdict

PIECES = [
    "@someone",
    "#12",
    "a/b#3",
    "GH-4",
    "http://x.example",
    "www.x.example",
    "<img src=x>",
    "<!-- x -->",
    "</details>",
]
PIECES += [
    "[a](b)",
    "![a](b)",
    "`",
    "``",
    "```",
    "|",
    "\n",
    "\n\n# ",
    "*",
    "_",
    "\\",
    "&#64;",
    " ",
    "a",
    "\x1b[2J",
    "deadbeef1",
]
hostile = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)


def tokens(text):
    return MarkdownIt("commonmark").enable("table").parse(render_comment(full_verdict(text)))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(hostile)
def test_foreign_text_stays_text(text):
    found = tokens(text)
    assert [token.type for token in found] == [token.type for token in tokens("plain")]
    for child in (child for token in found for child in token.children or ()):
        assert child.type in ("text", "code_inline", "strong_open", "strong_close", "link_open", "link_close")
        if child.type == "link_open":
            assert child.attrs["href"].startswith("https://github.com/apache/mxnet/compare/1.")
        if child.type == "text":
            assert not re.search(r"@\w|#\d|GH-\d|://|www\.|\x1b", child.content)


def test_a_terminal_gets_no_markup_or_escape_codes():
    console = Console(record=True, width=200)
    console.print(render_terminal(full_verdict("[bold]x[/nope] \x1b[2J")))
    shown = console.export_text()
    assert "[bold]x[/nope]" in shown and "\x1b" not in shown


def test_a_terminal_shows_the_follow_up_and_does_not_wrap_code():
    line = "y = f(" + "1, " * 40 + ")"
    console = Console(record=True, width=80)
    console.print(render_terminal(full_verdict("", minimal_script=line)), crop=False)
    shown = console.export_text()
    assert line in shown and "Releases: Fixed in 1.5.0." in shown and "Regression test: It fails on" in shown


def test_equal_rows_merge_and_the_matrix_stays_short():
    same = [Row(setting=name, state="shows", runs=1, result="1") for name in ("as reported", "a", "b")]
    others = [Row(setting=f"other {n}", state="other", runs=1, result=str(n)) for n in range(20)]
    cure = Row(setting="cure", state="absent", runs=1, result="0")
    rows = table(Verdict(outcome="reproduced", matrix=(*same, *others, cure)))
    assert len(rows) == MAX_ROWS
    assert [rows[0][0], rows[1][0], rows[-1][0]] == ["as reported", "a; b", "cure"]
