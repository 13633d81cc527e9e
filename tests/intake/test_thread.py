"""Commands, follow-ups and attachments beside the body."""

import json

import pytest

from repro.intake.parse import ReportTooLargeError, decode, parse_report, parse_script
from repro.intake.text import MAX_CHARACTERS


def block(statement):
    return f"```python\nimport torch\n{statement}\n```\n"


BODY = "# Wrong sum\n\n" + block("print(torch.ones(1).sum())") + "Output:\n```\ntensor(2.)\n```\n"


def test_a_commands_block_wins_over_the_body_and_follow_ups():
    report = parse_report(
        BODY, command="/repro\n" + block("print(torch.ones(3))"), follow_ups=[block("print(torch.ones(2))")]
    )
    assert report.script == "import torch\nprint(torch.ones(3))\n"


def test_a_bare_command_changes_nothing():
    assert parse_report(BODY, command="/repro please") == parse_report(BODY)


def test_the_latest_corrected_script_wins_and_is_held_to_the_earlier_output():
    follow_ups = [block("print(torch.ones(2))"), "Sorry, fixed script:\n" + block("print(torch.ones(4))"), "Any news?"]
    report = parse_report(BODY, follow_ups=follow_ups)
    assert "ones(4)" in report.script
    assert [claim.text for claim in report.claims] == ["tensor(2.)"]
    assert report.text.endswith("Any news?")


@pytest.mark.parametrize(
    "follow_up",
    [
        "My workaround:\n" + block("print(torch.ones(2))"),
        "> ```\n> import torch\n> print(torch.ones(2))\n> ```\nThanks",
    ],
)
def test_a_workaround_or_a_quote_does_not_replace_the_script(follow_up):
    assert parse_report(BODY, follow_ups=[follow_up]).script == parse_report(BODY).script


def test_a_follow_up_supplies_a_version_an_output_and_a_forgotten_definition():
    body = "# Wrong sum\n\n" + block("print(x.sum())")
    assert parse_report(body).missing == ("A complete script: this one uses x without defining it.",)
    report = parse_report(
        body, follow_ups=["I forgot:\n```\nx = torch.ones(3)\n```", "On torch 2.1.0:\n```\ntensor(4.)\n```"]
    )
    assert not report.missing
    assert report.script.index("import torch") < report.script.index("x = ") < report.script.index("print")
    assert (report.reported_version, report.claims[0].text) == ("2.1.0", "tensor(4.)")


def test_a_fetched_file_leaves_missing():
    body = "# Wrong sum\n\n" + block(
        "folder = 'data'\nprint(torch.load(folder + '/a.pt') + torch.load('%s/b.pt' % folder))"
    )
    report = parse_report(body, files={"a.pt": b"\0"})
    assert report.needed_files == ("data/a.pt", "data/b.pt")
    assert report.missing == ("The file data/b.pt, which the script reads.",)


def test_an_attached_script_stands_in_for_a_missing_one():
    files = {"bad.ipynb": b"{", "repro.py": b"import jax.numpy as jnp\r\nprint(jnp.ones(1))\r\n"}
    report = parse_report("# Wrong sum\n\nSee the attachment.", files=files)
    assert (report.framework, report.script, report.missing) == (
        "jax",
        "import jax.numpy as jnp\nprint(jnp.ones(1))\n",
        (),
    )


def test_an_attached_module_is_a_file_and_not_a_package():
    report = parse_report(
        "# Wrong\n" + block("from layers import f\nprint(f(1))"), files={"layers.py": b"def f(x): ..."}
    )
    assert (report.imports, report.needed_files, report.missing) == (("torch",), ("layers.py",), ())


def test_a_notebooks_cells_echo_their_last_expression():
    shown = [{"output_type": "execute_result", "data": {"text/plain": ["tensor(3.)"]}}]
    cells = [
        {"cell_type": "markdown", "source": ["Look"]},
        {
            "cell_type": "code",
            "source": ["%matplotlib inline\n", "import torch\n", "torch.ones(2).sum()"],
            "outputs": shown,
        },
        {"cell_type": "code", "source": ["x = 1"], "outputs": []},
    ]
    report = parse_report("# Wrong sum", files={"a.ipynb": json.dumps({"cells": cells}).encode()})
    assert report.echo_lines == (3,)
    assert [(claim.text, claim.line) for claim in report.claims] == [("tensor(3.)", 3)]


def test_a_script_file_is_kept_as_it_is():
    source = "# torch 2.1.0\nimport os\n"
    source += "os.environ['OMP_NUM_THREADS'] = '1'\nimport torch\nprint(torch.ones(1))  # tensor([2.])\n"
    report = parse_script(source)
    assert (report.script, report.repairs, report.reported_version) == (source, (), "2.1.0")
    assert report.environment.variables == {"OMP_NUM_THREADS": "1"}
    assert [(claim.text, claim.line) for claim in report.claims] == [("tensor([2.])", 5)]


def test_windows_1252_is_read():
    assert decode("print(\u201cGr\u00fc\u00dfe\u201d)".encode("cp1252")) == "print(\u201cGr\u00fc\u00dfe\u201d)"


def test_the_limit_counts_the_whole_thread():
    with pytest.raises(ReportTooLargeError, match="limit is 1,000,000"):
        parse_report("x", follow_ups=["y" * MAX_CHARACTERS])
