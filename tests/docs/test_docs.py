"""The manual agrees with the product."""

import re

import pytest
import typer

from cli.main import app
from tests.docs.manual import PAGES, ROOT

INTERFACE = (ROOT / "docs/interface.md").read_text()


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def flags_of(command):
    own = {name for each in command.params for name in (*each.opts, *each.secondary_opts) if name.startswith("--")}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_make_targets_exist(page):
    text = page.read_text()
    links = re.findall(r"\]\((?!https?:)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    targets = set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    assert set(re.findall(r"(?:`|^)make ([\w-]+)(?=[` ]|$)", text, re.MULTILINE)) <= targets


def test_the_interface_lists_every_command_and_flag():
    for name, command in typer.main.get_command(app).commands.items():
        row = re.search(rf"^\| `repro {name}\b.*$", INTERFACE, re.MULTILINE)
        assert row and set(re.findall(r"`(--[\w-]+)`", row[0])) == flags_of(command), name


def test_the_python_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    scope = {}
    exec(blocks(INTERFACE, "python")[0], scope)
    section = INTERFACE[INTERFACE.index("| Field |") : INTERFACE.index("`repro parse --json`")]
    fields = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]+)\|", section, re.MULTILINE)))
    assert set(fields) <= set(scope["verdict"])
