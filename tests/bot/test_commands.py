import pytest

from bot.commands import find_commands


@pytest.mark.parametrize(
    ("body", "commands"),
    [
        ("/repro", [""]),
        ("  /repro  \r\n", [""]),
        ("Let me check.\r\n/repro version=1.9.1\r\nThanks", ["version=1.9.1"]),
        ("/repro\n```python\nprint(1)\n```", [""]),
        ("> is it real?\n\n/repro", [""]),
        ("/repro test tests/__init__.py::test_a[*]", ["test tests/__init__.py::test_a[*]"]),
        ("/repro a\n/repro b", ["a", "b"]),
        ("<blockquote>\n\nquoted\n\n</blockquote>\n\n/repro", [""]),
    ],
)
def test_a_line_that_starts_with_the_command_counts(body, commands):
    assert find_commands(body) == commands


@pytest.mark.parametrize(
    "body",
    [
        "",
        "try /repro here",
        "/reproduce",
        "/repro/script.py fails",
        "> /repro",
        "> they said\n/repro",
        "`/repro`",
        "type `this and\n/repro\nthat`",
        "```\n/repro\n```",
        "~~~\n/repro",
        "    /repro",
        "- /repro",
        "# /repro",
        "<!--\n/repro\n-->",
        "<pre>\n\n/repro\n</pre>",
        "<blockquote>\n\n/repro\n\n</blockquote>",
        "<code>/repro</code>",
    ],
)
def test_a_quoted_or_shown_command_does_not(body):
    assert find_commands(body) == []
